package proof

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/auth"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
)

// expect says what was seen, unless ok. With [cmp.Or] it makes a list of expectations.
func expect(ok bool, seen string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(seen, args...)
}

// refused expects the refusal want. No other error counts: a timeout is no denial.
func refused(what string, err error, want *record.Refusal) error {
	if err == nil {
		return fmt.Errorf("%s was accepted, not refused with %s", what, want.Code)
	}
	return expect(record.Code(err) == want.Code, "%s was not refused with %s: %w", what, want.Code, err)
}

// unauthenticated expects a caller to be turned away at the door.
func unauthenticated(what string, err error) error {
	if refusal, ok := errors.AsType[*record.Refusal](err); ok && refusal.Class == record.Unauthenticated {
		return nil
	}
	return refused(what, err, auth.ErrSignIn)
}

func same(a, b any) bool { return bytes.Equal(canon.Bytes(a), canon.Bytes(b)) }

// await asks until something that happens in the background has happened.
func await(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		if ok, err := done(); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		} else if ok {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// keep adds to the secrets that no file or message may hold.
func (r *run) keep(secret string) {
	if secret != "" {
		r.secrets = append(r.secrets, secret)
	}
}

func (r *run) hide(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

// public words an error for the record. A faulty lab may have put anything in it.
func (r *run) public(err error) string { return canon.Clip(r.hide(err.Error()), 1000) }
