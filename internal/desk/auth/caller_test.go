package auth

import (
	"errors"
	"sync"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/database"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/testkit"
)

func TestAFloodFromATokenIsShedAndAPersonIsNot(t *testing.T) {
	r, token := newRig(t), secret.Token()
	_, session := r.signIn()
	testkit.Write(t, r.db, func(tx *database.Tx) { AddToken(tx, Assistant, "helper", token) })

	var callers sync.WaitGroup
	defer callers.Wait()
	held, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	callers.Go(func() {
		testkit.Write(t, r.db, func(*database.Tx) { close(held); <-release })
	})
	<-held // the writer is busy, so everything below has to queue

	const flood = 3000 // more than the low-priority queue holds
	shed := make(chan struct{}, flood)
	nothing := func(*database.Tx, string) error { return nil }
	for range flood {
		callers.Go(func() {
			if errors.Is(As(t.Context(), r.db, Bearer(token), Ask, nothing), database.ErrBusy) {
				shed <- struct{}{}
			}
		})
	}
	testkit.Eventually(t, "the token's calls to be shed", func() bool { return len(shed) > 0 })
	callers.Go(func() {
		if err := As(t.Context(), r.db, session, Ask, nothing); err != nil {
			t.Errorf("the Owner's call: %v", err)
		}
	})
}
