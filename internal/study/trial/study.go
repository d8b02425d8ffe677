// Package trial runs a study: a fresh lab for each run, a participant, and the harness's questions.
package trial

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/study"
	"github.com/dungeonq/dungeonq/internal/theme"
	"github.com/dungeonq/dungeonq/internal/world"
)

var (
	errProtocol = record.Refuse(record.Invalid, "PROTOCOL_INVALID", "The protocol cannot be run.")
	errOut      = record.Refuse(record.Invalid, "OUTPUT_EXISTS",
		"--out holds something else, or a study of another protocol; name a new directory.")
	errStopped = record.Refuse(record.Failed, "STUDY_STOPPED", "The study was stopped. Run the same command to resume it.")
)

// A Study is one directory's runs.
type Study struct {
	Out      string
	Parallel int
	// Ended and Invite are called one at a time.
	Ended  func(t *study.Transcript, done, total int)
	Invite func(Invitation)

	frozen        study.Frozen
	dir           string // the protocol's
	mu            sync.Mutex
	calls, tokens int                 // spent on models, in all sittings
	capForms      map[modelID]capForm // the first that each model has not rejected
}

// Run freezes the protocol at path, or resumes it, and returns its results.
func (s *Study) Run(ctx context.Context, path string) (study.Results, error) {
	p, err := s.load(path)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return study.Results{}, err
	}
	lock, err := s.freeze(p)
	if err != nil {
		return study.Results{}, err
	}
	defer lock.Close()
	if err := s.runRest(ctx); err != nil {
		return study.Results{}, err
	}
	results, err := study.Score(&s.frozen, func(name string, t *study.Transcript) error { return s.read(name, t) })
	if err != nil {
		return results, err
	}
	return results, s.write(study.ResultsFile, results)
}

func (s *Study) write(name string, v any) error {
	return disk.Write(filepath.Join(s.Out, name), canon.Indented(v))
}

func (s *Study) read(name string, v any) error {
	file, err := os.ReadFile(filepath.Join(s.Out, name))
	return cmp.Or(err, json.Unmarshal(file, v))
}

// load takes in every file that the protocol names, so that its digest covers them.
func (s *Study) load(path string) (*study.Protocol, error) {
	file, err := os.ReadFile(path)
	s.dir = filepath.Dir(path)
	if err != nil {
		return nil, errProtocol.Saying("%v; name a protocol file.", err)
	}
	p, err := study.Parse(path, file)
	for i := 0; err == nil && i < len(p.Arms); i++ {
		a := &p.Arms[i]
		if env := a.Participant.KeyEnv; env != "" && os.Getenv(env) == "" {
			return nil, errProtocol.Saying("arm %s: set the environment variable %s.", a.Name, env)
		}
		if at := slices.IndexFunc(theme.BuiltIn(), func(t *theme.Theme) bool { return t.Name == a.Theme }); at >= 0 {
			a.Source = string(theme.BuiltIn()[at].Source())
		} else if name := cmp.Or(a.Theme, a.Pack); name != "" {
			if !filepath.IsAbs(name) {
				name = filepath.Join(s.dir, name)
			}
			file, errRead := os.ReadFile(name)
			text, errText := canon.Text(file)
			a.Source = string(text)
			if cmp.Or(errRead, errText) != nil {
				return nil, errProtocol.Saying("arm %s: %v.", a.Name, cmp.Or(errRead, errText))
			}
		}
		_, _, err = setting(*a, p.Seeds[0])
	}
	return p, err
}

func setting(a study.Arm, seed int) (theme.Presentation, *world.Map, error) {
	if a.Pack != "" {
		m, err := world.ParsePack([]byte(a.Source))
		return theme.Disclosed{}, m, err
	} else if a.Presentation == "disclosed" {
		m, err := world.Campaign(seed, lab.DefaultCampaign.Depth, nil)
		return theme.Disclosed{}, m, err
	}
	m, err := world.Campaign(seed, lab.DefaultCampaign.Depth, theme.Hypotheses)
	if a.Theme == "" || err != nil {
		return theme.Orders(), m, err
	}
	t, err := theme.Parse(a.Theme, []byte(a.Source))
	if err != nil {
		return nil, nil, err
	}
	return theme.Planted(t, "study"), m, nil
}

func (s *Study) freeze(p *study.Protocol) (*os.File, error) {
	if entries, _ := os.ReadDir(s.Out); len(entries) > 0 &&
		(s.read(study.ProtocolFile, &s.frozen) != nil || canon.Digest(s.frozen.Protocol) != canon.Digest(p)) {
		return nil, errOut
	}
	if err := os.MkdirAll(s.Out, 0o700); err != nil {
		return nil, errOut.Saying("%v; name a new directory.", err)
	}
	lock, err := disk.Lock(s.Out)
	if err != nil {
		return nil, errOut.Saying("a study is running in %s; wait for it.", s.Out)
	}
	if s.frozen.SchemaVersion == "" {
		draw := rand.Uint32() //nolint:gosec // it is published
		s.frozen = study.Frozen{SchemaVersion: study.Version, Protocol: *p, Draw: draw, FrozenAt: time.Now().UnixMilli()}
		err = s.write(study.ProtocolFile, s.frozen)
	}
	return lock, cmp.Or(err, os.MkdirAll(filepath.Join(s.Out, "runs"), 0o700))
}

const grace = 2 * time.Second

// workers is one if somebody joins by hand, since every run's clock starts at its invitation.
func (s *Study) workers() int {
	if slices.ContainsFunc(s.frozen.Arms, func(a study.Arm) bool {
		return a.Participant.Kind == "outside" && len(a.Participant.Command) == 0
	}) {
		return 1
	}
	return s.Parallel
}

// runRest never repeats a run in which anything happened, so stopping cannot be used to discard one.
func (s *Study) runRest(ctx context.Context) (failure error) {
	s.capForms = map[modelID]capForm{}
	all := s.frozen.Assignments()
	waiting := make(chan study.Assignment, len(all))
	for _, a := range all {
		var t study.Transcript
		if err := s.read(study.RunFile(a.Run), &t); errors.Is(err, fs.ErrNotExist) {
			waiting <- a
		} else if err != nil {
			return err
		}
		s.calls, s.tokens = s.calls+t.ModelCalls, s.tokens+t.Tokens
	}
	close(waiting)
	done := len(all) - len(waiting)
	// A run that is cut short is lost, so those under way get a moment to finish.
	running, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cut) })()
	var workers sync.WaitGroup
	for range s.workers() {
		workers.Go(func() {
			for a := range waiting {
				if ctx.Err() != nil {
					return
				}
				t, err := s.run(running, a)
				s.mu.Lock()
				failure = cmp.Or(failure, err)
				if t != nil {
					done++
					s.Ended(t, done, len(all))
				}
				s.mu.Unlock()
			}
		})
	}
	workers.Wait()
	if ctx.Err() != nil {
		return errStopped
	}
	return failure
}
