// Package process runs another program so that it can be stopped together with whatever it started.
package process

import (
	"context"
	"os/exec"
	"syscall"
)

// Command is like [exec.CommandContext], but the program gets a process group of its own, and the whole group is killed when ctx ends.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return KillGroup(cmd) }
	return cmd
}

// KillGroup kills every process in the group of a [Command] that has been started.
func KillGroup(cmd *exec.Cmd) error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
