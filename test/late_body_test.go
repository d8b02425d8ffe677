package test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/observer"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
)

// postLate starts a POST, and returns once the desk has admitted the caller and asked
// for the body. The function that it returns sends the body, and returns the reply.
func postLate(t *testing.T, c web.Client, path string, body any) (finish func() string) {
	t.Helper()
	asked := make(chan struct{})
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: func() { close(asked) }})
	reader, writer := io.Pipe()
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, c.URL+path, reader))(t)
	request.Header.Set("Expect", "100-continue")
	if !c.Token.IsZero() {
		request.Header.Set("Authorization", "Bearer "+c.Token.Reveal())
	}
	replies := make(chan string, 1)
	go func() {
		response, err := c.HTTP.Do(request)
		if err != nil {
			replies <- err.Error()
			return
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // a reply that is cut short fails the test's comparison
		replies <- string(text)
	}()
	select {
	case <-asked:
	case reply := <-replies:
		t.Fatalf("the desk answered without the body: %s", reply)
	case <-time.After(time.Minute):
		t.Fatal("the desk never asked for the body")
	}
	return func() string {
		t.Helper()
		must(io.Copy(writer, bytes.NewReader(canon.JSON(body))))(t)
		check(t, writer.Close())
		return <-replies
	}
}

func TestAReportThatRacesItsTokensRevocationIsRefused(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	o := s.owner()
	issued := must(drive.Post[form](t.Context(), o.Client, "/tokens", form{"name": "far", "kind": "observer", "password": s.password}))(t)
	witness := must(drive.NewOwner(s.Owner))(t)
	witness.Token = secret.New(issued["token"])

	finish := postLate(t, witness.Client, "/observer/report", observer.Report{Problem: "A warning that nobody could remove."})
	check(t, postForm(t, o, "/tokens/far/revoke", form{}))
	if reply := finish(); !strings.Contains(reply, "UNAUTHORIZED") {
		t.Errorf("the report was answered with %s", reply)
	}
	if observers := s.page(o, "/api/v1/observers"); strings.Contains(observers, "observer:far") {
		t.Errorf("the revoked Observer is still listed: %s", observers)
	}
}

func TestACommandThatRacesASignOutIsRefused(t *testing.T) {
	t.Parallel()
	o := launch(t, assistantArgs(newDir(t))...).owner()
	finish := postLate(t, o.Client, "/assistant/commands", form{"command": "verify"})
	check(t, postForm(t, o, "/logout", form{}))
	if reply := finish(); !strings.Contains(reply, "SIGN_IN_REQUIRED") {
		t.Errorf("the command was answered with %.200s", reply)
	}
}
