package rotation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/process"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/config"
)

// A Command is one of the operator's programs. It is run without a shell. Its standard error is
// always discarded, since that may hold a secret.
type Command struct {
	Args    []string
	Dir     string
	Env     map[string]secret.Value // added to inheritedVariables
	Timeout time.Duration
}

// inheritedVariables are all that a program gets of the server's environment, which may hold other secrets.
var inheritedVariables = []string{
	"PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "KUBECONFIG",
}

const maxOutput = 1 << 20

// NewCommand returns a command that runs in the configuration's directory. A program whose name
// has a slash is found from that directory, and any other on the PATH.
func NewCommand(b config.Block, args []string, timeout time.Duration) Command {
	args = slices.Clone(args)
	if len(args) > 0 && strings.Contains(args[0], "/") {
		args[0] = b.Path(args[0])
	}
	return Command{Args: args, Dir: b.Dir(), Timeout: timeout}
}

// Run runs the program with no input, and discards its output. It opens no pipe for that, because
// a reload may start a daemon, which would inherit the pipe and keep it open.
func (c Command) Run(ctx context.Context) error { return c.run(ctx, nil, nil) }

// Output runs the program with this input, and returns what it printed, even if it then exited with a failure.
func (c Command) Output(ctx context.Context, input []byte) ([]byte, error) {
	var output outputBuffer
	err := c.run(ctx, bytes.NewReader(input), &output)
	if errors.Is(err, errTimedOut) {
		return nil, err
	}
	if output.overflowed {
		return nil, fmt.Errorf("its output is over the limit of %d bytes; print only the reply, and log to standard error", maxOutput)
	}
	return output.kept, err
}

var errTimedOut = errors.New("it did not finish")

func (c Command) run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	cmd := process.Command(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = c.environment()
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w in %s", errTimedOut, c.Timeout)
	}
	return err
}

func (c Command) environment() []string {
	pairs := []string{} // Given nil, the program would inherit everything.
	for _, name := range inheritedVariables {
		if value, ok := os.LookupEnv(name); ok {
			pairs = append(pairs, name+"="+value)
		}
	}
	for name, value := range c.Env {
		pairs = append(pairs, name+"="+value.Reveal())
	}
	return pairs
}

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
