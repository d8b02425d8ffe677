package world

import (
	"fmt"
	"sync"
)

// Storage holds one world's pack and snapshots.
type Storage interface {
	Definition(digest string) ([]byte, error)
	Snapshot(revision int) ([]byte, error)
}

// storedPacks holds each compiled *Map by its digest. Many worlds share a pack, and a digest's pack never changes.
var storedPacks sync.Map

// Load returns a stored world at a revision. It restores that revision's snapshot, and replays nothing.
// Its errors are no refusals, since stored data that is not valid is no fault of the caller's.
func Load(stored Storage, worldID, epoch, packDigest string, revision int) (*State, error) {
	m, err := loadPack(stored, packDigest)
	if err != nil {
		return nil, err
	}
	var state *State
	if revision == 0 {
		state, err = New(m, worldID, epoch)
	} else {
		var snapshot []byte
		if snapshot, err = stored.Snapshot(revision); err != nil {
			return nil, fmt.Errorf("read revision %d of world %s: %w", revision, worldID, err)
		}
		state, err = Restore(m, snapshot)
	}
	if err != nil {
		return nil, fmt.Errorf("revision %d of world %s was altered: %s", revision, worldID, err.Error())
	}
	return state, nil
}

func loadPack(stored Storage, digest string) (*Map, error) {
	if m, ok := storedPacks.Load(digest); ok {
		return m.(*Map), nil
	}
	pack, err := stored.Definition(digest)
	if err != nil {
		return nil, fmt.Errorf("read the pack %s: %w", digest, err)
	}
	compiled, err := ParsePack(pack)
	if err != nil || compiled.Digest() != digest {
		return nil, fmt.Errorf("the stored pack %s was altered", digest)
	}
	m, _ := storedPacks.LoadOrStore(digest, compiled)
	return m.(*Map), nil
}
