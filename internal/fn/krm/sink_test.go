package krm_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestSinkLosesNoObject(t *testing.T) {
	stored := func(kind, metadata, size string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: %s\nmetadata:\n  %s\nsize: %s\n", kind, metadata, size)
	}
	sent := func(path string, index int, kind, metadata, size string) string {
		place := fmt.Sprintf("\n  annotations: {config.kubernetes.io/path: %s, config.kubernetes.io/index: '%d'}", path, index)
		return "---\n" + stored(kind, metadata+place, size)
	}
	file := func(documents ...string) string { return strings.Join(documents, "---\n") }
	first, second := stored("A", "name: a", "1 # first"), stored("B", "name: b", "2 # second")
	sentSecond := sent("all.yaml", 1, "B", "name: b", "2")

	for _, c := range []struct {
		name, input string
		prune       bool
		want        string
	}{
		{"a part of the file", sent("all.yaml", 0, "B", "name: b", "3"), false, file(first, stored("B", "name: b", "3 # second"))},
		{"a new object", sent("all.yaml", 0, "C", "name: c", "3"), false, file(first, second, stored("C", "name: c", "3"))},
		{"pruned", sentSecond, true, second},
		{"moved to another file", sent("a.yaml", 0, "A", "name: a", "1") + sentSecond, false, second},
		{
			"a new namespace", sent("all.yaml", 0, "A", "name: a\n  namespace: ns", "3") + sentSecond, false,
			file(stored("A", "name: a\n  namespace: ns", "3 # first"), second),
		},
		{"renamed", sent("all.yaml", 0, "A", "name: c", "1") + sentSecond, false, file(stored("A", "name: c", "1 # first"), second)},
		{"a stranger in its place", sent("all.yaml", 0, "A", "name: c", "3"), false, "A c would take the place of A a, so nothing was written"},
		{"a stranger, with pruning", sent("all.yaml", 0, "A", "name: c", "3"), true, stored("A", "name: c", "3 # first")},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := testenv.Files(t, "-- all.yaml --\n"+file(first, second))
			list, err := krm.ReadList("in", strings.NewReader(c.input))
			must(t, err)
			changes, _, err := krm.Sink{Dir: d.Path, Prune: c.prune}.Changes(list.Items)
			got := string(changes[filepath.Join(d.Path, "all.yaml")])
			if refusal := finding.From(err); refusal != nil {
				got = refusal[0].Message
			}
			if got != c.want {
				t.Errorf("error %v, got:\n%s\nwant:\n%s", err, got, c.want)
			}
		})
	}
}
