package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// readFiles begins a command that has read a and b, and has found no file named absent.
func readFiles(t *testing.T) testenv.Dir {
	d := testenv.Files(t, "-- a --\nold\n-- b --\nold\n")
	t.Chdir(d.Path)
	atomicfile.TrackReads()
	for _, name := range []string{"a", "b", "absent"} {
		_, _ = atomicfile.ReadFile(name)
	}
	return d
}

func wantChanged(t *testing.T, err error) {
	t.Helper()
	if !errors.As(err, &atomicfile.ChangedError{}) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestAFileSavedSinceItWasReadStays(t *testing.T) {
	for _, c := range []struct {
		name, file string
		content    []byte
	}{
		{"replaced", "b", []byte("ours")},
		{"deleted", "b", nil},
		{"created", "absent", []byte("ours")},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := readFiles(t)
			d.Write(c.file, "new\n")
			_, _ = atomicfile.ReadFile(c.file) // a later read, as for a diff, excuses nothing
			wantChanged(t, atomicfile.Apply(map[string][]byte{"a": []byte("ours"), filepath.Join(d.Path, c.file): c.content}, 0o644))
			left, _ := filepath.Glob(".*")
			if d.Read("a") != "old\n" || d.Read(c.file) != "new\n" || left != nil {
				t.Errorf("a = %q, %s = %q, left %v", d.Read("a"), c.file, d.Read(c.file), left)
			}
		})
	}
}

func TestASaveIsSeenAtTheLastMoment(t *testing.T) {
	d := readFiles(t)
	batch, err := atomicfile.Stage(map[string][]byte{"a": []byte("ours")}, 0o644)
	testenv.Must(t, err)
	defer batch.Discard()
	d.Write("a", "new\n")
	wantChanged(t, batch.Commit())
	wantChanged(t, atomicfile.Stream("b", 0o644, func(io.Writer) error { return os.Remove("b") }))
}

func TestWritesThatLoseNothingGoThrough(t *testing.T) {
	d := readFiles(t)
	testenv.Must(t, atomicfile.Write("a", []byte("first"), 0o644))
	testenv.Must(t, atomicfile.Write("a", []byte("after the command's own write"), 0o644))

	d.Write("b", "the same")
	testenv.Must(t, atomicfile.Write("b", []byte("the same"), 0o644))

	d.Write("b", "saved")
	atomicfile.TrackReads()
	testenv.Must(t, atomicfile.Write("b", []byte("in the next round"), 0o644))
	if got := d.Read("b"); got != "in the next round" {
		t.Errorf("b = %q", got)
	}
}
