package rotation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/disk"
	"github.com/dungeonq/dungeonq/internal/secret"
)

// A File holds the secret and nothing else.
type File string

// Read implements [Store].
func (f File) Read(context.Context) (secret.Value, error) {
	content, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return secret.Value{}, fmt.Errorf("%s does not exist; put the application's current secret there", f)
	} else if err != nil {
		return secret.Value{}, err
	}
	line, err := canon.Line(content)
	return secret.New(line), err
}

// Writable implements [Store], by doing all of a write but its last step.
func (f File) Writable(context.Context) error {
	return f.stage(randomSecret(), func(temporary, path string) error {
		was, errOld := os.Stat(path)
		next, errNew := os.Stat(temporary)
		if err := cmp.Or(errOld, errNew); err != nil || was.Sys().(*syscall.Stat_t).Dev == next.Sys().(*syscall.Stat_t).Dev {
			return err
		}
		return errors.New("the file is itself a mount, so it cannot be replaced; mount its directory")
	})
}

// Replace implements [Store]. A reader sees the old secret or the new, never a part.
func (f File) Replace(ctx context.Context, current, next secret.Value) error {
	return f.stage(next, func(temporary, path string) error {
		// This is as late as it can be, since nothing locks the file against an editor.
		stored, err := f.Read(ctx)
		if err != nil {
			return err
		}
		if !stored.Equal(current) {
			return ErrStoreChanged
		}
		return disk.Rename(temporary, path)
	})
}

// Copies implements [Store]. Replace puts a new file in place, so another hard link keeps the old one.
func (f File) Copies(context.Context, secret.Value) ([]string, error) {
	info, err := os.Stat(string(f))
	if err != nil {
		return nil, err
	}
	if info.Sys().(*syscall.Stat_t).Nlink > 1 {
		return []string{fmt.Sprintf("another hard link to %s (`find -samefile` shows where)", f)}, nil
	}
	return nil, nil
}

// stage writes s to a temporary file with this one's owner, mode, access list and final newline, and
// has finish put it in place. A symbolic link to the file stays as it is.
func (f File) stage(s secret.Value, finish func(temporary, path string) error) error {
	path, err := filepath.EvalSymlinks(string(f))
	if err != nil {
		return err
	}
	info, errStat := os.Stat(path)
	old, errRead := os.ReadFile(path)
	if err := cmp.Or(errStat, errRead); err != nil {
		return err
	}
	text, _ := canon.Text(old) // one that is not text has no line end to keep
	content := append([]byte(s.Reveal()), text[len(bytes.TrimRight(text, "\r\n")):]...)
	return disk.Stage(path, content, func(temporary *os.File) error {
		owner := info.Sys().(*syscall.Stat_t)
		if err := temporary.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("its owner and group cannot be kept; make this user its owner, and a member of its group: %w", err)
		}
		return cmp.Or(temporary.Chmod(info.Mode().Perm()), keepAccess(temporary.Name(), path))
	}, finish)
}

// keepAccess copies the attributes in which Linux says who else may read a file.
func keepAccess(to, from string) error {
	read := func(path, name string) []byte {
		value := make([]byte, 64<<10)
		n, _ := unix.Getxattr(path, name, value) // with an error there is none
		return value[:max(n, 0)]
	}
	for _, name := range []string{"system.posix_acl_access", "security.selinux"} {
		var err error
		switch want := read(from, name); {
		case bytes.Equal(want, read(to, name)):
		case len(want) == 0: // it came from the directory
			err = unix.Removexattr(to, name)
		default:
			err = unix.Setxattr(to, name, want, 0)
		}
		if err != nil {
			return fmt.Errorf("its %s cannot be kept: %w", name, err)
		}
	}
	return nil
}
