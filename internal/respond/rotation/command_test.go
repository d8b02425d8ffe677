package rotation

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
)

func shell(script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Timeout: time.Minute}
}

func TestAProgramGetsItsOwnVariablesAndNotTheServers(t *testing.T) {
	t.Setenv("SERVER_SECRET", "hunter2")
	t.Setenv("TZ", "UTC")
	command := shell(`echo "$(cat) $OWN $TZ [$SERVER_SECRET]"; echo unseen >&2`)
	command.Env = map[string]secret.Value{"OWN": secret.New("own")}
	if output, err := command.Output(t.Context(), []byte("input")); err != nil || string(output) != "input own UTC []\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestAProgramIsBoundedInTimeAndOutput(t *testing.T) {
	slow := shell("echo early; sleep 60")
	slow.Timeout = 50 * time.Millisecond
	if output, err := slow.Output(t.Context(), nil); !errors.Is(err, errTimedOut) || output != nil {
		t.Errorf("a slow program gave %q, %v", output, err)
	}
	verbose := shell(fmt.Sprintf("head -c %d /dev/zero && touch finished", 2*maxOutput))
	verbose.Dir = t.TempDir()
	if _, err := verbose.Output(t.Context(), nil); !strings.Contains(fmt.Sprint(err), "over the limit") {
		t.Errorf("a verbose program gave %v", err)
	}
	if _, err := os.Stat(filepath.Join(verbose.Dir, "finished")); err != nil {
		t.Errorf("the verbose program was stopped halfway: %v", err)
	}
}

func TestAFailedReloadNamesItsConsumer(t *testing.T) {
	consumer := Consumer{Name: "shop", Reload: shell("exit 3")}
	if err := consumer.reload(t.Context()); fmt.Sprint(err) != "reload shop: exit status 3" {
		t.Errorf("got %v", err)
	}
	consumer.Reload.Args = []string{filepath.Join(t.TempDir(), "absent")}
	if consumer.checkReloadable() == nil {
		t.Error("a program that does not exist passed the check")
	}
}

func TestOnly2xxIsHealthy(t *testing.T) {
	for status, want := range map[int]bool{http.StatusNoContent: true, http.StatusFound: false, http.StatusServiceUnavailable: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		err := Consumer{Health: secret.New(server.URL), Client: web.Outbound(nil)}.checkHealth(t.Context())
		server.Close()
		if (err == nil) != want {
			t.Errorf("HTTP %d gives %v", status, err)
		}
	}
}
