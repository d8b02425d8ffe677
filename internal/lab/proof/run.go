// Package proof demonstrates that a lab behaves as DungeonQ claims. A proof starts
// a fresh lab as a child process, checks it from outside as its clients would, and
// writes what it saw to a directory that `dungeonq verify` can check offline.
//
// A proof is a fixed list of checks. Each check is a function that takes some steps
// and returns an error that describes the first thing that was not as expected.
// The checks' ids and the formats of the files belong to package evidence.
package proof

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/dungeonq/dungeonq/internal/audit/export"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/check"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
)

// ErrFailed means that the proof ran and was written, but did not pass.
var ErrFailed = refusal.New(refusal.Failed, "PROOF_FAILED", "A check failed.")

var errInterrupted = refusal.New(refusal.Failed, "INTERRUPTED", "The proof was stopped, and nothing was written.")

// checkTimeout limits each check, so that a lab that hangs fails the proof.
const checkTimeout = time.Minute

// Options say which program to prove, and where to write the result. All but Transport are required.
type Options struct {
	// Out names a directory that does not exist yet.
	Out string
	// Command returns a command that runs the program under test with these arguments.
	Command func(args ...string) *exec.Cmd
	// Checked is called as each check ends.
	Checked func(check.Result)
	// Transport, if set, wraps the transport of every HTTP client that talks to the
	// lab. Tests use it to falsify the lab's replies, to show that each check can fail.
	Transport func(http.RoundTripper) http.RoundTripper
}

// A checkFunc carries out one check. Its error says what was seen, and how that differs from what was expected.
type checkFunc func(context.Context) error

// A run holds the state that every kind of proof has.
type run struct {
	opts    Options
	started time.Time
	tempDir string // private to this run, and removed when it ends
	lab     *labProcess
	secrets *secretList

	checks   []evidence.Check
	timeline []evidence.Moment
	failure  string // the first reason why the proof does not pass, if there is one
}

// withLab creates the output directory, starts a lab with the given arguments and
// standard input, and calls prove. However it ends, it leaves behind no process,
// no temporary file and no empty output directory.
func withLab(ctx context.Context, opts Options, labArgs []string, labInput []byte, prove func(*run) error) (err error) {
	if err := export.NewDirectory(opts.Out); err != nil {
		return err
	}
	defer os.Remove(opts.Out) // This succeeds only if nothing was written there.

	tempDir, err := os.MkdirTemp("", "dungeonq-proof-")
	if err != nil {
		return fmt.Errorf("create a directory for the lab: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(tempDir)) }()

	secrets := &secretList{}
	lab := &labProcess{opts: opts, args: labArgs, input: labInput, dataDir: filepath.Join(tempDir, "lab"), secrets: secrets}
	defer lab.kill()
	r := &run{opts: opts, started: time.Now(), tempDir: tempDir, lab: lab, secrets: secrets}

	err = lab.start(ctx)
	if err == nil {
		err = prove(r)
	}
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// runChecks runs the checks in order, and records the outcome of checks[i] under
// ids[i]. Each check builds on those before it, so none is run after a failure.
//
// A failed check is recorded and is not an error. The only error is that ctx has ended.
func (r *run) runChecks(ctx context.Context, ids []string, checks []checkFunc) error {
	for i, id := range ids {
		if r.failure != "" {
			r.checks = append(r.checks, evidence.Check{ID: id, Seen: "not run: an earlier check failed"})
			continue
		}
		checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
		err := checks[i](checkCtx)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}

		result := check.Result{Name: id, OK: err == nil}
		if err != nil {
			result.Detail = r.secrets.describe(err)
			r.fail(fmt.Sprintf("Check %d, %s, failed", i+1, id), err)
		} else {
			r.timeline = append(r.timeline, evidence.Moment{Event: id, At: r.now().UnixMilli()})
		}
		r.checks = append(r.checks, evidence.Check{ID: id, Passed: result.OK, Seen: result.Detail})
		r.opts.Checked(result)
	}
	return nil
}

// now returns the time by the monotonic clock, so that the timeline stays in order even if the system clock is set back.
func (r *run) now() time.Time { return r.started.Add(time.Since(r.started)) }

// fail records why the proof does not pass. Only the first reason is kept.
func (r *run) fail(what string, err error) {
	if r.failure == "" {
		r.failure = what + ": " + r.secrets.describe(err)
	}
}

// verdict returns nil if the proof has passed, and otherwise [ErrFailed] with the reason.
func (r *run) verdict() error {
	if r.failure != "" {
		return ErrFailed.Withf("%s", r.failure)
	}
	return nil
}

// writeJSON saves v, indented, as one of the proof's files.
func (r *run) writeJSON(name string, v any) error { return r.writeFile(name, canon.Indented(v)) }

// writeFile saves one of the proof's files. Proofs are made to be shared, so it refuses to write a secret.
func (r *run) writeFile(name string, data []byte) error {
	if r.secrets.appearIn(string(data)) {
		return fmt.Errorf("%s was not written, because it would contain a secret", name)
	}
	if err := disk.Write(filepath.Join(r.opts.Out, name), data); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}
