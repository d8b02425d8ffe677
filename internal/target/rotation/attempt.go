package rotation

import (
	"context"
	"errors"
	"strings"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
)

// An attempt is a claim's memory of one pass through the steps. What an earlier
// pass did proves nothing of a later one: the secret may have been rolled back between them.
type attempt struct {
	claim target.Memory
	id    string
}

const (
	begun    = "ATTEMPT_BEGUN"
	reverted = "NEW_SECRET_FOUND_REFUSED"
)

// latest returns the attempt whose marks still count.
func latest(m target.Memory) attempt {
	id, _ := m.Recall(begun)
	if void, _ := m.Recall(reverted); void.Equal(id) {
		return attempt{m, "void"}
	}
	return attempt{m, id.Reveal()}
}

func begin(ctx context.Context, m target.Memory) (attempt, error) {
	a := attempt{m, secret.ID("attempt")}
	return a, m.Remember(ctx, begun, secret.New(a.id))
}

// void ends the latest attempt if err shows that its secret is no longer set.
func void(ctx context.Context, m target.Memory, err error) error {
	if !errors.Is(err, ErrDenied) {
		return nil
	}
	id, _ := m.Recall(begun)
	return m.Remember(ctx, reverted, id)
}

func (a attempt) mark(ctx context.Context, step, value string) error {
	return a.claim.Remember(ctx, step, secret.New(a.id+value))
}

func (a attempt) marked(step string) (value string, ok bool) {
	kept, _ := a.claim.Recall(step)
	if value, ok = strings.CutPrefix(kept.Reveal(), a.id); !ok {
		return "", false
	}
	return value, true
}
