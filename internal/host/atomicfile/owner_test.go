package atomicfile_test

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestARewrittenFileKeepsItsOwner(t *testing.T) {
	const owner, group, colleague = 1234, 2345, 3456
	for _, c := range []struct {
		name   string
		writer int
		mode   fs.FileMode
		want   string
		err    error
	}{
		{"root writes", 0, 0o644, "new", nil},
		{"another user writes", colleague, 0o666, "new", nil},
		{"another user may not write", colleague, 0o644, "old and longer\n", fs.ErrPermission},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := testenv.Files(t, "-- file --\nold and longer\n")
			t.Chdir(d.Path)
			if err := os.Chown("file", owner, group); err != nil {
				t.Skipf("needs root: %v", err)
			}
			testenv.Must(t, errors.Join(os.Chmod(".", 0o777), os.Chmod("file", c.mode)))

			testenv.Must(t, syscall.Seteuid(c.writer))
			err := atomicfile.Write("file", []byte("new"), 0o644)
			testenv.Must(t, syscall.Seteuid(0))

			if entries, _ := os.ReadDir("."); !errors.Is(err, c.err) || d.Read("file") != c.want || len(entries) != 1 {
				t.Errorf("error %v, content %q, entries %v", err, d.Read("file"), entries)
			}
			info, err := os.Stat("file")
			testenv.Must(t, err)
			if got := info.Sys().(*syscall.Stat_t); got.Uid != owner || got.Gid != group || info.Mode() != c.mode {
				t.Errorf("the file belongs to %d:%d, with mode %v", got.Uid, got.Gid, info.Mode())
			}
		})
	}
}
