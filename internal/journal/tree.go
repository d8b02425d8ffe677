package journal

import (
	"cmp"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/dungeonq/dungeonq/internal/store"
)

// The tree is stored as tiles of 256 hashes: the leaves, then the root of each
// full tile below. A tile only ever grows, so any checkpoint can read any later one.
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
	r     store.Reader
	last  [8]tile // read at each level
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
	hashes, err := store.Value[[]byte](t.r, `SELECT hashes FROM tile WHERE level = $1 AND n = $2`, key.level, key.n)
	t.last[key.level] = tile{key.n, hashes}
	return hashes, store.Or(err, nil)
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
			return nil, ErrAltered.Saying("part of the log's tree is missing%s", remedy)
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

// extend adds the leaf at position. It keeps nothing that a tile held beyond that.
func (t *tree) extend(position int64, hash tlog.Hash) error {
	for level := 0; ; level++ {
		key := tileKey{level, position >> tileHeight}
		offset := position % (1 << tileHeight) * tlog.HashSize
		hashes, err := t.tile(key)
		if err != nil || int64(len(hashes)) < offset {
			return cmp.Or(err, error(ErrAltered))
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

// Consistency proves that the log at size extends the log at from.
func Consistency(r store.Reader, from, size int64) (tlog.TreeProof, error) {
	if from <= 0 || from >= size {
		return nil, nil
	}
	return tlog.ProveTree(size, from, &tree{r: r})
}
