package rotation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

// A storedSecret is the value in the store, and what the service made of it.
type storedSecret struct {
	value   secret.Value // exactly as the store holds it
	working secret.Value // the form that signed in, or value if none did
	failure error        // why it did not sign in
	triedAt time.Time
}

var errEmptyStore = errors.New("the store was empty")

// tryStored reads the store and signs in with its value. Its error means that the store could not be read.
func (t *Target) tryStored(ctx context.Context) (storedSecret, error) {
	value, err := t.Store.Read(ctx)
	if err != nil {
		return storedSecret{}, err
	}
	s := storedSecret{value: value, working: value, failure: errEmptyStore, triedAt: time.Now()}
	if !value.IsZero() {
		s.failure = t.Service.SignIn(ctx, directRoute, t.credential(value))
	}
	// Only the service can say whether blanks around the value are part of the secret.
	if trimmed := trim(value); s.isRefused() && !trimmed.IsZero() && !trimmed.Equal(value) {
		if t.Service.SignIn(ctx, directRoute, t.credential(trimmed)) == nil {
			s.working, s.failure = trimmed, nil
		}
	}
	if s.failure == nil || s.isRefused() {
		t.lastTry.Store(&s)
	}
	return s, nil
}

// isRefused reports whether the value is known not to be the secret, as opposed to not having been tried.
func (s storedSecret) isRefused() bool {
	return errors.Is(s.failure, ErrDenied) || errors.Is(s.failure, errEmptyStore)
}

func trim(s secret.Value) secret.Value { return secret.New(strings.TrimSpace(s.Reveal())) }

var errNotTheSecret = errors.New("its value does not sign in and has never been seen to, so overwriting it could destroy something " +
	"else, such as a line of a .env file or a connection URL; the store must hold the bare secret and nothing more. " +
	"If it is only a secret that no longer works, empty it, and the rotation will fill it in")

// mayOverwrite returns an error unless a rotation may replace the stored value. It adds a value that works to known.
//
// A value that signs in is the secret, so nothing is lost with it. A value that does not is either
// a secret that someone has changed at the service, which is just when a rotation is most needed,
// or something that was never the secret, such as a whole connection URL. The two look alike. They
// are told apart by whether the value has been seen to work before, which is why the server tries
// the stored secret regularly.
func (t *Target) mayOverwrite(ctx context.Context, s storedSecret, known target.KnownSecrets) error {
	if trim(s.value).IsZero() {
		return nil
	}
	seen, err := known.Contains(ctx, trim(s.value))
	switch {
	case err != nil:
		return fmt.Errorf("look up the secrets that are known to have worked: %w", err)
	case seen:
		return nil
	case s.isRefused():
		return errNotTheSecret
	case s.failure != nil:
		return fmt.Errorf("its value could not be tried: %w", s.failure)
	}
	// A service that accepts anything has said nothing about this value.
	if err := t.Service.SignIn(ctx, directRoute, t.credential(randomSecret())); !errors.Is(err, ErrDenied) {
		return errors.New("its value signs in, but a random secret was not refused, so it may not be the secret")
	}
	if err := known.Add(ctx, trim(s.value)); err != nil {
		return fmt.Errorf("note that the stored secret works: %w", err)
	}
	return nil
}
