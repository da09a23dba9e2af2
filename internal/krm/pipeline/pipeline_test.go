package pipeline

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/krm"
	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	kptfileHead = "-- Kptfile --\napiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {name: shop}\n"
	pod         = "-- pod.yaml --\napiVersion: v1\nkind: Pod\nmetadata: {name: one}\n"
)

func read(t *testing.T, archive string) *krm.Package {
	t.Helper()
	p, err := krm.Read(testenv.Files(t, archive).Path, true)
	testenv.Must(t, err)
	return p
}

func TestEachConfigMapIsReadAsWritten(t *testing.T) {
	p := read(t, kptfileHead+`pipeline:
  mutators:
  - {image: a, configMap: &shared {on: yes, version: 1.10}}
  - {image: b}
  validators:
  - {image: c, configMap: {<<: *shared, version: 2.0}}
`)
	pkg, err := readKptfile(p.Items[0])
	testenv.Must(t, err)
	for i, want := range []map[string]string{{"on": "yes", "version": "1.10"}, {}, {"on": "yes", "version": "2.0"}} {
		if got := krm.Strings(krm.Field(pkg.steps[i].Config, "data")); !maps.Equal(got, want) {
			t.Errorf("step %d has %v, want %v", i, got, want)
		}
	}
}

func TestTypographicQuotesGetAWarning(t *testing.T) {
	p := read(t, pod+kptfileHead+`pipeline:
  mutators:
  - {image: set-annotations, configMap: {tier: “web”}}
  - {image: set-annotations, configPath: config.yaml}
-- config.yaml --
apiVersion: v1
kind: ConfigMap
metadata:
  name: config
  annotations: {config.kubernetes.io/function: "container: {image: set-annotations}"}
data: {team: ‘a’}
`)
	var notes Notes
	r := Run{Reporter: &notes}
	want := func(places ...string) {
		t.Helper()
		var got []string
		for _, f := range notes {
			if f.Rule == finding.Syntax {
				got = append(got, fmt.Sprint(filepath.Base(f.Position.File), ":", f.Position.Line))
			}
		}
		if notes = nil; !slices.Equal(got, places) {
			t.Errorf("got warnings at %v, want %v", got, places)
		}
	}
	_, err := r.Render(t.Context(), p)
	testenv.Must(t, err)
	want("Kptfile:6", "config.yaml:6")

	steps, err := Discover(p.Dir, p.Items)
	testenv.Must(t, err)
	_, err = r.RunAll(t.Context(), steps, p.Items)
	testenv.Must(t, err)
	want("config.yaml:6")
}
