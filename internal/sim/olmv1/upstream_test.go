package olmv1_test

import (
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
	"github.com/slipway-dev/slipway/internal/sim/olmv1"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// Upstream's other cases need feature gates that are off by default. It renders these with no
// provider of certificates, so what has to do with those is left out on both sides.
func TestUpstreamsConversionCases(t *testing.T) {
	root := testenv.OperatorController(t, "test/regression/convert/testdata")
	for _, c := range []struct{ bundle, name, namespace string }{
		{"argocd-operator.v0.6.0", "all-namespaces", "argocd-system"},
		{"webhook-operator.v0.0.5", "all-webhook-types", "webhook-system"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, err := bundle.Load(filepath.Join(root, "bundles", c.bundle))
			testenv.Must(t, err)
			converted, err := olmv1.Convert(b, c.namespace)
			testenv.Must(t, err)
			got := map[string]string{}
			for _, o := range converted {
				if o.GroupVersionKind().Group != "cert-manager.io" {
					got[o.GetKind()+" "+o.GetName()] = essence(t, o)
				}
			}
			files, err := filepath.Glob(filepath.Join(root, "expected-manifests", c.bundle, c.name, "*.yaml"))
			if testenv.Must(t, err); len(files) != len(got) {
				t.Errorf("%d objects, want %d", len(got), len(files))
			}
			for _, file := range files {
				objects, err := manifest.ReadObjects(file)
				testenv.Must(t, err)
				if diff := textdiff.Unified("upstream", "ours", essence(t, objects[0].Unstructured), got[objects[0].String()]); diff != "" {
					t.Errorf("%s:\n%s", objects[0], diff)
				}
			}
		})
	}
}

// essence leaves out what a cluster ignores, and the certificates.
func essence(t *testing.T, o *unstructured.Unstructured) string {
	delete(o.Object, "status")
	unstructured.RemoveNestedField(o.Object, "metadata", "creationTimestamp")
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "cert-manager.io/inject-ca-from")
	if len(o.GetAnnotations()) == 0 {
		o.SetAnnotations(nil)
	}
	if o.GetName() == "webhook-operator-controller-manager" && o.GetKind() == "Deployment" {
		pod := o.Object["spec"].(map[string]any)["template"].(map[string]any)["spec"].(map[string]any)
		delete(pod, "volumes")
		delete(pod["containers"].([]any)[0].(map[string]any), "volumeMounts")
	}
	text, err := yaml.Marshal(o.Object)
	testenv.Must(t, err)
	return string(text)
}
