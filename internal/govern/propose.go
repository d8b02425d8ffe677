package govern

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/incident"
	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
)

// maxWaiting bounds the undecided requests that one caller has made.
const maxWaiting = 100

// A Proposal asks for a target's effect.
type Proposal struct {
	Target     string   `json:"target"`
	IncidentID string   `json:"incidentId"` // empty for a drill
	Exactly    *Exactly `json:"-"`
}

// Exactly holds a program's proposal to what it saw: a guarded target, at this
// generation. Proposing the same under the same id again returns the same request.
type Exactly struct {
	ID         string
	Generation int64
}

// Propose makes a request. It changes nothing until an Owner approves it.
func (c *Control) Propose(ctx context.Context, by auth.Caller, p Proposal) (made record.Request, err error) {
	err = auth.As(ctx, c.DB, by, auth.Ask, func(tx *store.Tx, name string) error {
		p.Target, p.IncidentID = canon.Clip(p.Target, 200), canon.Clip(p.IncidentID, 200)
		if p.Exactly != nil {
			if r, err := load(tx, p.Exactly.ID); err == nil {
				made = r.shown(tx.Now)
				if r.RequestedBy != name || r.Target != p.Target || r.IncidentID != p.IncidentID ||
					r.Manifest.ExpectedGeneration != p.Exactly.Generation {
					return ErrTaken
				}
				return nil
			} else if !errors.Is(err, ErrUnknown) {
				return err
			}
		}
		if err := c.admissible(tx, p); err != nil {
			return err
		}
		if waiting, err := store.Value[int](tx,
			`SELECT count(*) FROM request WHERE `+isUnclaimed+` AND requested_by = $1`, name); err != nil {
			return err
		} else if waiting >= maxWaiting {
			return ErrTooManyWaiting
		}
		made, err = propose(tx, name, p)
		return err
	})
	return made, err
}

func (c *Control) admissible(tx *store.Tx, p Proposal) error {
	t, err := getTarget(tx, p.Target)
	if err != nil || c.Targets[t.Name] == nil {
		return cmp.Or(err, error(ErrNoTarget))
	}
	d := c.Targets[t.Name].Describe()
	if d.Refusal != nil {
		return d.Refusal
	}
	if t.Effect == record.Isolate && t.State != d.Before || p.Exactly != nil && p.Exactly.Generation != t.Generation {
		return ErrMoved.Saying("%s is %s, at generation %d.", t.Name, t.State, t.Generation)
	}
	if p.IncidentID == "" && p.Exactly == nil {
		return nil
	}
	switch i, err := incident.Get(tx, p.IncidentID); {
	case err != nil:
		return err
	case i.State == incident.Closed:
		return incident.ErrClosed
	case p.Exactly != nil && !slices.Contains(i.Guards, t.Name):
		return ErrUnguarded
	}
	return nil
}

// ProposeFor makes an incident's request for each of its targets, and returns those that are no longer configured.
func ProposeFor(tx *store.Tx, incidentID string, targets []string) (gone []string) {
	for _, name := range targets {
		if _, err := propose(tx, "contact", Proposal{Target: name, IncidentID: incidentID}); errors.Is(err, ErrNoTarget) {
			gone = append(gone, name)
		} else {
			tx.Fail(err)
		}
	}
	return gone
}

func propose(tx *store.Tx, by string, p Proposal) (record.Request, error) {
	t, err := getTarget(tx, p.Target)
	if err != nil {
		return record.Request{}, err
	}
	installation, err := journal.Installed(tx)
	if err != nil {
		return record.Request{}, err
	}
	r := request{Request: record.Request{
		ID: secret.ID("request"), IncidentID: p.IncidentID, Target: t.Name,
		State: record.AwaitingHuman, RequestedBy: by, CreatedAt: tx.Millis(),
	}}
	if p.Exactly != nil {
		r.ID = p.Exactly.ID
	}
	r.Manifest = record.Manifest{
		SchemaVersion: record.ManifestVersion, Profile: installation.Profile, InstallationID: installation.ID,
		RequestID: r.ID, IncidentID: r.IncidentID, Effect: t.Effect, Target: t.Name, ConfigDigest: t.ConfigDigest,
		ExpectedGeneration: t.Generation, MaxEffects: 1, ApprovalsNeeded: t.Approvals,
	}
	r.renew(tx)
	r.Sequence = r.journal(tx, record.RotationRequested, by, "")
	tx.Exec(`INSERT INTO request (id, sequence, incident, target, state, requested_by, expires_at, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		r.ID, r.Sequence, r.IncidentID, r.Target, string(r.State), by, r.Manifest.ExpiresAt, string(canon.JSON(r.Request)))
	return r.Request, nil
}

// renew gives the manifest a new life, and so a new digest that nobody has approved.
func (r *request) renew(tx *store.Tx) {
	r.Manifest.ExpiresAt = tx.Now.Add(record.ManifestLife).UnixMilli()
	r.ManifestDigest, r.Approvals = r.Manifest.Digest(), nil
}
