package yamledit_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/yamledit"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestEdits(t *testing.T) {
	entry := map[string]string{"name": "b", "replaces": "a"}
	for _, c := range []struct {
		name, before, after, path string
		value                     any
		appends                   bool
	}{
		{"append", "# top\nentries:\n  # first\n  - name: a   # old\n\n# next\nname:   x", "# top\nentries:\n  # first\n  - name: a   # old\n  - name: b\n    replaces: a\n\n# next\nname:   x\n", "entries", entry, true},
		{"append, not indented", "entries:\n- name: a\n  skips:\n  - c\nname: x\n", "entries:\n- name: a\n  skips:\n  - c\n- name: b\n  replaces: a\nname: x\n", "entries", entry, true},
		{"append to empty", "entries: [] # none\nname: x\n", "entries: # none\n- name: b\n  replaces: a\nname: x\n", "entries", entry, true},
		{"append to flow", "# c\nskips: [a]\n", "# c\nskips: [a, b]\n", "skips", "b", true},
		{"append to missing", "a:\n- b: 1\n- b: 2\n", "a:\n- b: 1\n  c:\n  - x\n- b: 2\n", "a.0.c", "x", true},
		{"set", "a:\n  - b: old # why\n    c:   1\n", "a:\n  - b: new # why\n    c:   1\n", "a.0.b", "new", false},
		{"set in flow", "- {é: 1,  b: true} # c\n\n- d\n", "- {é: 1,  b: false} # c\n\n- d\n", "0.b", false, false},
		{"set a block", "a: |\n  one\n\n  # two\nb: 1\n", "a: \"4.10\"\nb: 1\n", "a", "4.10", false},
		{"set the same", "a:    'b'", "a:    'b'", "a", "b", false},
		{"set below missing", "\ufeffa: 1\r\n", "\ufeffa: 1\r\nb:\r\n  c: d\r\n", "b.c", "d", false},
		{"JSON", "{\n\t\"e\": [\n\t\t\"a\"\n\t],\n\t\"n\":  1\n}", "{\n\t\"e\": [\n\t\t\"a\",\n\t\t\"<b\"\n\t],\n\t\"n\":  1\n}", "e", "<b", true},
		{"JSON key", "{\n  \"a\": 1\n}\n", "{\n  \"a\": 1,\n  \"b\": \"c\"\n}\n", "b", "c", false},
		{"JSON on a line", `{"e":null, "f":[]}`, `{"e":["a"], "f":[]}`, "e", "a", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			change := yamledit.Set
			if c.appends {
				change = yamledit.Append
			}
			if got, err := change([]byte(c.before), c.value, strings.Split(c.path, ".")...); err != nil || string(got) != c.after {
				t.Errorf("got %q, %v; want %q", got, err, c.after)
			}
		})
	}
}

func TestAnEditThatWouldReachAnAliasIsRefused(t *testing.T) {
	if got, err := yamledit.Append([]byte("a: &x\n- 1\nb: *x\n"), 2, "a"); err == nil {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheGivenDocumentChanges(t *testing.T) {
	dir := testenv.Files(t, "-- all.yaml --\n---\na: 1\nb: 1\n---\na: 1\n")
	documents, err := manifest.ReadFile(filepath.Join(dir.Path, "all.yaml"))
	testenv.Must(t, err)
	got, err := yamledit.InFile(documents[1], func(text []byte) ([]byte, error) { return yamledit.Set(text, 2, "a") })
	if want := "---\na: 1\nb: 1\n---\na: 2\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
