package server

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path"
	"syscall"
	"time"

	"github.com/dungeonq/dungeonq/internal/base/secret"
)

func (s *Server) observerToken() secret.Value { return s.Ring.Token("observer", "local") }

// startObserver runs the Observer as a child process, and serves it feed on a loopback listener of its own.
// It cannot use the desk's listener, whose name and certificate may work only from outside this machine.
func (s *Server) startObserver(ctx context.Context, program string, feed http.Handler) error {
	url, err := s.servePrivately(ctx, feed)
	if err != nil {
		return err
	}
	s.background(func(ctx context.Context) { s.superviseObserver(ctx, program, url) })
	return nil
}

// superviseObserver restarts the Observer whenever it exits. The pause grows each time that it exits within a minute.
func (s *Server) superviseObserver(ctx context.Context, program, url string) {
	var pause time.Duration
	for {
		started := time.Now()
		err := s.runObserver(ctx, program, url)
		if ctx.Err() != nil {
			return
		}
		if time.Since(started) > time.Minute {
			pause = 0
		}
		pause = min(2*pause+250*time.Millisecond, time.Minute)
		slog.Warn("the Observer stopped", "error", err, "restartIn", pause)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// runObserver runs one Observer until it exits. The child is told to exit when its standard input
// closes, and this process holds that pipe open. So the child never outlives the
// server, even if the server is killed.
func (s *Server) runObserver(ctx context.Context, program, url string) error {
	// An Observer follows a single log, and a restore begins a new one. So each log has its own
	// directory, named after the signed checkpoint, which only a holder of the key can change.
	checkpoint, err := s.Checkpointer.Latest(s.DB.Read(ctx))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, "observer", "--supervised",
		"--url", url, "--ca-file", s.Authority.CAFile(), "--data-dir", s.Dir.Path("observer", path.Base(checkpoint.Origin)))
	cmd.Env = []string{"DUNGEONQ_TOKEN=" + s.observerToken().Reveal()} // It inherits none of the server's secrets.
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C reaches only the server, which then stops the child.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	cmd.Cancel = stdin.Close
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	// The Observer can always catch up, so it runs at a low priority. It does no harm if that cannot be set.
	_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, 10)
	return cmd.Wait()
}
