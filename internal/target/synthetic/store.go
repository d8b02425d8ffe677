package synthetic

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/keys"
	"github.com/dungeonq/dungeonq/internal/secret"
)

const stateVersion = "dungeonq.origin-state/v1"

// state is all that A knows. It grows by one entry for each settled permit.
type state struct {
	SchemaVersion string    `json:"schemaVersion"`
	Key           apiKey    `json:"key"`
	Receipts      []receipt `json:"receipts"`
	Closed        []string  `json:"closed"` // manifest digests of which A has said never
}

func (s state) generation() int64 { return int64(len(s.Receipts)) }

func (s state) receipt(digest string) *receipt {
	if i := slices.IndexFunc(s.Receipts, func(r receipt) bool { return r.ManifestDigest == digest }); i >= 0 {
		return &s.Receipts[i]
	}
	return nil
}

func statePath(dir string) string { return filepath.Join(dir, "origin.json") }

func (s state) save(dir string) error { return disk.Write(statePath(dir), canon.JSON(s)) }

func loadState(dir string) (state, error) {
	var s state
	file, err := os.ReadFile(statePath(dir))
	if err != nil {
		return s, fmt.Errorf("%w; restore it, or start in a new data directory", err)
	}
	// The decoder's error is left out: it may quote the key.
	if canon.Decode(file, &s) != nil || s.SchemaVersion != stateVersion || s.Key.IsZero() {
		return s, fmt.Errorf("%s is damaged; restore it, or start in a new data directory", statePath(dir))
	}
	return s, nil
}

// prepare makes the files of a new origin. The consumers' key comes last and
// marks the work done, so a store lost later is never mistaken for a new one.
func prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(identitiesPath(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := os.Stat(statePath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		err = state{SchemaVersion: stateVersion, Key: apiKey{secret.Token()}}.save(dir)
	}
	if err != nil {
		return err
	}
	return keys.Create(identitiesPath(dir))
}
