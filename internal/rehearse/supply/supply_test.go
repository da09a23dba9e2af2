package supply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestNodes(t *testing.T) {
	for spec, want := range map[string]string{
		"{nodeName: worker-1}":                                       "[worker-1map[]]",
		"{pools: [{nodeNames: [a, b]}, {nodeName: a}]}":              "[amap[] bmap[]]",
		"{nodeSelector: {disk: ssd}}":                                "[map[disk:ssd]]",
		"{nodeSelector: {matchLabels: {kubernetes.io/hostname: a}}}": "[amap[kubernetes.io/hostname:a]]",
		"{nodes: 3, node: {size: 1}, nodeSelector: {}}":              "[]",
		"{nodeName: <your node>}":                                    "[]",
	} {
		samples, err := manifest.ParseObjects("sample.yaml", []byte("{apiVersion: a/v1, kind: A, metadata: {name: a}, spec: "+spec+"}"))
		testenv.Must(t, err)
		var got []string
		for _, node := range supply.Nodes(samples) {
			got = append(got, node.Name+fmt.Sprint(node.Labels))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestOfGroup(t *testing.T) {
	for group, want := range map[string]supply.API{
		"route.openshift.io": supply.OpenShift, "monitoring.coreos.com": supply.Prometheus, "cert-manager.io": supply.CertManager,
		"acme.cert-manager.io": "", "nodeobservability.olm.openshift.io": "", "my.operator.openshift.io": "", "apps": "",
	} {
		if got, _ := supply.OfGroup(group); got != want {
			t.Errorf("%s: got %q, want %q", group, got, want)
		}
	}
}

func TestAForeignAPIIsReadFromItsGoTypes(t *testing.T) {
	const types = `package api
// +groupName=acme.example

type Spec struct {
}
// +kubebuilder:resource:scope=Cluster,path=keyes
type Key struct {
}
type KeyList struct {
}
type Vault struct {
}
type VaultList struct {
}
`
	dir := testenv.Files(t, "-- v1/types.go --\n"+types+"-- v2/types.go --\n"+types+"-- v3/types.go --\n"+strings.Replace(types, "acme.", "other.acme.", 1))
	packages := []string{dir.Path, dir.Path + "/v1", dir.Path + "/v2", dir.Path + "/v3"}
	need, found := supply.Foreign(schema.GroupVersionKind{Group: "acme.example", Version: "v2"}, packages, &bundle.Bundle{CSV: &v1alpha1.ClusterServiceVersion{}})
	var got []string
	for _, crd := range need.CRDs {
		spec := crd.Object["spec"].(map[string]any)
		got = append(got, fmt.Sprint(crd.GetName(), " ", spec["scope"], " ", len(spec["versions"].([]any))))
	}
	if want := "[keyes.acme.example Cluster 2 vaults.acme.example Namespaced 2]"; !found || fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	if _, found := supply.Foreign(schema.GroupVersionKind{Group: "resource.k8s.io", Version: "v1alpha1", Kind: "Claim"}, nil, nil); found {
		t.Error("an API of Kubernetes' own got a stand-in")
	}
}
