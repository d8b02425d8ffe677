package decoy

import (
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/store"
	"github.com/dungeonq/dungeonq/internal/world"
)

// packs holds compiled packs by digest. Many decoys share each, and a digest's pack never changes.
var packs sync.Map

// Start returns the decoy's world before its first step.
func (d Decoy) Start(r store.Reader) (*world.State, error) {
	if d.Kind != MCP {
		return nil, record.Refuse(record.NotFound, "WORLD_NOT_FOUND", "A decoy of this kind has no world.")
	}
	m, ok := packs.Load(d.Pack)
	if !ok {
		pack, err := store.Value[[]byte](r, `SELECT body FROM pack WHERE digest = $1`, d.Pack)
		if err != nil {
			return nil, fmt.Errorf("read the pack of %s: %w", d.Name, err)
		}
		compiled, err := world.ParsePack(pack)
		if err != nil || compiled.Digest() != d.Pack {
			return nil, fmt.Errorf("the stored pack of %s was altered", d.Name)
		}
		m, _ = packs.LoadOrStore(d.Pack, compiled)
	}
	return world.New(m.(*world.Map), d.WorldID, d.Epoch)
}

// At returns the decoy's world at a revision, from that step's snapshot and without replay.
func (d Decoy) At(r store.Reader, revision int) (*world.State, error) {
	start, err := d.Start(r)
	if err != nil || revision == 0 {
		return start, err
	}
	snapshot, err := store.Value[[]byte](r, `SELECT snapshot FROM step WHERE decoy = $1 AND revision = $2`, d.ID, revision)
	if err != nil {
		return nil, fmt.Errorf("read step %d of %s: %w", revision, d.Name, err)
	}
	s, err := world.Restore(start.Map, snapshot)
	if err != nil {
		//nolint:errorlint // not a refusal that an Actor may see
		return nil, fmt.Errorf("step %d of %s was altered: %v", revision, d.Name, err)
	}
	return s, nil
}

// Bundle returns the decoy's whole world, up to the revision at which d was read.
func (d Decoy) Bundle(r store.Reader) (world.Bundle, error) {
	final, err := d.At(r, d.Revision)
	if err != nil {
		return world.Bundle{}, err
	}
	events, err := store.All(r, func(e *jsontext.Value) []any { return []any{(*[]byte)(e)} },
		`SELECT body FROM step JOIN entry ON entry.position = step.position WHERE decoy = $1 AND revision <= $2 ORDER BY revision`,
		d.ID, d.Revision)
	return world.NewBundle(final, events), err
}
