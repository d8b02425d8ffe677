// Package program rotates anything that the operator has a program for. Each
// action runs it once, with a JSON object on standard input and another on
// standard output. It answers simple questions; the proof is still ours.
package program

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/target"
	"github.com/dungeonq/dungeonq/internal/target/rotation"
)

// A Service is the operator's program.
type Service struct {
	rotation.Command
	Target string
}

type reply struct {
	OK       bool     `json:"ok"`
	Error    string   `json:"error"`
	Accepted *bool    `json:"accepted"`
	Sessions []string `json:"sessions"`
}

func (s Service) ask(ctx context.Context, action string, key secret.Value, sessions []string) (r reply, _ error) {
	output, err := s.Run(ctx, canon.JSON(struct {
		Version  string   `json:"schemaVersion"`
		Target   string   `json:"target"`
		Action   string   `json:"action"`
		Secret   string   `json:"secret,omitzero"`
		Sessions []string `json:"sessions,omitzero"`
	}{"dungeonq.exec/v1", s.Target, action, key.Reveal(), sessions}))
	if json.Unmarshal(output, &r) == nil && r.Error != "" {
		for _, hidden := range append(slices.Collect(maps.Values(s.Env)), key) {
			if len(hidden.Reveal()) >= 6 {
				r.Error = strings.ReplaceAll(r.Error, hidden.Reveal(), "[secret]")
			}
		}
		err = errors.New(canon.Clip(r.Error, 300))
	} else if err == nil && !r.OK {
		err = errors.New(`its output is not a JSON object with "ok": true`)
	}
	if err != nil {
		return reply{}, fmt.Errorf("the program's %s: %w", action, err)
	}
	return r, nil
}

func (s Service) do(ctx context.Context, action string, key secret.Value, sessions []string) error {
	_, err := s.ask(ctx, action, key, sessions)
	return err
}

// Inspect implements [rotation.Service].
func (s Service) Inspect(ctx context.Context, _ string) []target.Precondition {
	return []target.Precondition{target.Holds("the program is ready", s.do(ctx, "check", secret.Value{}, nil))}
}

// Routes implements [rotation.Service].
func (s Service) Routes() []string { return []string{s.Target} }

// SignIn implements [rotation.Service]. Only an explicit false is a denial.
func (s Service) SignIn(ctx context.Context, _ int, c rotation.Credential) error {
	switch r, err := s.ask(ctx, "login", c.Secret, nil); {
	case err != nil:
		return err
	case r.Accepted == nil:
		return errors.New("the program's login did not say whether the secret was accepted")
	case !*r.Accepted:
		return rotation.ErrDenied
	}
	return nil
}

// Refuses implements [rotation.Service]. A program has one way to sign in.
func (s Service) Refuses(ctx context.Context, route int, c rotation.Credential) (string, error) {
	switch err := s.SignIn(ctx, route, c); {
	case err == nil:
		return "", rotation.ErrAccepted
	case !errors.Is(err, rotation.ErrDenied):
		return "", err
	}
	return "", nil
}

// Probe implements [rotation.Service].
func (s Service) Probe(ctx context.Context, c rotation.Credential) error {
	return s.do(ctx, "probe", c.Secret, nil)
}

// Set implements [rotation.Service].
func (s Service) Set(ctx context.Context, c rotation.Credential) error {
	return s.do(ctx, "set", c.Secret, nil)
}

// Sessions implements [rotation.Service]. Silence is not an empty list.
func (s Service) Sessions(ctx context.Context, _ string) ([]string, error) {
	r, err := s.ask(ctx, "sessions", secret.Value{}, nil)
	if err == nil &&
		(r.Sessions == nil || slices.ContainsFunc(r.Sessions, func(id string) bool { return id == "" || strings.Contains(id, "\n") })) {
		return nil, errors.New("the program's sessions gave no list of ids")
	}
	return r.Sessions, err
}

// End implements [rotation.Service].
func (s Service) End(ctx context.Context, _ string, sessions []string) error {
	if len(sessions) == 0 {
		return nil
	}
	return s.do(ctx, "end", secret.Value{}, sessions)
}
