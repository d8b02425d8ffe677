package file

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// accessAttributes are the extended attributes in which Linux says who else may read a file.
var accessAttributes = []string{"system.posix_acl_access", "security.selinux"}

// copyPermissions makes a new file readable by exactly those who can read the original.
func copyPermissions(to *os.File, original string) error {
	info, err := os.Stat(original)
	if err != nil {
		return err
	}
	if err := to.Chown(int(unixInfo(info).Uid), int(unixInfo(info).Gid)); err != nil {
		return fmt.Errorf("its owner and group cannot be kept; make this user its owner, and a member of its group: %w", err)
	}
	if err := to.Chmod(info.Mode().Perm()); err != nil {
		return fmt.Errorf("its mode cannot be kept: %w", err)
	}
	for _, name := range accessAttributes {
		if err := copyAttribute(to.Name(), original, name); err != nil {
			return fmt.Errorf("its %s cannot be kept: %w", name, err)
		}
	}
	return nil
}

func copyAttribute(to, from, name string) error {
	want := readAttribute(from, name)
	switch {
	case bytes.Equal(want, readAttribute(to, name)):
		return nil
	case len(want) == 0: // The new file inherited it from the directory.
		return unix.Removexattr(to, name)
	default:
		return unix.Setxattr(to, name, want, 0)
	}
}

// readAttribute returns nil if the file has no such attribute, or if its file system has no attributes.
func readAttribute(path, name string) []byte {
	value := make([]byte, 64<<10) // the most that Linux allows
	n, err := unix.Getxattr(path, name, value)
	if err != nil {
		return nil
	}
	return value[:n]
}
