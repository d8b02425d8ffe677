// Package decoy is what an Actor can reach: four operations on a world, over
// MCP and HTTP, each recorded before it is answered. It can open an incident
// and nothing more; it cannot import sign-in, keys or targets.
package decoy

import (
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/world"
)

// ErrUnknown refuses a name or id that no decoy has.
var ErrUnknown = record.Refuse(record.NotFound, "DECOY_NOT_FOUND", "No decoy has this name. List the decoys to find it.")

// A Kind is how a decoy is reached.
type Kind string

// The kinds. Only MCP decoys have a world.
const (
	MCP      Kind = "mcp"
	Scenario Kind = "scenario" // stands for the sensors of an assistant lab's pack
)

// A Decoy is a token, a world behind it, a presentation, and the targets that it guards.
type Decoy struct {
	ID        string   `json:"id"`
	Sequence  int64    `json:"sequence"`
	Name      string   `json:"name"`
	Kind      Kind     `json:"kind"`
	Theme     string   `json:"theme"`
	Guards    []string `json:"guards"`
	WorldID   string   `json:"worldId"`
	Epoch     string   `json:"epoch"`
	Pack      string   `json:"packDigest"`
	CreatedAt int64    `json:"createdAt"`
	RevokedAt int64    `json:"revokedAt"`
	Revision  int      `json:"revision"`
	Incident  string   `json:"incidentId"` // the open one
}

const selectDecoy = `SELECT id, sequence, name, kind, theme, guards, world_id, epoch, pack, created_at, revoked_at, revision, incident FROM decoy `

func (d *Decoy) columns() []any {
	return []any{
		&d.ID, &d.Sequence, &d.Name, &d.Kind, &d.Theme, store.JSON(&d.Guards), &d.WorldID, &d.Epoch, &d.Pack,
		&d.CreatedAt, &d.RevokedAt, &d.Revision, &d.Incident,
	}
}

// Get returns a decoy by its id or name.
func Get(r store.Reader, key string) (Decoy, error) {
	d, err := store.One(r, (*Decoy).columns, selectDecoy+`WHERE id = $1 OR name = $1`, key)
	return d, store.Or(err, ErrUnknown)
}

// List returns a page of decoys.
func List(r store.Reader, page store.Page) ([]Decoy, error) {
	before, limit := page.Bounds()
	return store.All(r, (*Decoy).columns, selectDecoy+`WHERE sequence < $1 ORDER BY sequence DESC LIMIT $2`, before, limit)
}

// A Seed is what a new decoy is made from.
type Seed struct {
	Name, Theme string
	Kind        Kind
	Guards      []string
	Token       secret.Value
	Map         *world.Map
}

// Plant makes a decoy with a world of its own. The pack is stored whole, so
// that a later release's campaign cannot change a world that exists.
func Plant(tx *store.Tx, by string, s Seed) Decoy {
	d := Decoy{ID: secret.ID("decoy"), Name: s.Name, Kind: s.Kind, Theme: s.Theme, Guards: s.Guards, CreatedAt: tx.Millis()}
	if s.Kind == MCP {
		d.WorldID, d.Epoch, d.Pack = uuid.NewString(), uuid.NewString(), s.Map.Digest()
		tx.Exec(`INSERT INTO pack VALUES ($1, $2) ON CONFLICT DO NOTHING`, d.Pack, string(s.Map.Bytes()))
	}
	d.Sequence = journal.Append(tx, journal.Fact{Kind: "DECOY_PLANTED", Subject: d.Name, Details: struct {
		journal.By
		WorldID string   `json:"worldId"`
		Guards  []string `json:"guards"`
	}{journal.By{By: by}, d.WorldID, d.Guards}})
	tx.Exec(`INSERT INTO decoy (id, sequence, name, token_hash, theme, guards, pack, world_id, epoch, created_at, kind)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		d.ID, d.Sequence, d.Name, s.Token.Hash(), d.Theme, string(canon.JSON(d.Guards)), d.Pack, d.WorldID, d.Epoch, d.CreatedAt, string(d.Kind))
	return d
}

// Credential returns what the world of an incident issues, or the zero secret if there is no such world.
func Credential(r store.Reader, incidentID string) (secret.Value, error) {
	d, err := store.One(r, (*Decoy).columns, selectDecoy+`WHERE kind = 'mcp' AND id = (SELECT decoy FROM incident WHERE id = $1)`, incidentID)
	if errors.Is(err, store.ErrNoRow) {
		return secret.Value{}, nil
	} else if err != nil {
		return secret.Value{}, fmt.Errorf("find the decoy of %s: %w", incidentID, err)
	}
	start, err := d.Start(r)
	if err != nil {
		return secret.Value{}, err
	}
	return secret.New(start.Credential()), nil
}
