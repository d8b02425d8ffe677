package synthetic

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/disk"
	"github.com/dungeonq/dungeonq/internal/base/keyring"
	"github.com/dungeonq/dungeonq/internal/base/secret"
)

const stateVersion = "dungeonq.origin-state/v1"

// state is all that the origin knows. It grows by one entry for each permit that is used or closed.
type state struct {
	SchemaVersion string    `json:"schemaVersion"`
	Key           apiKey    `json:"key"`
	Receipts      []receipt `json:"receipts"`
	Closed        []string  `json:"closed"` // the digests of manifests for which a lookup was answered NEVER
}

func (s state) generation() int64 { return int64(len(s.Receipts)) }

func (s state) receipt(digest string) *receipt {
	if i := slices.IndexFunc(s.Receipts, func(r receipt) bool { return r.ManifestDigest == digest }); i >= 0 {
		return &s.Receipts[i]
	}
	return nil
}

func statePath(dir string) string { return filepath.Join(dir, "origin.json") }

func writeState(dir string, s state) error { return disk.Write(statePath(dir), canon.JSON(s)) }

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

// createIfNew makes the files of a new origin. The consumers' key is written last, and marks the
// directory as complete. So if the state file is lost later, that is an error, and the origin does
// not silently start again at generation 0.
func createIfNew(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(identitiesPath(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := os.Stat(statePath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		err = writeState(dir, state{SchemaVersion: stateVersion, Key: apiKey{secret.Token()}})
	}
	if err != nil {
		return err
	}
	return keyring.Create(identitiesPath(dir))
}
