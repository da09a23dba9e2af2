package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives a new file the user and the group of the one that it replaces, and reports whether it could.
// Only root can give a file to another user.
func copyOwner(file *os.File, old fs.FileInfo) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	has, wants := info.Sys().(*syscall.Stat_t), old.Sys().(*syscall.Stat_t)
	if has.Uid == wants.Uid && has.Gid == wants.Gid {
		return true
	}
	return file.Chown(int(wants.Uid), int(wants.Gid)) == nil
}

// checkWritable fails unless the file itself may be written, which a rename does not need.
func checkWritable(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return errors.Unwrap(err)
	}
	return file.Close()
}

// overwrite copies one file into another, which so keeps its owner. Unlike a rename, that is not atomic.
func overwrite(path, source string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	size, err := io.Copy(to, from)
	if err == nil {
		err = to.Truncate(size)
	}
	return errors.Join(err, to.Close())
}
