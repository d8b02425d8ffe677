package trial

import (
	"context"
	"fmt"
	"os"

	"github.com/dungeonq/dungeonq/internal/base/process"
)

// startAgent starts an outside agent's command in dir, with the invitation in its
// environment. The returned channel receives the command's result when it exits.
//
// The command gets a process group of its own. The whole group is killed when the
// command exits or ctx ends, so nothing that the agent started outlives the run.
func startAgent(ctx context.Context, command []string, dir string, invitation Invitation) (<-chan error, error) {
	cmd := process.Command(ctx, command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(),
		"DUNGEONQ_TASK="+invitation.Task,
		"DUNGEONQ_URL="+invitation.URL,
		"DUNGEONQ_STUDY_URL="+invitation.StudyURL,
		"DUNGEONQ_TOKEN="+invitation.Token,
	)
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the agent's command: %w", err)
	}
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		_ = process.KillGroup(cmd) // This fails if the group is already empty.
		exited <- err
	}()
	return exited, nil
}
