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

	"github.com/dungeonq/dungeonq/internal/secret"
)

func (s *Server) observerToken() secret.Value { return s.Ring.Token("observer", "local") }

// startObserver gives the Observer a loopback listener of its own, since the
// desk's may have a name and certificate that only others can use.
func (s *Server) startObserver(ctx context.Context, program string, feed http.Handler) error {
	url, err := s.servePrivately(ctx, feed)
	if err == nil {
		s.background(func(ctx context.Context) { s.superviseObserver(ctx, program, url) })
	}
	return err
}

// superviseObserver keeps one Observer running, pausing longer each time that it fails quickly.
func (s *Server) superviseObserver(ctx context.Context, program, url string) {
	for pause := time.Duration(0); ; {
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

// runObserver holds the child's standard input open. However this process
// ends, the kernel closes that pipe and the child exits.
func (s *Server) runObserver(ctx context.Context, program, url string) error {
	// It follows one log. Only a holder of the key can name another, as a restore does.
	c, err := s.Notary.Latest(s.DB.Read(ctx))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, "observer", "--supervised",
		"--url", url, "--ca-file", s.Authority.CAFile(), "--data-dir", s.Dir.Path("observer", path.Base(c.Origin)))
	cmd.Env = []string{"DUNGEONQ_TOKEN=" + s.observerToken().Reveal()} // and none of the server's secrets
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the launcher, which then stops it
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	cmd.Cancel, cmd.WaitDelay = lifeline.Close, time.Second
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, 10) // a courtesy: it can always catch up
	return cmd.Wait()
}
