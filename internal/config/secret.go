package config

import (
	"net/url"
	"os"
	"strings"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A Secret is written env:NAME, file:PATH, or as itself.
type Secret struct{ written secret.Value }

// UnmarshalText keeps what was written opaque.
func (s *Secret) UnmarshalText(text []byte) error { return s.written.UnmarshalText(text) }

// MarshalText never reveals.
func (s Secret) MarshalText() ([]byte, error) { return s.written.MarshalText() }

// IsZero reports whether the key was left out.
func (s Secret) IsZero() bool { return s.written.IsZero() }

// reveal reads the secret of the key at path, which must have one.
func (c *Config) reveal(path string, s Secret) (secret.Value, error) {
	value := s.written.Reveal()
	if name, ok := strings.CutPrefix(value, "env:"); ok {
		value = strings.TrimSpace(os.Getenv(strings.TrimSpace(name)))
		if value == "" {
			return secret.Value{}, c.doc.Fault(path, "names the environment variable %s, which is not set", name)
		}
	} else if name, ok := strings.CutPrefix(value, "file:"); ok {
		file, err := os.ReadFile(c.path(strings.TrimSpace(name)))
		if err == nil {
			value, err = canon.Line(file)
			value = strings.TrimSpace(value)
		}
		if err != nil {
			return secret.Value{}, c.doc.Fault(path, "names a file that cannot be used: %v", err)
		}
	}
	return secret.New(value), c.doc.Need(value != "", path, "is missing or empty")
}

func (c *Config) address(path string, s Secret) (*url.URL, error) {
	text, err := c.reveal(path, s)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(strings.TrimSpace(text.Reveal()))
	return u, c.doc.Need(err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http"), path, "must be an http or https URL")
}
