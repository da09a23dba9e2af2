package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// UnshippedCRD is a CRD of the project's own that its bundle lacks.
type UnshippedCRD struct {
	schema.GroupKind
	// Finding is a warning that says where to add it.
	Finding finding.Finding
}

// UnshippedCRDs returns those that controller-gen has written for the project's own types, and that never reach the bundle.
func (r *Release) UnshippedCRDs() (missing []UnshippedCRD) {
	if !r.HasSource() {
		return nil
	}
	const kustomization = "config/crd/kustomization.yaml"
	listing, _ := manifest.ReadText(r.Project.Path(kustomization))
	shipped := manifest.OfKind(r.shipped.Objects, bundle.CRDKind)
	for _, file := range r.Project.CRDFiles() {
		objects, _ := manifest.ReadObjects(r.Project.Path(file)) // a file that nothing lists may hold anything
		for _, crd := range manifest.OfKind(objects, bundle.CRDKind) {
			var kind schema.GroupKind
			kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
			kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
			if !r.defines(kind) || slices.ContainsFunc(shipped, func(o manifest.Object) bool { return o.GetName() == crd.GetName() }) {
				continue
			}
			entry := "bases/" + path.Base(file)
			f := finding.New(finding.Warning, finding.Install, "%s lacks %s, the CRD of the operator's own kind %s", r.Form(), crd.GetName(), kind.Kind).
				At(finding.Position{File: r.Project.Path(kustomization)}).WithFix("list %s under resources in %s, and make the bundle again", entry, kustomization)
			if lists(listing, entry) {
				dir, _ := r.Origin()
				f = f.At(finding.Position{File: dir}).WithFix("%s lists it, so see that the bundle's kustomization includes config/crd, and make the bundle again", kustomization)
			}
			if dir, _ := r.Origin(); r.manifests != nil && dir != r.Project.Path(defaultDir) {
				f = f.At(finding.Position{File: dir}).WithFix("add it, from %s", file)
			}
			missing = append(missing, UnshippedCRD{kind, f})
		}
	}
	return missing
}

// defines tells the project's own kinds from other projects', whose CRDs it may keep beside them for its tests.
func (r *Release) defines(kind schema.GroupKind) bool {
	return r.Project.FindInSource("type "+kind.Kind+" struct").File != "" && r.Project.FindInSource(`"`+kind.Group+`"`).File != "" &&
		!slices.ContainsFunc(r.shipped.CSV.Spec.CustomResourceDefinitions.Required, func(d v1alpha1.CRDDescription) bool { return d.Kind == kind.Kind })
}

func lists(kustomization []byte, entry string) bool {
	for line := range strings.Lines(string(kustomization)) {
		if code, _, _ := strings.Cut(line, "#"); strings.Contains(code, entry) {
			return true
		}
	}
	return false
}
