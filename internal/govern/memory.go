package govern

import (
	"context"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/target"
)

// memory is a claim's [target.Progress].
type memory struct {
	control *Control
	request *request
	steps   map[string]secret.Value
}

func (c *Control) claim(ctx context.Context, r *request) (target.Claim, error) {
	m := &memory{control: c, request: r, steps: map[string]secret.Value{}}
	type row struct{ step, sealed string }
	err := store.Each(c.DB.Read(ctx), func(s *row) []any { return []any{&s.step, &s.sealed} }, func(s row) (err error) {
		m.steps[s.step], err = c.Ring.Unseal(m.place(s.step), s.sealed)
		return err
	}, `SELECT step, sealed FROM memory WHERE request = $1`, r.ID)
	if err != nil {
		return target.Claim{}, fmt.Errorf("recall %s: %w", r.ID, err)
	}
	key, err := c.DecoyKey(c.DB.Read(ctx), r.IncidentID)
	return target.Claim{Manifest: r.Manifest, DecoyKey: key, Progress: m, Known: c.KnownSecrets(r.Target), Warn: m.warn}, err
}

func (m *memory) place(step string) string { return "memory " + m.request.ID + " " + step }

func (m *memory) Load(name string) (secret.Value, bool) {
	v, ok := m.steps[name]
	return v, ok
}

func (m *memory) Save(ctx context.Context, step, name string, value secret.Value) error {
	err := m.control.holding(ctx, m.request, func(tx *store.Tx) error {
		tx.Exec(`INSERT INTO memory (request, step, sealed) VALUES ($1, $2, $3) ON CONFLICT (request, step) DO UPDATE SET sealed = $3`,
			m.request.ID, name, m.control.Ring.Seal(m.place(name), value))
		m.request.journal(tx, record.RotationStep, "", step)
		return nil
	})
	if err == nil {
		m.steps[name] = value
	}
	return err
}

func (m *memory) warn(ctx context.Context, title string) error {
	return m.control.holding(ctx, m.request, func(tx *store.Tx) error {
		m.control.tell(tx, m.request, m.request.journal(tx, record.RotationWarning, "", title), alert.Security, title)
		return nil
	})
}

// forget drops all that a claim sealed.
func (r *request) forget(tx *store.Tx) {
	tx.Exec(`DELETE FROM memory WHERE request = $1`, r.ID)
	tx.Exec(`UPDATE request SET sweep_at = 0 WHERE id = $1`, r.ID)
}
