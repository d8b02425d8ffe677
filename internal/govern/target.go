package govern

import (
	"maps"
	"slices"

	"github.com/dungeonq/dungeonq/internal/journal"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// A Target is what the database knows of something protected.
type Target struct {
	Name         string        `json:"name"`
	Kind         string        `json:"kind"`
	Effect       record.Effect `json:"effect"`
	ConfigDigest string        `json:"configDigest"`
	Approvals    int           `json:"approvals"`
	Generation   int64         `json:"generation"` // rises by one for each effect
	State        string        `json:"state"`
	Unsettled    bool          `json:"unsettled"` // a claim may have changed it since
}

const selectTarget = `SELECT name, kind, effect, config_digest, approvals, generation, standing,
	EXISTS (SELECT 1 FROM request WHERE request.target = target.name AND state IN ('CLAIMED', 'UNKNOWN'))
	FROM target WHERE config_digest <> '' `

func (t *Target) columns() []any {
	return []any{&t.Name, &t.Kind, &t.Effect, &t.ConfigDigest, &t.Approvals, &t.Generation, &t.State, &t.Unsettled}
}

// Targets returns the configured targets by name.
func Targets(r store.Reader) ([]Target, error) {
	return store.All(r, (*Target).columns, selectTarget+`ORDER BY name`)
}

// Orphaned names the targets that have left the configuration, and that a decoy still guards.
func Orphaned(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT name FROM target WHERE config_digest = ''
		AND EXISTS (SELECT 1 FROM decoy WHERE revoked_at = 0 AND guards LIKE '%"' || replace(target.name, '_', '!_') || '"%' ESCAPE '!')`)
}

func getTarget(r store.Reader, name string) (Target, error) {
	t, err := store.One(r, (*Target).columns, selectTarget+`AND name = $1`, name)
	return t, store.Or(err, ErrNoTarget)
}

// Register makes the database's targets the configured ones. A target keeps
// its generation even while it is out of the configuration.
func (c *Control) Register(tx *store.Tx) {
	stored, err := Targets(tx)
	tx.Fail(err)
	digests := map[string]string{}
	for _, t := range stored {
		digests[t.Name] = t.ConfigDigest
		if c.Targets[t.Name] == nil {
			tx.Swap(`UPDATE target SET config_digest = '' WHERE name = $1`, t.Name)
			journal.Append(tx, journal.Fact{Kind: "TARGET_REMOVED", Subject: t.Name})
			fence(tx, t.Name, "The target left the configuration.")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Targets)) {
		d := c.Targets[name].Describe()
		if digests[name] == d.ConfigDigest {
			continue
		}
		tx.Exec(`INSERT INTO target (name, kind, effect, config_digest, approvals, standing) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (name) DO UPDATE SET kind = $2, effect = $3, config_digest = $4, approvals = $5`,
			name, d.Kind, string(d.Effect), d.ConfigDigest, d.Approvals, d.Before)
		journal.Append(tx, journal.Fact{Kind: "TARGET_REGISTERED", Subject: name, Details: struct {
			Kind         string `json:"kind"`
			ConfigDigest string `json:"configDigest"`
		}{d.Kind, d.ConfigDigest}})
		fence(tx, name, "The target's configuration changed.")
	}
}

// advance counts one effect on the claim's target. Every other request for it
// expected the old generation.
func advance(tx *store.Tx, r *request, standing string) {
	tx.Swap(`UPDATE target SET generation = generation + 1, standing = $1, fingerprint = '' WHERE name = $2 AND generation = $3`,
		standing, r.Target, r.Manifest.ExpectedGeneration)
	tx.Exec(`DELETE FROM target_warning WHERE target = $1 AND subject = $2`, r.Target, target.StoredSecretSubject)
	fence(tx, r.Target, "Another request changed the target first.")
}

func fence(tx *store.Tx, name, why string) {
	for _, r := range unclaimed(tx, `target = $1`, name) {
		r.move(tx, record.Fenced, record.RotationFenced, "", why)
	}
}

// isMadeUp names the kinds that protect nothing, so that any new kind is real.
const isMadeUp = `kind IN ('synthetic', 'asset')`

// isReal goes by the database, so that a process without the target cannot be laxer about it.
func isReal(r store.Reader, name string) bool {
	madeUp, _ := store.Value[bool](r, `SELECT `+isMadeUp+` FROM target WHERE name = $1`, name) // an error counts as real
	return !madeUp
}
