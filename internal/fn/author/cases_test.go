package author

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestAFaultOfTheCaseIsNoOutcome(t *testing.T) {
	link := func(name string) func(testenv.Dir) {
		return func(dir testenv.Dir) { testenv.Must(t, os.Symlink("gone", filepath.Join(dir.Path, name))) }
	}
	for name, c := range map[string]struct {
		spoil func(testenv.Dir)
		want  string
	}{
		"a config that leads nowhere":  {link("config.yaml"), "this is a link to gone"},
		"a message that leads nowhere": {link("error.txt"), "this is a link to gone"},
		"a config with no object":      {func(dir testenv.Dir) { dir.Write("config.yaml", "tier: web\n") }, "holds 0 objects"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Files(t, "-- input/pod.yaml --\napiVersion: v1\nkind: Pod\nmetadata: {name: one}\n")
			c.spoil(dir)
			update, err := Case{dir.Path, pipeline.Step{Spec: runner.Spec{Image: "set-labels"}}}.Check(t.Context(), runner.Runner{})
			if update != nil || err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v and the update %q, want none and %q", err, update, c.want)
			}
		})
	}
}
