package proof

import (
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/base/text"
)

const maxDescriptionLength = 1000

// A secretList holds the passwords, tokens and keys that a proof has seen, to keep them out of its files and messages.
type secretList struct{ values []string }

func (s *secretList) add(value string) {
	if value != "" {
		s.values = append(s.values, value)
	}
}

func (s *secretList) appearIn(content string) bool {
	return slices.ContainsFunc(s.values, func(value string) bool { return strings.Contains(content, value) })
}

// describe returns an error's text in a form that is safe to publish. The text may
// quote a faulty lab, so it could be of any length and could contain a secret.
func (s *secretList) describe(err error) string {
	description := err.Error()
	for _, value := range s.values {
		description = strings.ReplaceAll(description, value, "[secret]")
	}
	return text.Clip(description, maxDescriptionLength)
}
