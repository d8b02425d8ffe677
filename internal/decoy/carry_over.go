package decoy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/carryover"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A Carrier applies to a restored database the later plantings, relabellings and revocations that its judge accepts.
type Carrier struct {
	Judge    *carryover.Judge
	Replaced store.Reader
	// Token derives a decoy's token from the installation's key.
	Token func(Decoy) secret.Value
	// HasTheme reports whether either database has a usable theme of this name.
	HasTheme func(name string) bool
}

type storedDecoy struct {
	Decoy
	tokenHash string
}

// CarryOver returns the decoys that it planted. If the replaced database's decoys cannot be read, it says so and changes nothing.
func (c Carrier) CarryOver(tx *store.Tx) (planted []Decoy, err error) {
	later, err := store.All(c.Replaced, func(d *storedDecoy) []any {
		return []any{
			&d.ID, &d.Name, &d.tokenHash, &d.Kind, &d.Theme, store.JSON(&d.Guards), store.JSON(&d.Labels), &d.AlertOnConnect,
			&d.Pack, &d.WorldID, &d.Epoch, &d.CreatedAt, &d.RevokedAt,
		}
	}, `SELECT id, name, token_hash, kind, theme, guards, labels, on_connect <> 0, pack, world_id, epoch, created_at, revoked_at
		FROM decoy ORDER BY sequence`)
	if err != nil {
		return nil, fmt.Errorf("read the decoys: %w", err)
	}
	for _, now := range later {
		was, err := Get(tx, now.Name) // the token follows from the name, so the same name is the same bait
		if errors.Is(err, ErrUnknown) {
			if !c.plant(tx, now) {
				continue
			}
			planted = append(planted, now.Decoy)
			was, err = Get(tx, now.Name)
		}
		if err != nil {
			tx.Fail(err)
			break
		}
		c.relabel(tx, was, now.Decoy)
		c.revoke(tx, was, now.Decoy)
	}
	return planted, nil
}

// plant adds a decoy with its world at the start, since the world's steps were in the replaced log.
func (c Carrier) plant(tx *store.Tx, d storedDecoy) bool {
	candidate := carryover.Candidate{
		Subject: d.Name, Description: fmt.Sprintf("decoy %s was planted", d.Name), Kinds: []string{"DECOY_PLANTED"},
		// Only a holder of the key can have made the token, so the bait stays live even if the journal is lost.
		Implied: &carryover.Event{Kind: "DECOY_PLANTED", At: d.CreatedAt},
	}
	var pack string
	if d.Kind == MCP {
		var err error
		pack, err = store.Value[string](c.Replaced, `SELECT body FROM pack WHERE digest = $1`, d.Pack)
		if err != nil || canon.Sum([]byte(pack)) != d.Pack || !c.HasTheme(d.Theme) {
			candidate.Obstacle = "its world or its theme is damaged; add it again under the same name, which gives the same token"
		}
	}
	if d.tokenHash != c.Token(d.Decoy).Hash() {
		candidate.Obstacle = "its token was not made with this installation's key"
	}
	sequence, accepted := c.Judge.Accept(tx, candidate)
	if !accepted {
		return false
	}
	if d.Kind == MCP {
		tx.Exec(`INSERT INTO pack (digest, body) VALUES ($1, $2) ON CONFLICT DO NOTHING`, d.Pack, pack)
	}
	tx.Exec(`INSERT INTO decoy (id, sequence, name, token_hash, kind, theme, guards, labels, on_connect, pack, world_id, epoch, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`, d.ID, sequence, d.Name, d.tokenHash, string(d.Kind), d.Theme,
		string(canon.JSON(d.Guards)), string(canon.JSON(d.Labels)), store.Flag(d.AlertOnConnect), d.Pack, d.WorldID, d.Epoch, d.CreatedAt)
	return true
}

func (c Carrier) relabel(tx *store.Tx, was, now Decoy) {
	_, accepted := c.Judge.Accept(tx, carryover.Candidate{
		Subject: was.Name, Description: fmt.Sprintf("the labels, guards or alerts of decoy %s changed", was.Name),
		Same:  was.Labels == now.Labels && slices.Equal(was.Guards, now.Guards) && was.AlertOnConnect == now.AlertOnConnect,
		Kinds: []string{"DECOY_PLANTED", "DECOY_RELABELLED"},
		Agrees: func(e *carryover.Event) bool {
			var details struct {
				Guards []string        `json:"guards"`
				Labels incident.Labels `json:"labels"`
			}
			return json.Unmarshal(e.Details, &details) == nil && details.Labels == now.Labels && slices.Equal(details.Guards, now.Guards)
		},
	})
	if accepted {
		tx.Swap(`UPDATE decoy SET guards = $1, labels = $2, on_connect = $3 WHERE id = $4`,
			string(canon.JSON(now.Guards)), string(canon.JSON(now.Labels)), store.Flag(now.AlertOnConnect), was.ID)
	}
}

// revoke never brings a decoy back, whichever database revoked it.
func (c Carrier) revoke(tx *store.Tx, was, now Decoy) {
	if was.RevokedAt != 0 || now.RevokedAt == 0 {
		return
	}
	_, accepted := c.Judge.Accept(tx, carryover.Candidate{
		Subject: was.Name, Description: fmt.Sprintf("decoy %s was revoked", was.Name), Kinds: []string{"DECOY_REVOKED"},
	})
	if accepted {
		tx.Swap(`UPDATE decoy SET revoked_at = $1 WHERE id = $2`, now.RevokedAt, was.ID)
	}
}
