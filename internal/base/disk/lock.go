package disk

import (
	"errors"
	"os"
	"syscall"
)

// ErrLocked means that another process has locked a directory.
var ErrLocked = errors.New("another process is using the directory")

// Lock takes an exclusive lock on a directory, without waiting. The lock lasts until the returned file is closed or the process dies.
func Lock(dir string) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := tryLock(f); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, &os.PathError{Op: "lock", Path: dir, Err: err}
	}
	return f, nil
}

func tryLock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }
