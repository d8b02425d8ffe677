// Package proof starts a fresh private lab, checks it from outside as its
// clients would, and writes down what it saw.
package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/record"
)

// ErrFailed comes with a proof that was written, and says that it did not pass.
var ErrFailed = record.Refuse(record.Failed, "PROOF_FAILED", "A check failed.")

var (
	errInterrupted = record.Refuse(record.Failed, "INTERRUPTED", "The proof was stopped, and nothing was written.")
)

// checkLimit bounds one check, so that a lab that hangs fails it.
const checkLimit = time.Minute

// Options say what to prove, and where to write it.
type Options struct {
	Out string // a directory that does not exist yet
	// Command returns the program under proof, with these arguments.
	Command func(args ...string) *exec.Cmd
	// Transport, if set, wraps each transport that the proof sees the lab through.
	Transport func(http.RoundTripper) http.RoundTripper
	// Checked is told of each check as it ends.
	Checked func(evidence.Check)

	input []byte // for the lab's standard input
}

// A step is one check. Its error says what was seen in place of what was expected.
type step func(context.Context) error

// A run is one proof under way.
type run struct {
	Options
	evidence.Run
	started time.Time
	scratch string // private, and removed at the end
	lab     *child
	secrets []string
}

// perform gives script a new directory and a lab of this mode. It leaves no
// process or temporary file behind, nor a directory with nothing in it.
func perform(ctx context.Context, o Options, mode []string, script func(*run) error) (err error) {
	if err := evidence.NewDirectory(o.Out); err != nil {
		return err
	}
	defer os.Remove(o.Out) // fails, as it should, once a proof is in it
	r := &run{Options: o, started: time.Now()}
	if r.scratch, err = os.MkdirTemp("", "dungeonq-proof-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.scratch)) }()
	program, err := os.ReadFile(o.Command().Path)
	if err != nil {
		return err
	}
	r.Run = evidence.Run{
		Profile: record.Synthetic, CreatedAt: r.started.UTC().Format("2006-01-02T15:04:05.000Z"),
		ApprovalMode: evidence.ScriptedOwner, ParticipantMode: evidence.ScriptedActor,
		SourceDigests: map[string]string{"dungeonq": canon.Sum(program)},
	}
	r.lab = &child{run: r, mode: mode}
	defer r.lab.kill()
	if err = r.lab.start(ctx); err == nil {
		err = script(r)
	}
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// check runs the steps in order. Each stands on those before it, so the first
// failure ends them. Its error is only ever an interruption.
func (r *run) check(ctx context.Context, ids []string, steps []step) error {
	for i, id := range ids {
		if r.Failure != "" {
			r.Checks = append(r.Checks, evidence.Check{ID: id, Seen: "not run: an earlier check failed"})
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, checkLimit)
		err := steps[i](bounded)
		cancel()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c := evidence.Check{ID: id, Passed: err == nil}
		if c.Passed {
			// From the monotonic clock, so that the timeline never runs backwards.
			r.Timeline = append(r.Timeline, evidence.Moment{Event: id, At: r.started.Add(time.Since(r.started)).UnixMilli()})
		} else {
			c.Seen = r.public(err)
			r.fail(fmt.Sprintf("Check %d, %s, failed", i+1, id), err)
		}
		r.Checks = append(r.Checks, c)
		r.Checked(c)
	}
	return nil
}

// fail records why the proof does not pass, unless err is nil or it has a reason already.
func (r *run) fail(what string, err error) {
	if err != nil {
		r.Failure = cmp.Or(r.Failure, what+": "+r.public(err))
	}
}

// write saves one file of the proof, indented for people.
func (r *run) write(name string, v any) error {
	text := canon.Indented(v)
	if r.hide(string(text)) != string(text) {
		return fmt.Errorf("%s would hold a secret, and was not written", name)
	}
	return disk.Write(filepath.Join(r.Out, name), text)
}

// attach writes a file that stands beside proof.json, and returns its canonical
// form and digest. A file that could not be had fails the proof.
func (r *run) attach(name string, v any, err error) (raw jsontext.Value, digest string) {
	if err == nil {
		err = r.write(name, v)
	}
	r.fail("Exporting "+name+" failed", err)
	if err != nil {
		return nil, ""
	}
	raw = canon.Bytes(v)
	return raw, canon.Sum(raw)
}

// conclude settles the verdict and writes doc, which holds it in summary.
func (r *run) conclude(doc any, summary *evidence.Run) error {
	r.Passed = r.Failure == ""
	*summary = r.Run
	if err := r.write(evidence.ProofFile, doc); err != nil || r.Passed {
		return err
	}
	return ErrFailed.Saying("%s", r.Failure)
}
