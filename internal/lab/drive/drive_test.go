package drive

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/server"
)

const printReady = `echo '{"owner":{"url":"https://localhost:1","username":"owner"}}'; `

// fakeServer returns a command that runs a shell script in place of a server.
func fakeServer(script string) *exec.Cmd { return exec.Command("sh", "-c", script) }

func TestStopReportsHowTheServerExited(t *testing.T) {
	for status, wantClean := range map[string]bool{"0": true, "3": false} {
		p, err := Start(t.Context(), fakeServer("trap 'exit "+status+"' TERM; "+printReady+"while :; do sleep 0.01; done"))
		if err != nil {
			t.Fatal(err)
		}
		if p.Owner.Username != "owner" {
			t.Errorf("the server announced %+v", p.Ready)
		}
		if err := p.Stop(); (err == nil) != wantClean {
			t.Errorf("exit status %s gave %v", status, err)
		}
		p.Kill() // It must not block on a process that has gone.
	}
}

func TestStartReturnsTheServersRefusal(t *testing.T) {
	_, err := Start(t.Context(), fakeServer(`echo '{"error":"PORT_IN_USE","message":"Choose another."}'; exit 2`))
	if refusal.Code(err) != "PORT_IN_USE" {
		t.Errorf("got %v", err)
	}
}

func TestAFailedStartLeavesNoProcess(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for script, ctx := range map[string]context.Context{"echo '{}'; exec sleep 60": t.Context(), "exec sleep 60": cancelled} {
		cmd := fakeServer(script)
		if _, err := Start(ctx, cmd); err == nil {
			t.Errorf("%q counted as a ready server", script)
		}
		if err := cmd.Process.Signal(syscall.Signal(0)); !errors.Is(err, os.ErrProcessDone) {
			t.Errorf("%q is still running: %v", script, err)
		}
	}
}

func TestEachOwnerHasItsOwnSession(t *testing.T) {
	errSignIn := refusal.New(refusal.Unauthenticated, "SIGN_IN", "Sign in.")
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1/login", func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "1", Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode})
	})
	mux.HandleFunc("GET /api/v1/requests", func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("session"); err != nil {
			web.Refuse(w, errSignIn)
			return
		}
		_, _ = io.WriteString(w, `{"requests":[{},{}]}`)
	})
	desk := httptest.NewTLSServer(mux)
	defer desk.Close()
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: desk.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	newOwner := func() *Owner {
		owner, err := NewOwner(server.Endpoint{URL: desk.URL + "/some/page", CAFile: caFile})
		if err != nil {
			t.Fatal(err)
		}
		return owner
	}

	signedIn := newOwner()
	if err := signedIn.Login(t.Context(), Credentials{}); err != nil {
		t.Fatal(err)
	}
	if requests, err := signedIn.Requests(t.Context()); err != nil || len(requests) != 2 {
		t.Errorf("got %d requests, %v", len(requests), err)
	}
	if _, err := newOwner().Requests(t.Context()); !errors.Is(err, errSignIn) {
		t.Errorf("a second client got %v", err)
	}
}
