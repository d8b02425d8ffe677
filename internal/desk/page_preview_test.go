package desk

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowTargetDelaysAPageOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := newPreviewCache()
		var questions atomic.Int64
		slowTarget := func(context.Context) []string {
			answer := fmt.Sprint("answer ", questions.Add(1))
			<-time.After(time.Second)
			return []string{answer}
		}
		wantAfter := func(pause time.Duration, want string) {
			t.Helper()
			<-time.After(pause)
			start := time.Now()
			if got := cache.get("orders", slowTarget); !slices.Equal(got, []string{want}) || time.Since(start) > previewWait {
				t.Errorf("got %q after %s, want %q", got, time.Since(start), want)
			}
		}
		wantAfter(0, "Asking the target…")
		wantAfter(2*time.Second, "answer 1")
		wantAfter(previewInterval, "answer 1") // while it is asked again
		wantAfter(2*time.Second, "answer 2")
		wantAfter(previewLife, "Asking the target…")
		wantAfter(2*time.Second, "answer 3")
	})
}
