package rotation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dungeonq/dungeonq/internal/secret"
)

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
