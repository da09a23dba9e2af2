package atomicfile_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestOneFailureReplacesNothing(t *testing.T) {
	d := testenv.Files(t, "-- a --\nold\n-- b/file --\n")
	err := atomicfile.WriteAll(map[string][]byte{d.Path + "/a": []byte("new"), d.Path + "/b": nil}, 0o644)
	if entries, _ := os.ReadDir(d.Path); err == nil || d.Read("a") != "old\n" || len(entries) != 2 {
		t.Errorf("error %v, a = %q, entries = %v", err, d.Read("a"), entries)
	}
}

func TestLinksAndModesStay(t *testing.T) {
	d := testenv.Files(t, "-- script --\n")
	script, link := filepath.Join(d.Path, "script"), filepath.Join(d.Path, "link")
	testenv.Must(t, os.Chmod(script, 0o750))
	testenv.Must(t, os.Symlink("script", link))
	testenv.Must(t, atomicfile.Write(link, []byte("new"), 0o644))
	if info, _ := os.Stat(script); d.Read("script") != "new" || info.Mode() != 0o750 {
		t.Errorf("script = %q, mode %v", d.Read("script"), info.Mode())
	}
}

func TestWhatKilledWritersLeftIsRemoved(t *testing.T) {
	for how, write := range map[string]func(string) error{
		"Write":  func(path string) error { return atomicfile.Write(path, nil, 0o644) },
		"Stream": func(path string) error { return atomicfile.Stream(path, 0o644, func(io.Writer) error { return nil }) },
	} {
		d := testenv.Files(t, "-- .file.slipway-unfinished-2000000000-1 --\n") // no process has that ID
		testenv.Must(t, write(filepath.Join(d.Path, "file")))
		if entries, _ := os.ReadDir(d.Path); len(entries) != 1 {
			t.Errorf("%s left %v", how, entries)
		}
	}
}
