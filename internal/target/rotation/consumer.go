package rotation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/web"
)

// A Consumer is one user of the credential.
type Consumer struct {
	Name   string
	Reload Command // empty if it watches the store itself
	Health secret.Value
	Client *http.Client
}

func (c Consumer) ready() error {
	if len(c.Reload.Args) == 0 {
		return nil
	}
	_, err := exec.LookPath(c.Reload.Args[0])
	return err
}

func (c Consumer) reload(ctx context.Context) error {
	if len(c.Reload.Args) == 0 {
		return nil
	}
	if _, err := c.Reload.Run(ctx, nil); err != nil {
		return fmt.Errorf("reload %s: %w", c.Name, err)
	}
	return nil
}

func (c Consumer) healthy(ctx context.Context) error {
	r, err := web.Fetch(ctx, c.Client, http.MethodGet, c.Health, nil, nil)
	if err == nil && r.Status/100 != 2 {
		return fmt.Errorf("it answered HTTP %d", r.Status)
	}
	return err
}

// A Command is the operator's program, run without a shell.
type Command struct {
	Args    []string
	Dir     string
	Env     map[string]secret.Value
	Timeout time.Duration
}

// inherited is all that a program gets of our environment, which holds other secrets.
var inherited = []string{"PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "KUBECONFIG"}

type bounded struct{ bytes.Buffer }

func (b *bounded) Write(p []byte) (int, error) {
	b.Buffer.Write(p[:min(len(p), 1<<20-b.Len())])
	return len(p), nil
}

// Run returns the program's output. Its standard error is dropped, since that may hold a secret.
func (c Command) Run(ctx context.Context, input []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var output bounded
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = c.Dir, bytes.NewReader(input), time.Second
	if input != nil { // a reload may start a daemon, which must not be left holding our pipe
		cmd.Stdout = struct{ io.Writer }{&output}
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return !slices.Contains(inherited, strings.Split(pair, "=")[0]) })
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value.Reveal())
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // with whatever it started
	err := cmd.Run()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("it did not finish in %s", c.Timeout)
	}
	return output.Bytes(), err
}
