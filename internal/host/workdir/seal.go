package workdir

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

const sealSuffix = ".sum"

// Seal records what a file or tree of the cache holds, for Intact.
func Seal(path string) error {
	sum, err := checksum(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path+sealSuffix, []byte(sum), 0o600)
}

// Intact reports whether a file or tree is as it was sealed.
func Intact(path string) bool {
	sealed, err := os.ReadFile(path + sealSuffix)
	if err != nil {
		return false
	}
	sum, err := checksum(path)
	return err == nil && sum == string(sealed)
}

// checksum is a CRC, which guards against accidents only: it reads the control plane at every start.
func checksum(root string) (string, error) {
	sum, total := crc32.New(crc32.MakeTable(crc32.Castagnoli)), int64(0)
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		fmt.Fprintln(sum, path[len(root):], info.Size(), info.Mode()&0o100)
		n, err := io.Copy(sum, file)
		total += n
		return err
	})
	return fmt.Sprintf("%d %08x\n", total, sum.Sum32()), err
}

// Make has build write the program at path, unless an intact one is there. Of several processes one builds,
// and the others wait for it. build gets a directory of its own, and the file in it to write.
func Make(ctx context.Context, path string, progress func(string), build func(scratch, out string) error) error {
	if Intact(path) {
		return nil
	}
	lock, err := Lock(ctx, filepath.Dir(path), func() { progress("waiting for another slipway that is building it") })
	if err != nil {
		return err
	}
	defer lock.Close()
	if Intact(path) {
		return nil
	}
	if _, err := os.Lstat(path); err == nil {
		progress("the copy in the cache is damaged")
	}
	dir, err := New(ctx, "build")
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }()
	out := filepath.Join(dir.Path, filepath.Base(path))
	if err := build(dir.Path, out); err != nil {
		return err
	}
	if err := os.Rename(out, path); err != nil {
		return err
	}
	return Seal(path)
}

// Beside returns the path of a file that lies beside this program, as in a release archive.
func Beside(name string) (path string, ok bool) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self) // macOS gives the link by which it was started
	}
	if err != nil {
		return "", false
	}
	path = filepath.Join(filepath.Dir(self), name)
	info, err := os.Stat(path)
	return path, err == nil && info.Mode().IsRegular()
}
