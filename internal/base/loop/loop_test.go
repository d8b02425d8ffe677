package loop

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRoundsPauseRepeatAndEnd(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	synctest.Test(t, func(t *testing.T) {
		errDown, errLast := errors.New("down"), errors.New("last")
		results := []error{errDown, errDown, ErrMore, errDown, nil, Fatal(errLast)}
		var at []time.Duration
		start, wake := time.Now(), make(chan struct{}, 1)
		err := Job{
			Name: "work", Every: time.Second, Wake: func() <-chan struct{} { return wake },
			Round: func(context.Context) error {
				at = append(at, time.Since(start)/time.Second)
				if len(at) == 5 {
					wake <- struct{}{}
				}
				return results[len(at)-1]
			},
		}.Run(t.Context())
		if !errors.Is(err, errLast) || !slices.Equal(at, []time.Duration{0, 1, 2, 2, 3, 3}) {
			t.Errorf("it ran at seconds %d, and returned %v", at, err)
		}
	})
	if n := strings.Count(logged.String(), "error=down"); n != 2 {
		t.Errorf("two runs of failures were logged %d times", n)
	}
}

func TestALoopEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		rounds := 0
		err := Job{Every: time.Second, Round: func(context.Context) error { rounds++; return nil }}.Run(ctx)
		if err != nil || rounds != 3 {
			t.Errorf("it made %d rounds, and returned %v", rounds, err)
		}
	})
}
