// Package trial carries out a study that package study defines. For each run it
// starts a fresh lab, lets a participant use the decoy's tools, asks the study's
// questions and saves a transcript.
//
// The texts that participants are shown are part of the experiment. If one were
// reworded, new results could no longer be compared with earlier ones.
package trial

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/lab/study"
)

var errStopped = refusal.New(refusal.Failed, "STUDY_STOPPED", "The study was stopped. Run the same command to resume it.")

// stopGrace is how long the runs that are under way may go on once the study is
// stopped. A run that is cut short counts as an error, so it is worth a short wait.
const stopGrace = 2 * time.Second

// Options say where a study is written, and how fast it goes.
type Options struct {
	Out      string // a new or empty directory, or that of the study to resume
	Parallel int    // how many runs may be under way at once; at least 1
}

// A Reporter tells the person who started a study how it is going. Its methods are never called concurrently.
type Reporter interface {
	// RunEnded is called after each run. The count of those done includes any from before the study was resumed.
	RunEnded(t *study.Transcript, done, total int)
	// Invite is called when a run is waiting for someone to connect an agent by hand.
	Invite(Invitation)
}

// A runner holds what the runs of one study share.
type runner struct {
	dir         directory
	protocolDir string // where the protocol file is; an outside agent is started there
	frozen      *study.Frozen
	budget      *budget
	capForms    capFormCache

	reportMu sync.Mutex // held while calling reporter
	reporter Reporter
}

// Run carries out the protocol in the file at protocolPath, and returns its results.
// If opts.Out already holds a study of the same protocol, Run resumes that study.
func Run(ctx context.Context, protocolPath string, opts Options, reporter Reporter) (study.Results, error) {
	protocol, err := loadProtocol(protocolPath)
	if err != nil {
		return study.Results{}, err
	}
	if err := ctx.Err(); err != nil {
		return study.Results{}, err
	}
	dir := directory(opts.Out)
	lock, err := dir.lock()
	if err != nil {
		return study.Results{}, err
	}
	defer lock.Close()
	frozen, err := dir.freeze(protocol)
	if err != nil {
		return study.Results{}, err
	}

	r := &runner{
		dir:         dir,
		protocolDir: filepath.Dir(protocolPath),
		frozen:      frozen,
		budget:      &budget{limits: frozen.Limits},
		reporter:    reporter,
	}
	if err := r.runPending(ctx, opts.Parallel); err != nil {
		return study.Results{}, err
	}

	results, err := study.Score(frozen, func(name string, t *study.Transcript) error { return dir.read(name, t) })
	if err != nil {
		return study.Results{}, fmt.Errorf("score the study: %w", err)
	}
	if err := dir.write(study.ResultsFile, results); err != nil {
		return study.Results{}, err
	}
	return results, nil
}

// runPending carries out every run that has no transcript yet. If one of them
// cannot be saved, the others still go ahead, and the first such error is returned.
func (r *runner) runPending(ctx context.Context, parallel int) error {
	assignments := r.frozen.Assignments()
	pending, err := r.resume(assignments)
	if err != nil {
		return err
	}
	done := len(assignments) - len(pending) // guarded by r.reportMu

	runCtx, cancelRuns := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRuns()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancelRuns) })
	defer stopWatching()

	// A run's time limit starts when its invitation is shown, and a person can attend to only one at a time.
	if r.hasManualArm() {
		parallel = 1
	}
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, assignment := range pending {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			transcript, err := newRun(r, assignment).execute(runCtx)
			if transcript != nil {
				r.reportMu.Lock()
				defer r.reportMu.Unlock()
				done++
				r.reporter.RunEnded(transcript, done, len(assignments))
			}
			return err
		})
	}
	err = group.Wait()
	if ctx.Err() != nil {
		return errStopped
	}
	return err
}

// resume returns the assignments that have no transcript, and charges the budget for those that have one.
//
// A run with a transcript is never repeated, even if it was interrupted. Otherwise
// an experimenter could discard an unwelcome run by stopping the study in time.
func (r *runner) resume(assignments []study.Assignment) (pending []study.Assignment, _ error) {
	for _, assignment := range assignments {
		var t study.Transcript
		err := r.dir.read(study.RunFile(assignment.Run), &t)
		if errors.Is(err, fs.ErrNotExist) {
			pending = append(pending, assignment)
			continue
		}
		if err != nil {
			return nil, err
		}
		r.budget.adjust(t.ModelCalls, t.Tokens)
	}
	return pending, nil
}

// hasManualArm reports whether any arm needs a person to connect an agent to each run.
func (r *runner) hasManualArm() bool {
	for _, arm := range r.frozen.Arms {
		if arm.Participant.Kind == study.KindOutside && len(arm.Participant.Command) == 0 {
			return true
		}
	}
	return false
}

func (r *runner) invite(invitation Invitation) {
	r.reportMu.Lock()
	defer r.reportMu.Unlock()
	r.reporter.Invite(invitation)
}
