package program

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

const (
	protocolVersion = "dungeonq.exec/v1"
	maxErrorLength  = 300
	// minRedactedLength keeps a short value, such as a port, from being blanked out wherever it happens to occur.
	minRedactedLength = 6
)

// A request is what the program reads. It holds a secret in the clear, and so must never be logged.
type request struct {
	Version  string   `json:"schemaVersion"`
	Target   string   `json:"target"`
	Action   string   `json:"action"`
	Secret   string   `json:"secret,omitzero"`
	Sessions []string `json:"sessions,omitzero"`
}

// A reply is what the program prints.
type reply struct {
	OK       bool     `json:"ok"`
	Error    string   `json:"error"`
	Accepted any      `json:"accepted"` // Only true and false mean anything.
	Sessions []string `json:"sessions"`
}

// do takes an action whose reply says only whether it succeeded.
func (s Service) do(ctx context.Context, r request) error {
	_, err := s.ask(ctx, r)
	return err
}

// ask runs the program once, and fails unless it exits with 0 and says "ok": true.
func (s Service) ask(ctx context.Context, r request) (reply, error) {
	r.Version = protocolVersion
	r.Target = s.Target
	output, err := s.Command.Output(ctx, canon.JSON(r))
	// Whatever was decoded before a mistake is kept, so a program may print more after its reply.
	var answer reply
	isWellFormed := json.Unmarshal(output, &answer) == nil
	switch {
	case isWellFormed && answer.Error != "": // The program's own explanation is more useful than its exit status.
		err = errors.New(text.Clip(s.redact(answer.Error, r.Secret), maxErrorLength))
	case err == nil && !answer.OK:
		err = errors.New(`its output is not a JSON object with "ok": true`)
	}
	if err != nil {
		return reply{}, fmt.Errorf("the program's %s: %w", r.Action, err)
	}
	return answer, nil
}

// redact removes the secrets that the program was given from its error message, which is shown and journaled.
func (s Service) redact(message, requestSecret string) string {
	var secrets []string
	for _, value := range s.Command.Env {
		secrets = append(secrets, value.Reveal())
	}
	for _, value := range append(secrets, requestSecret) {
		if len(value) >= minRedactedLength {
			message = strings.ReplaceAll(message, value, "[secret]")
		}
	}
	return message
}
