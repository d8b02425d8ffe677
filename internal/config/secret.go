package config

import (
	"net/url"
	"os"
	"strings"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/text"
)

// A Secret is a setting that is written as env:NAME, as file:PATH, or as the secret itself. [Block.Secret] reads it.
type Secret struct{ written secret.Value }

// UnmarshalText keeps what was written opaque.
func (s *Secret) UnmarshalText(text []byte) error { return s.written.UnmarshalText(text) }

// MarshalText never reveals the secret.
func (s Secret) MarshalText() ([]byte, error) { return s.written.MarshalText() }

// IsZero reports whether the key was left out.
func (s Secret) IsZero() bool { return s.written.IsZero() }

// HashAsWritten returns a hash of the text in the configuration, and not of any variable or file that the text refers to.
func (s Secret) HashAsWritten() string { return s.written.Hash() }

// Secret reads the secret that a key gives, and refuses one that is missing or empty.
// It may be called again at any time, to see a file that has been replaced.
func (b Block) Secret(key string, s Secret) (secret.Value, error) {
	value := s.written.Reveal()
	if name, ok := strings.CutPrefix(value, "env:"); ok {
		value = strings.TrimSpace(os.Getenv(strings.TrimSpace(name)))
		if value == "" {
			return secret.Value{}, b.Errorf(key, "names the environment variable %s, which is not set", name)
		}
	} else if path, ok := strings.CutPrefix(value, "file:"); ok {
		line, err := readLine(b.Path(strings.TrimSpace(path)))
		if err != nil {
			return secret.Value{}, b.Errorf(key, "names a file that cannot be used: %v", err)
		}
		value = strings.TrimSpace(line)
	}
	if value == "" {
		return secret.Value{}, b.Errorf(key, "is missing or empty")
	}
	return secret.New(value), nil
}

func readLine(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return text.SingleLine(content)
}

// URL reads a secret that must be an http or https URL.
func (b Block) URL(key string, s Secret) (*url.URL, error) {
	value, err := b.Secret(key, s)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(strings.TrimSpace(value.Reveal()))
	if err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return nil, b.Errorf(key, "must be an http or https URL")
	}
	return u, nil
}
