package bundle

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// metadata is any file of metadata/. They are told apart by their key, not their name.
type metadata struct {
	Annotations  map[string]any `json:"annotations,omitempty"`
	Dependencies []Property     `json:"dependencies,omitempty"`
	Properties   []Property     `json:"properties,omitempty"`
}

// Parse makes what it can of the files, as opm does, and returns the faults that it passed over.
// With no usable CSV or no package there is no bundle, and there are faults.
func (s Source) Parse() (b *Bundle, faults []finding.Finding) {
	return s.parse(func(b *Bundle, name string) error { return b.addFile(s, name) })
}

func (s Source) parse(add func(b *Bundle, name string) error) (b *Bundle, faults []finding.Finding) {
	b = &Bundle{Annotations: map[string]string{}}
	note := func(err error) { faults = append(faults, finding.From(err)...) }
	found := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		if IsContent(name) {
			found[path.Dir(name)] = true
			note(add(b, name))
		}
	}
	switch {
	case b.CSV != nil && b.Package() != "":
		return b, faults
	case len(faults) > 0: // what is missing is most likely in the file that could not be read
	case !found["manifests"] || !found["metadata"]:
		lacks := "manifests/"
		if found["manifests"] {
			lacks = "metadata/"
		}
		faults = append(faults, finding.New(finding.Error, finding.Manifest, "not a bundle: it has no %s", lacks).At(finding.Position{File: s.Name}).
			WithFix("name the directory that holds manifests/ and metadata/, or run `slipway generate bundle`").OrInBundle("a bundle's directory holds manifests/ and metadata/"))
	case b.CSV == nil:
		note(finding.Reject(finding.Manifest, finding.Position{File: s.Path("manifests")}, "the bundle has no ClusterServiceVersion", "put one into manifests/"))
	default:
		note(finding.Reject(finding.Manifest, finding.Position{File: s.Path(AnnotationsFile)}, "the bundle names no package", "set the annotation "+PackageKey))
	}
	return nil, faults
}

// OfAnnotations returns a bundle that has only the annotations in a file, as far as those can be read.
func OfAnnotations(file string, data []byte) *Bundle {
	b := &Bundle{Annotations: map[string]string{}}
	if documents, _ := manifest.Parse(file, manifest.Normalize(data)); len(documents) > 0 {
		_ = b.addMetadata(documents[0]) // Parse returns its faults
	}
	return b
}

func (b *Bundle) addFile(s Source, name string) error {
	documents, err := manifest.Parse(s.Path(name), manifest.Normalize(s.Files[name]))
	if len(documents) == 0 {
		return err
	}
	b.Doubts = append(b.Doubts, documents[0].CurlyQuotes()...)
	var faults []finding.Finding
	if len(documents) > 1 {
		faults = finding.From(finding.Reject(finding.Manifest, documents[1].At(), "OLM reads only the first document of a bundle's file, and would lose this one", "move it to a file of its own"))
	}
	if strings.HasPrefix(name, "manifests/") {
		err = b.addManifest(documents[0])
	} else {
		err = b.addMetadata(documents[0])
	}
	return finding.Errors(append(faults, finding.From(err)...))
}

func (b *Bundle) addManifest(d manifest.Document) error {
	o, err := d.Object()
	switch {
	case err != nil:
		return err
	case o.GetKind() != csvKind:
		b.Objects = append(b.Objects, o)
		return nil
	case b.CSV != nil:
		return finding.Reject(finding.Manifest, d.At(), "the bundle has a second ClusterServiceVersion, beside "+filepath.Base(b.csvSource.Pos.File), "remove one of them")
	}
	b.csvSource, b.written = d, o.Unstructured
	if b.CSV, err = decodeCSV(o); err != nil { // a catalog can still list one whose only fault is its version
		o = o.Copy()
		unstructured.RemoveNestedField(o.Object, "spec", "version")
		b.CSV, _ = decodeCSV(o)
	} else if v, _, _ := unstructured.NestedString(o.Object, "spec", "version"); v != "" && v != b.CSV.Spec.Version.String() {
		b.Doubts = append(b.Doubts, finding.New(finding.Warning, finding.Manifest, "spec.version %q is not a semantic version, so a catalog cannot hold this bundle", v).
			At(d.At("spec", "version")).WithFix("write %s", b.CSV.Spec.Version))
	}
	return err
}

func decodeCSV(o manifest.Object) (*v1alpha1.ClusterServiceVersion, error) {
	// The version's own decoder fails without saying which field it was given.
	var version struct {
		Spec struct {
			Version string `json:"version"`
		} `json:"spec"`
	}
	if err := o.Decode(&version); err != nil {
		return nil, err
	}
	csv := &v1alpha1.ClusterServiceVersion{}
	if v := version.Spec.Version; v != "" && csv.Spec.Version.UnmarshalJSON(fmt.Appendf(nil, "%q", v)) != nil {
		return nil, finding.Reject(finding.Manifest, o.Source.At("spec", "version"), fmt.Sprintf("spec.version %q is not a semantic version", v), "write three numbers with no leading v, such as 1.2.0")
	}
	if err := o.Decode(csv); err != nil {
		return nil, err
	}
	return csv, nil
}

func (b *Bundle) addMetadata(d manifest.Document) error {
	var m metadata
	if err := d.Decode(finding.Manifest, &m); err != nil {
		return err
	}
	// As in opm, the first file with each key counts.
	if len(b.Dependencies) == 0 {
		b.Dependencies, b.dependenciesSource = m.Dependencies, d
	}
	if len(b.Properties) == 0 {
		b.Properties, b.propertiesSource = m.Properties, d
	}
	if len(b.Annotations) == 0 {
		return b.addAnnotations(d, m.Annotations)
	}
	return nil
}

// addAnnotations takes each annotation that is one value, and returns a fault for each of the others.
func (b *Bundle) addAnnotations(d manifest.Document, annotations map[string]any) error {
	b.annotationsSource = d
	var faults []finding.Finding
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		text, isText := annotations[key].(string)
		if !isText && annotations[key] != nil { // written without quotes, as channel 4.10 often is
			if text, isText = d.Literal("annotations", key); !isText {
				faults = append(faults, finding.New(finding.Error, finding.Manifest, "annotation %s is not a string", key).
					At(d.At("annotations", key)).WithFix("write it as one value, with commas between its items"))
				continue
			}
		}
		b.Annotations[key] = text
	}
	return finding.Errors(faults)
}
