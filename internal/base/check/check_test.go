package check_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
)

func TestFailTakesTheRemedyFromAFieldAndNeverFromTheText(t *testing.T) {
	refused := refusal.New(refusal.Invalid, "CODE", "a; b is open")
	for _, c := range []struct {
		err            error
		detail, remedy string
	}{
		{errors.New("a; b is open"), "a; b is open", "default"},
		{refused, "a; b is open", "default"},
		{refused.WithRemedy("close %s", "a; b"), "a; b is open", "close a; b"},
		{fmt.Errorf("open: %w", refused.WithRemedy("close it")), "a; b is open", "close it"},
		{check.WithRemedy(errors.New("a; b is open"), "close %s", "a; b"), "a; b is open", "close a; b"},
	} {
		want := check.Result{Name: "door", Detail: c.detail, Remedy: c.remedy}
		if got := check.Fail("door", c.err, "default"); got != want {
			t.Errorf("%v gave %+v, want %+v", c.err, got, want)
		}
	}
}

func TestWithRemedyKeepsTheCause(t *testing.T) {
	err := check.WithRemedy(fs.ErrNotExist, "create it")
	if !errors.Is(err, fs.ErrNotExist) || err.Error() != "file does not exist; create it" {
		t.Errorf("got %v", err)
	}
}

func TestAnAdvisoryFailureIsStillAFailure(t *testing.T) {
	passed := check.FromError("first", nil)
	failed := check.Advisory("second", errors.Join(errors.New("one"), errors.New("two")))
	if want := (check.Result{Name: "second", Detail: "one two", Advisory: true}); failed != want {
		t.Errorf("got %+v, want %+v", failed, want)
	}
	if !check.AllOK([]check.Result{passed}) || check.AllOK([]check.Result{passed, failed}) {
		t.Error("AllOK must be true only if every check passed")
	}
}
