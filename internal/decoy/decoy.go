// Package decoy is what an Actor can reach: four operations on a world, over
// MCP and HTTP, each recorded before it is answered. It can open an incident
// and nothing more; it cannot import sign-in, keys or targets.
package decoy

import (
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/incident"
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
	MCP          Kind = "mcp"
	Canarytokens Kind = "canarytokens"
	OpenCanary   Kind = "opencanary"
	Scenario     Kind = "scenario" // stands for the sensors of an assistant lab's pack
)

// A Decoy is a token, a world behind it, a presentation, and the targets that it guards.
type Decoy struct {
	ID             string          `json:"id"`
	Sequence       int64           `json:"sequence"`
	Name           string          `json:"name"`
	Kind           Kind            `json:"kind"`
	Theme          string          `json:"theme"`
	Guards         []string        `json:"guards"`
	Labels         incident.Labels `json:"labels"`
	AlertOnConnect bool            `json:"alertOnConnect"`
	Connections    int64           `json:"connections"` // requests outside any incident
	ConnectedAt    int64           `json:"connectedAt"` // the last of those that was no test
	WorldID        string          `json:"worldId"`
	Epoch          string          `json:"epoch"`
	Pack           string          `json:"packDigest"`
	CreatedAt      int64           `json:"createdAt"`
	RevokedAt      int64           `json:"revokedAt"`
	Revision       int             `json:"revision"`
	Incident       string          `json:"incidentId"` // the open one
	Incidents      int             `json:"incidents"`  // how many it has had
}

const selectDecoy = `SELECT id, sequence, name, kind, theme, guards, world_id, epoch, pack, created_at, revoked_at, revision, incident,
	labels, on_connect <> 0, calls, last_at, (SELECT count(*) FROM incident WHERE incident.decoy = decoy.id) FROM decoy `

func (d *Decoy) columns() []any {
	return []any{
		&d.ID, &d.Sequence, &d.Name, &d.Kind, &d.Theme, store.JSON(&d.Guards), &d.WorldID, &d.Epoch, &d.Pack,
		&d.CreatedAt, &d.RevokedAt, &d.Revision, &d.Incident, store.JSON(&d.Labels),
		&d.AlertOnConnect, &d.Connections, &d.ConnectedAt, &d.Incidents,
	}
}

// Get returns a decoy by its id or name.
func Get(r store.Reader, key string) (Decoy, error) {
	d, err := store.One(r, (*Decoy).columns, selectDecoy+`WHERE id = $1 OR name = $1`, canon.Clip(key, 200))
	return d, store.Or(err, ErrUnknown)
}

// List returns a page of decoys.
func List(r store.Reader, page store.Page) ([]Decoy, error) {
	before, limit := page.Bounds()
	return store.All(r, (*Decoy).columns, selectDecoy+`WHERE sequence < $1 ORDER BY sequence DESC LIMIT $2`, before, limit)
}

// Names returns the name of every decoy, revoked or not.
func Names(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT name FROM decoy ORDER BY sequence`)
}

// State sums the decoy up for a list.
func (d Decoy) State() string {
	switch {
	case d.RevokedAt != 0:
		return "REVOKED"
	case d.Incident != "":
		return "USED"
	case d.Incidents > 0:
		return "USED_BEFORE"
	case d.ConnectedAt != 0:
		return "CONNECTED"
	}
	return "QUIET"
}

func (d Decoy) journal(tx *store.Tx, kind, by string) int64 {
	return journal.Append(tx, journal.Fact{Kind: kind, Subject: d.Name, Details: struct {
		journal.By
		WorldID string          `json:"worldId"`
		Guards  []string        `json:"guards"`
		Labels  incident.Labels `json:"labels"`
	}{journal.By{By: by}, d.WorldID, d.Guards, d.Labels}})
}

// Plant stores d, giving an MCP decoy a world of its own on m. The pack is
// stored whole, so that a later release's campaign cannot change a world that exists.
func Plant(tx *store.Tx, by string, d Decoy, token secret.Value, m *world.Map) Decoy {
	d.ID, d.CreatedAt = secret.ID("decoy"), tx.Millis()
	if d.Kind == MCP {
		d.WorldID, d.Epoch, d.Pack = uuid.NewString(), uuid.NewString(), m.Digest()
		tx.Exec(`INSERT INTO pack VALUES ($1, $2) ON CONFLICT DO NOTHING`, d.Pack, string(m.Bytes()))
	}
	d.Sequence = d.journal(tx, "DECOY_PLANTED", by)
	tx.Exec(`INSERT INTO decoy (id, sequence, name, token_hash, kind, theme, guards, labels, on_connect, pack, world_id, epoch, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`, d.ID, d.Sequence, d.Name, token.Hash(), string(d.Kind), d.Theme,
		string(canon.JSON(d.Guards)), string(canon.JSON(d.Labels)), store.Flag(d.AlertOnConnect), d.Pack, d.WorldID, d.Epoch, d.CreatedAt)
	return d
}

// Relabel stores what can change of a decoy.
func Relabel(tx *store.Tx, by string, d Decoy) {
	tx.Swap(`UPDATE decoy SET guards = $1, labels = $2, on_connect = $3 WHERE id = $4`,
		string(canon.JSON(d.Guards)), string(canon.JSON(d.Labels)), store.Flag(d.AlertOnConnect), d.ID)
	d.journal(tx, "DECOY_RELABELLED", by)
}

// Revoke ends a decoy. Every call checks for that in its own transaction.
func Revoke(tx *store.Tx, by, key string) (Decoy, error) {
	d, err := Get(tx, key)
	if err == nil && d.RevokedAt == 0 {
		d.RevokedAt = tx.Millis()
		tx.Swap(`UPDATE decoy SET revoked_at = $1 WHERE id = $2`, d.RevokedAt, d.ID)
		d.journal(tx, "DECOY_REVOKED", by)
	}
	return d, err
}

// Credential returns what the world of an incident issues, or the zero secret if there is no such world.
func Credential(r store.Reader, incidentID string) (secret.Value, error) {
	d, err := store.One(r, (*Decoy).columns,
		selectDecoy+`WHERE kind = 'mcp' AND id = (SELECT decoy FROM incident WHERE id = $1)`, incidentID)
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
