package govern

import (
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
	Target     string `json:"target"`
	IncidentID string `json:"incidentId"` // empty for a drill
}

// Propose makes a request. It changes nothing until an Owner approves it.
func (c *Control) Propose(ctx context.Context, by auth.Caller, p Proposal) (made record.Request, err error) {
	err = c.as(ctx, by, auth.Ask, func(tx *store.Tx, name string) error {
		if p.IncidentID != "" {
			if i, err := incident.Get(tx, p.IncidentID); err != nil {
				return err
			} else if i.State == incident.Closed {
				return incident.ErrClosed
			}
		}
		if waiting, err := store.Value[int](tx, `SELECT count(*) FROM request WHERE `+isUnclaimed+` AND requested_by = $1`, name); err != nil {
			return err
		} else if waiting >= maxWaiting {
			return ErrTooManyWaiting
		}
		made, err = propose(tx, name, p)
		return err
	})
	return made, err
}

// ProposeFor makes an incident's request for each of its targets that is still configured.
func ProposeFor(tx *store.Tx, incidentID string, targets []string) {
	for _, name := range targets {
		if _, err := propose(tx, "contact", Proposal{Target: name, IncidentID: incidentID}); !errors.Is(err, ErrNoTarget) {
			tx.Fail(err)
		}
	}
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
		ID: secret.ID("request"), IncidentID: p.IncidentID, Target: t.Name, State: record.AwaitingHuman, RequestedBy: by, CreatedAt: tx.Millis(),
	}}
	r.Manifest = record.Manifest{
		SchemaVersion: record.ManifestVersion, Profile: installation.Profile, InstallationID: installation.ID,
		RequestID: r.ID, IncidentID: r.IncidentID, Effect: t.Effect, Target: t.Name, ConfigDigest: t.ConfigDigest,
		ExpectedGeneration: t.Generation, MaxEffects: 1, ApprovalsNeeded: t.Approvals,
	}
	r.renew(tx)
	r.Sequence = r.journal(tx, record.RotationRequested, by, "")
	tx.Exec(`INSERT INTO request (id, sequence, incident, target, state, requested_by, expires_at, body) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		r.ID, r.Sequence, r.IncidentID, r.Target, string(r.State), by, r.Manifest.ExpiresAt, string(canon.JSON(r.Request)))
	return r.Request, nil
}

// renew gives the manifest a new life, and so a new digest that nobody has approved.
func (r *request) renew(tx *store.Tx) {
	r.Manifest.ExpiresAt = tx.Now.Add(record.ManifestLife).UnixMilli()
	r.ManifestDigest, r.Approvals = r.Manifest.Digest(), nil
}

// Approvable says whether [Control.Approve] could succeed, so that a person
// does not spend a one-time code on a request that has moved on.
func (c *Control) Approvable(ctx context.Context, by auth.Session, id, digest string) error {
	_, err := c.change(ctx, by, auth.Decide, id, func(_ *store.Tx, r *request, _ string) error {
		return r.approvable(by.Member().ID, digest)
	})
	return err
}

func (r *request) approvable(member, digest string) error {
	switch {
	case r.ManifestDigest != digest:
		return ErrChanged
	case r.State == record.Expired:
		return ErrExpired
	case r.State == record.Fenced:
		return ErrFenced
	case r.State != record.AwaitingHuman:
		return ErrDecided
	case slices.ContainsFunc(r.Approvals, func(a record.Approval) bool { return a.UserID == member }):
		return ErrDecided.Saying("You have approved this manifest. It needs a different Owner too.")
	}
	return nil
}

// Approve binds an Owner to one manifest. It executes nothing.
func (c *Control) Approve(ctx context.Context, by auth.Fresh, id, digest string) (record.Request, error) {
	return c.change(ctx, by, auth.Decide, id, func(tx *store.Tx, r *request, name string) error {
		approval, err := by.Approval(tx, digest)
		if err != nil {
			return err
		}
		if err := r.approvable(approval.UserID, digest); err != nil {
			return err
		}
		to := record.AwaitingHuman
		if r.Approvals = append(r.Approvals, approval); len(r.Approvals) >= r.Manifest.ApprovalsNeeded {
			to = record.Approved
		}
		r.move(tx, to, record.RotationApproved, name, "")
		return nil
	})
}

// Refresh reopens a request that expired unclaimed.
func (c *Control) Refresh(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	return c.change(ctx, by, auth.Ask, id, func(tx *store.Tx, r *request, name string) error {
		if r.State != record.Expired {
			return ErrNoRefresh
		}
		r.renew(tx)
		r.move(tx, record.AwaitingHuman, record.RotationRefreshed, name, "")
		return nil
	})
}

// Deny ends an unclaimed request, withdrawing any approval.
func (c *Control) Deny(ctx context.Context, by auth.Caller, id string) (record.Request, error) {
	return c.change(ctx, by, auth.Triage, id, func(tx *store.Tx, r *request, name string) error {
		if r.State != record.AwaitingHuman && r.State != record.Approved && r.State != record.Expired {
			return ErrDecided
		}
		r.move(tx, record.Denied, "ROTATION_DENIED", name, "")
		return nil
	})
}

// change runs one move on a request that is up to date. The move refuses
// before it writes, and its refusal is journaled.
func (c *Control) change(ctx context.Context, by auth.Caller, right auth.Right, id string,
	move func(tx *store.Tx, r *request, name string) error,
) (record.Request, error) {
	var after record.Request
	err := c.as(ctx, by, right, func(tx *store.Tx, name string) error {
		r, err := load(tx, id)
		if err != nil {
			return err
		}
		r.expire(tx)
		err = move(tx, r, name)
		after = r.Request
		if code := record.Code(err); code != "" {
			r.journal(tx, "MOVE_REFUSED", name, code)
			return store.Keep(err)
		}
		return err
	})
	return after, err
}
