package asset

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/disk"
)

// containments maps the id of each contained asset to the digest of the manifest
// that contained it. An asset that is not in the map is active.
type containments map[string]string

// A stateFile stores containments as JSON. It is replaced atomically, so a plain read needs no lock.
type stateFile struct {
	mu   sync.Mutex // held from a read until the write that depends on it
	path string
}

// read returns an empty map if the file does not exist yet.
func (f *stateFile) read() (containments, error) {
	state := containments{}
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the assets' state: %w", err)
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, fmt.Errorf("decode the assets' state: %w", err)
	}
	return state, nil
}

func (f *stateFile) write(state containments) error {
	if err := disk.Write(f.path, canon.JSON(state)); err != nil {
		return fmt.Errorf("save the assets' state: %w", err)
	}
	return nil
}
