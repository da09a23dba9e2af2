package project_test

import (
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestWhatMakeDeployApplies(t *testing.T) {
	const files = `-- config/default/kustomization.yaml --
resources: [settings.yaml]
-- config/default/settings.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
-- config/cluster/kustomization.yaml --
resources: [../default]
patches:
- label.yaml
-- config/cluster/label.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {patched: as-kustomize-4-did}}}
-- Makefile --
deploy:
`
	for recipe, want := range map[string][]string{
		"\techo nothing\n": {"config/default"},
		"\t$(KUSTOMIZE) build config/default | kubectl apply -f -\n":               {"config/default"},
		"\t$(KUSTOMIZE) build config/cluster | kubectl apply --server-side -f -\n": {"config/cluster"},
		"\tkubectl apply -k ./config/cluster/\n":                                   {"config/cluster"},
	} {
		p := &project.Project{Dir: testenv.Files(t, files+recipe).Path}
		got := p.Deployed()
		objects, err := p.ReadApplied(t.Context(), got)
		if testenv.Must(t, err); !slices.Equal(got, want) || (objects[0].GetLabels()["patched"] != "") != (want[0] == "config/cluster") {
			t.Errorf("%q applies %v: %v", recipe, got, objects[0].Object)
		}
	}
}
