package record

import (
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Checkpoint is a signed statement of a log's first entries: a C2SP signed
// note over their RFC 6962 tree.
type Checkpoint struct {
	Origin string // names the log, and the key in the note
	Size   int64
	Root   tlog.Hash
	Note   string
}

// ErrCheckpoint means that a note is not a checkpoint that the given key signed.
var ErrCheckpoint = errors.New("the checkpoint was altered, or another key signed it")

func verifier(origin string, key ed25519.PublicKey) (note.Verifier, error) {
	encoded, err := note.NewEd25519VerifierKey(origin, key)
	if err != nil {
		return nil, err
	}
	return note.NewVerifier(encoded)
}

type noteSigner struct {
	note.Verifier
	key crypto.Signer
}

func (s noteSigner) Sign(message []byte) ([]byte, error) {
	return s.key.Sign(nil, message, crypto.Hash(0))
}

// SignCheckpoint states that the log named origin has this root at this size.
func SignCheckpoint(key crypto.Signer, origin string, size int64, root tlog.Hash) (Checkpoint, error) {
	v, err := verifier(origin, key.Public().(ed25519.PublicKey))
	if err != nil {
		return Checkpoint{}, err
	}
	signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", origin, size, root)}, noteSigner{v, key})
	if err != nil {
		return Checkpoint{}, fmt.Errorf("sign a checkpoint: %w", err)
	}
	return Checkpoint{Origin: origin, Size: size, Root: root, Note: string(signed)}, nil
}

// OpenCheckpoint returns what a note says, if key signed it.
func OpenCheckpoint(signed string, key ed25519.PublicKey) (Checkpoint, error) {
	c := Checkpoint{Note: signed}
	c.Origin, _, _ = strings.Cut(signed, "\n")
	v, err := verifier(c.Origin, key)
	if err != nil {
		return Checkpoint{}, ErrCheckpoint
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(v))
	if err != nil || strings.Count(opened.Text, "\n") != 3 {
		return Checkpoint{}, ErrCheckpoint
	}
	lines := strings.Split(opened.Text, "\n")
	c.Size, err = strconv.ParseInt(lines[1], 10, 64)
	if err != nil || c.Size < 0 {
		return Checkpoint{}, ErrCheckpoint
	}
	c.Root, err = tlog.ParseHash(lines[2])
	if err != nil {
		return Checkpoint{}, ErrCheckpoint
	}
	return c, nil
}

// Of reports whether the checkpoint is of an installation's log.
func (c Checkpoint) Of(installation string) bool {
	return strings.HasPrefix(c.Origin, "dungeonq/"+installation+"/")
}

// Leaf returns the hash of a log entry: of its stream, scope and body, separated by spaces.
func Leaf[T ~string | ~[]byte](stream, scope string, body T) tlog.Hash {
	var buffer [1024]byte
	text := append(buffer[:0], 0) // In RFC 6962, a zero byte marks a leaf.
	text = append(text, stream...)
	text = append(text, ' ')
	text = append(text, scope...)
	text = append(text, ' ')
	return sha256.Sum256(append(text, body...))
}

// A Fold computes a tree's root from left to right, in memory that grows with the tree's height.
type Fold struct {
	Size  int64
	peaks []tlog.Hash // the roots of the perfect subtrees so far, largest first
}

// Add appends a perfect subtree of n leaves. It reports false, and adds
// nothing, unless n is a power of two and a subtree of that size can begin at this position.
func (f *Fold) Add(hash tlog.Hash, n int64) bool {
	if n <= 0 || n&(n-1) != 0 || f.Size%n != 0 || n > math.MaxInt64-f.Size {
		return false
	}
	// Two neighbouring subtrees of one size merge into one, like the carry when a binary number is incremented.
	for carry := f.Size / n; carry&1 == 1; carry >>= 1 {
		last := len(f.peaks) - 1
		hash = tlog.NodeHash(f.peaks[last], hash)
		f.peaks = f.peaks[:last]
	}
	f.peaks = append(f.peaks, hash)
	f.Size += n
	return true
}

// Matches reports whether what was added is exactly the tree of c.
func (f *Fold) Matches(c Checkpoint) bool {
	root := tlog.Hash(sha256.Sum256(nil))
	for i, peak := range slices.Backward(f.peaks) {
		if i < len(f.peaks)-1 {
			peak = tlog.NodeHash(peak, root)
		}
		root = peak
	}
	return f.Size == c.Size && root == c.Root
}
