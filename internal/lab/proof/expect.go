package proof

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/desk/auth"
)

const pollInterval = 10 * time.Millisecond

// expectRefusal returns an error unless got, the result of the named attempt, is a
// refusal with the wanted code. No other failure will do: a timeout or an outage
// does not show that the attempt would have been denied.
func expectRefusal(attempt string, got error, wantCode string) error {
	if got == nil {
		return fmt.Errorf("%s was accepted, but should have been refused with %s", attempt, wantCode)
	}
	if refusal.Code(got) != wantCode {
		return fmt.Errorf("%s was not refused with %s: %w", attempt, wantCode, got)
	}
	return nil
}

// expectUnauthenticated is like [expectRefusal], but accepts any refusal that says that the caller is not authenticated.
func expectUnauthenticated(attempt string, got error) error {
	if refused, ok := errors.AsType[*refusal.Error](got); ok && refused.Class == refusal.Unauthenticated {
		return nil
	}
	return expectRefusal(attempt, got, auth.ErrSignIn.Code)
}

// sameJSON reports whether two values have the same canonical JSON.
func sameJSON(a, b any) bool { return bytes.Equal(canon.Bytes(a), canon.Bytes(b)) }

// waitFor polls until done reports true, done fails or ctx ends.
func waitFor(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		ok, err := done()
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		if ok {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}
