package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/runner"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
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

func TestAKptfileWithEmptyKeysCanBeAddedTo(t *testing.T) {
	for _, rest := range []string{"", "pipeline:\nstatus:\n", "pipeline:\n  mutators:\nstatus:\n  conditions:\n", "pipeline: {mutators: []}\nstatus: {conditions: []}\n"} {
		p := read(t, kptfileHead+rest)
		for range 2 {
			testenv.Must(t, Save(p, p.Items, Step{Spec: runner.Spec{Image: "set-labels"}}, ""))
			testenv.Must(t, new(Run).RecordStatus(p, p.Items))
		}
		for path, want := range map[[2]string]string{
			{"pipeline", "mutators"}: `[{"image":"set-labels"}]`,
			{"status", "conditions"}: `[{"type":"Rendered","status":"True","reason":"RenderSuccess"}]`,
		} {
			if got, err := krm.JSON(cmp.Or(krm.Field(p.Items[0].YNode(), path[:]...), krm.String("nothing"))); err != nil || string(got) != want {
				t.Errorf("with %q, %v is %s, want %s: %v", rest, path, got, want, err)
			}
		}
	}
}

func TestATagIsOnlyForAnImage(t *testing.T) {
	pkg, err := readKptfile(read(t, kptfileHead+"pipeline: {mutators: [{image: 'a:v1', tag: v2}, {exec: cat, tag: v2}]}\n").Items[0])
	testenv.Must(t, err)
	if got := []string{pkg.steps[0].title(), pkg.steps[1].title()}; !slices.Equal(got, []string{"a:v2", "cat"}) {
		t.Errorf("the steps are %q", got)
	}
}

func TestAProjectsEntriesHaveTheirOwnConfigs(t *testing.T) {
	dir := testenv.Files(t, `-- slipway.yaml --
pipeline:
  mutators: [{script: a.ts, configMap: {version: 1.10}, files: [motd=motd.txt]}]
  validators: [{image: b, configMap: {strict: on}}]
-- motd.txt --
hello
`)
	source, err := manifest.ReadOne(filepath.Join(dir.Path, "slipway.yaml"))
	testenv.Must(t, err)
	config := project.Config{Pipeline: project.Pipeline{Source: source}}
	testenv.Must(t, source.Decode(finding.Config, &config))
	steps, err := projectSteps(config.Pipeline)
	testenv.Must(t, err)
	for i, want := range []map[string]string{{"version": "1.10", "motd": "hello\n"}, {"strict": "on"}} {
		if got := krm.Strings(krm.Field(steps[i].Config, "data")); !maps.Equal(got, want) || steps[i].Validator != (i == 1) {
			t.Errorf("step %d has %v, want %v; it validates: %t", i, got, want, steps[i].Validator)
		}
	}
}
