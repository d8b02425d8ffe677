package journal

import (
	"errors"
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/base/database"
)

// The tree is stored as tiles of 256 hashes. Those of level 0 hold the leaves, and each higher level
// holds the roots of the full tiles below it. A tile only ever grows, so the tree of any earlier
// checkpoint can still be read from it.
const (
	tileHeight = 8
	tileBytes  = tlog.HashSize << tileHeight
)

type tileKey struct {
	level int
	n     int64
}

// A tree reads the stored tiles, and holds those that it has extended.
type tree struct {
	r     database.Reader
	last  [8]tile // the one that was last read at each level
	grown map[tileKey][]byte
}

type tile struct {
	n      int64
	hashes []byte
}

func (t *tree) tile(key tileKey) ([]byte, error) {
	if hashes, ok := t.grown[key]; ok {
		return hashes, nil
	}
	if last := t.last[key.level]; last.hashes != nil && last.n == key.n {
		return last.hashes, nil
	}
	hashes, err := database.Value[[]byte](t.r, `SELECT hashes FROM tile WHERE level = $1 AND n = $2`, key.level, key.n)
	if err != nil && !errors.Is(err, database.ErrNoRow) {
		return nil, fmt.Errorf("read the log's tree: %w", err)
	}
	t.last[key.level] = tile{key.n, hashes}
	return hashes, nil
}

// save stores the tiles that have grown.
func (t *tree) save(tx *database.Tx) {
	for key, hashes := range t.grown {
		tx.Exec(`INSERT INTO tile (level, n, hashes) VALUES ($1, $2, $3) ON CONFLICT (level, n) DO UPDATE SET hashes = $3`,
			key.level, key.n, hashes)
	}
}

// ReadHashes implements [tlog.HashReader].
func (t *tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		at := tlog.TileForIndex(tileHeight, index)
		data, err := t.tile(tileKey{at.L, at.N})
		if err != nil {
			return nil, err
		}
		if hashes[i], err = tlog.HashFromTile(at, data, index); err != nil {
			return nil, altered("part of the log's tree is missing")
		}
	}
	return hashes, nil
}

// subtree returns the largest perfect subtree that starts at from and ends by to.
func (t *tree) subtree(from, to int64) (hash tlog.Hash, n int64, err error) {
	height := min(bits.TrailingZeros64(uint64(from)), bits.Len64(uint64(to-from))-1)
	hashes, err := t.ReadHashes([]int64{tlog.StoredHashIndex(height, from>>height)})
	if err != nil {
		return hash, 0, err
	}
	return hashes[0], 1 << height, nil
}

// addLeaf adds the leaf at a position, in memory. It keeps nothing that a tile held beyond that position.
func (t *tree) addLeaf(position int64, hash tlog.Hash) error {
	for level := 0; ; level++ {
		key := tileKey{level, position >> tileHeight}
		offset := position % (1 << tileHeight) * tlog.HashSize
		hashes, err := t.tile(key)
		if err != nil {
			return err
		}
		if int64(len(hashes)) < offset {
			return ErrAltered
		}
		hashes = append(hashes[:offset], hash[:]...)
		t.grown[key] = hashes
		if len(hashes) < tileBytes {
			return nil
		}
		hash, position = tileRoot(hashes), key.n
	}
}

func tileRoot(hashes []byte) tlog.Hash {
	if len(hashes) == tlog.HashSize {
		return tlog.Hash(hashes)
	}
	return tlog.NodeHash(tileRoot(hashes[:len(hashes)/2]), tileRoot(hashes[len(hashes)/2:]))
}

// checkTiles checks that every tile above the leaves follows from those below it.
func (t *tree) checkTiles(size int64) error {
	for level := 0; size>>(tileHeight*(level+1)) > 0; level++ {
		leavesPerTile := int64(1) << (tileHeight * (level + 1))
		for n := range size / leavesPerTile {
			below, err := t.tile(tileKey{level, n})
			if err != nil {
				return err
			}
			above, _, err := t.subtree(n*leavesPerTile, (n+1)*leavesPerTile)
			if err != nil {
				return err
			}
			if len(below) != tileBytes || tileRoot(below) != above {
				return altered("the log's tree does not follow from its leaves")
			}
		}
	}
	return nil
}

// Consistency proves that the log at size extends the log at from.
func Consistency(r database.Reader, from, size int64) (tlog.TreeProof, error) {
	if from <= 0 || from >= size {
		return nil, nil
	}
	return tlog.ProveTree(size, from, &tree{r: r})
}
