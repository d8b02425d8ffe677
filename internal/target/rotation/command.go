package rotation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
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

const maxOutput = 1 << 20

// An outputBuffer keeps up to maxOutput bytes. It accepts and discards any more,
// so that a broken pipe does not stop the program in the middle of a change.
type outputBuffer struct {
	kept       []byte
	overflowed bool
}

func (b *outputBuffer) Write(p []byte) (int, error) {
	if len(b.kept)+len(p) > maxOutput {
		b.overflowed = true
	} else {
		b.kept = append(b.kept, p...)
	}
	return len(p), nil
}

// Run returns the program's whole output. Its standard error is dropped, since that may hold a secret.
func (c Command) Run(ctx context.Context, input []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var output outputBuffer
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = c.Dir, bytes.NewReader(input), time.Second
	if input != nil { // a reload may start a daemon, which must not be left holding our pipe
		cmd.Stdout = &output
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
	if output.overflowed {
		return nil, fmt.Errorf("its output is over the limit of %d bytes; print only the reply, and log to standard error", maxOutput)
	}
	return output.kept, err
}
