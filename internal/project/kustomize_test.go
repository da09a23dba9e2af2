package project_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

const (
	config = `-- config/default/kustomization.yaml --
namespace: op-system
namePrefix: op-
resources:
- ../rbac
-- config/rbac/kustomization.yaml --
resources:
- account.yaml
` + accountFile + account
	accountFile = "-- config/rbac/account.yaml --\n"
	account     = "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: manager\n"
	sample      = "{apiVersion: example.com/v1, kind: Cache, metadata: {name: sample}}\n"
)

func TestRender(t *testing.T) {
	const manager = "ServiceAccount op-manager account.yaml:1"
	for _, c := range []struct{ name, files, want string }{
		{"default", "", manager},
		{"BOM, CRLF and empty documents", accountFile + "\ufeff---\r\n---\r\n" + strings.ReplaceAll(account, "\n", "\r\n") + "---\r\n", "ServiceAccount op-manager account.yaml:3"},
		{"JSON", accountFile + `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "manager"}}`, manager},
		{"samples with no list", "-- config/samples/a.yml --\n" + sample + "-- config/samples/README.md --\n", manager + ", Cache sample a.yml:1"},
		{"no samples yet", "-- config/samples/kustomization.yaml --\nresources:\n-- config/samples/stray.yaml --\n" + sample, manager},
		{"variant", "-- config/manifests/ocp/kustomization.yaml --\n-- config/manifests/k8s/kustomization.yaml --\nresources: [../../rbac]", "ServiceAccount manager account.yaml:1"},
		{
			"base that the kustomization leaves out",
			"-- config/manifests/bases/cache.clusterserviceversion.yaml --\n{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: cache.v1}}",
			manager + ", ClusterServiceVersion cache.v1 cache.clusterserviceversion.yaml:1",
		},
		{
			"absent base", "-- config/manifests/kustomization.yaml --\nresources: [bases/cache.clusterserviceversion.yaml, ../default]",
			manager + ", ClusterServiceVersion cache.v0.0.0 .:0",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := load(t, config+c.files)
			r, err := p.Render(t.Context())
			testenv.Must(t, err)
			var got []string
			for _, o := range r.Objects {
				got = append(got, fmt.Sprintf("%s %s:%d", o, filepath.Base(o.Source.At().File), o.Source.At().Line))
			}
			if strings.Join(got, ", ") != c.want || p.Namespace() != "op-system" {
				t.Errorf("got %q in %s, want %s", got, p.Namespace(), c.want)
			}
		})
	}
}

func TestRenderNamesTheFileAtFault(t *testing.T) {
	const list = "-- config/rbac/kustomization.yaml --\n"
	bomb := account + "a0: &a0 x\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, files, want string }{
		{"syntax", accountFile + account + "\tlabels: {}", "account.yaml:5: invalid YAML"},
		{"repeated key", accountFile + account + "kind: Role", `account.yaml:5: key "kind" is given twice`},
		{"no kind", accountFile + account + "---\napiVersion: v1\nmetadata: {name: a}", "account.yaml:6: the document has no apiVersion or no kind"},
		{"no name", accountFile + "apiVersion: v1\nkind: Secret\nmetadata: {}", "account.yaml:3: the Secret has no metadata.name"},
		{"comma in a name", accountFile + strings.Replace(account, "manager", "a,b", 1), `account.yaml:4: the name "a,b" has a comma`},
		{"missing file", list + "resources:\n- account.yaml\n- role.yaml # later", "rbac/kustomization.yaml:3: the kustomization names role.yaml, which does not exist"},
		{"missing remote base", list + "resources:\n- file:///nowhere/repo//base?ref=v1", "rbac/kustomization.yaml:2: the kustomization names file:///nowhere/repo//base?ref=v1, which could not be fetched"},
		{
			"missing file after a template", list + "configMapGenerator: [{name: a, files: [t.yaml]}]\npatches:\n- path: p.yaml\n-- config/rbac/t.yaml --\na: {{ .A }}",
			"rbac/kustomization.yaml:3: the kustomization names p.yaml",
		},
		{"unknown field", list + "resource: [account.yaml]", "rbac/kustomization.yaml:0: kustomize cannot build this"},
		{"alias bomb", accountFile + bomb, "account.yaml:1: the aliases expand"},
		{"alias bomb by another name", list + "resources: [account]\n-- config/rbac/account --\n" + bomb, "account:1: the aliases expand"},
		{"configured directory", "-- slipway.yaml --\nmanifests:\n  kustomize: deploy", "slipway.yaml:2: deploy holds no kustomization.yaml"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := load(t, config+c.files).Render(t.Context())
			wantRejection(t, err, c.want)
		})
	}
}
