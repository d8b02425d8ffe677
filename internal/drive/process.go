// Package drive uses a server from outside, as its clients do: as a child
// process, over its listeners. Proofs, studies, benchmarks and tests share it.
package drive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/server"
)

// A Process is a server that was started with --json and is listening.
type Process struct {
	server.Ready
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

// Start runs cmd until it prints its ready line. A launcher's refusal comes back as a [record.Refusal].
func Start(ctx context.Context, cmd *exec.Cmd) (*Process, error) {
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	first := make(chan []byte, 1)
	go func() {
		defer close(p.exited)
		lines := bufio.NewReader(stdout)
		line, _ := lines.ReadBytes('\n') // an error leaves it unparsable
		first <- line
		_, _ = io.Copy(io.Discard, lines)
		p.err = cmd.Wait()
	}()
	select {
	case line := <-first:
		if json.Unmarshal(line, &p.Ready) == nil && p.Owner.URL != "" {
			return p, nil
		}
		p.Kill()
		if refusal, ok := record.ParseRefusal(line); ok {
			return nil, refusal
		}
		return nil, errors.Join(errors.New("the server ended before it was ready"), p.err)
	case <-ctx.Done():
		p.Kill()
		return nil, fmt.Errorf("wait for the server: %w", ctx.Err())
	}
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop asks the server to stop, and returns an error unless it exits cleanly.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have gone already
	select {
	case <-p.exited:
	case <-time.After(20 * time.Second):
		p.Kill()
	}
	return p.err
}

// Kill ends the server at once, as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have gone already
	<-p.exited
}
