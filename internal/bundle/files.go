package bundle

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// metadata is any file of metadata/. They are told apart by their key, not their name.
type metadata struct {
	Annotations  map[string]any `json:"annotations,omitempty"`
	Dependencies []Property     `json:"dependencies,omitempty"`
	Properties   []Property     `json:"properties,omitempty"`
}

// Load reads the bundle in a directory.
func Load(dir string) (*Bundle, error) {
	files := map[string][]byte{}
	for _, sub := range []string{"manifests", "metadata"} {
		entries, err := os.ReadDir(filepath.Join(dir, sub))
		if err != nil {
			return nil, finding.Reject(finding.Manifest, finding.Position{File: dir}, "not a bundle: it has no "+sub+"/", "generate the bundle again")
		}
		for _, e := range entries {
			if e.IsDir() || ignored(sub+"/"+e.Name()) {
				continue
			}
			if files[sub+"/"+e.Name()], err = manifest.ReadText(filepath.Join(dir, sub, e.Name())); err != nil {
				return nil, err
			}
		}
	}
	return fromFiles(dir, files)
}

// FromImage reads the bundle in an image. name stands for the image in errors.
func FromImage(name string, img v1.Image) (*Bundle, error) {
	files, err := image.ReadFiles(img, "/")
	if err != nil {
		return nil, err
	}
	return fromFiles(name, files)
}

// ignored reports whether a file is a hidden one, or notes or a backup beside the metadata.
func ignored(name string) bool {
	return strings.HasPrefix(path.Base(name), ".") || path.Dir(name) == "metadata" && !manifest.HasExtension(name)
}

func fromFiles(root string, files map[string][]byte) (*Bundle, error) {
	b := &Bundle{Annotations: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		add := map[string]func(manifest.Document) error{"manifests": b.addManifest, "metadata": b.addMetadata}[path.Dir(name)]
		if add == nil || ignored(name) {
			continue
		}
		documents, err := manifest.Parse(filepath.Join(root, name), manifest.Normalize(files[name]))
		if err != nil {
			return nil, err
		}
		if len(documents) > 1 {
			return nil, finding.Reject(finding.Manifest, documents[1].At(), "OLM reads only the first document of a bundle's file, and would lose this one", "move it to a file of its own")
		}
		for _, d := range documents {
			if err := add(d); err != nil {
				return nil, err
			}
		}
	}
	if b.CSV == nil {
		return nil, finding.Reject(finding.Manifest, finding.Position{File: filepath.Join(root, "manifests")}, "the bundle has no ClusterServiceVersion", "generate the bundle again")
	}
	if b.Package() == "" {
		return nil, finding.Reject(finding.Manifest, finding.Position{File: filepath.Join(root, "metadata", "annotations.yaml")}, "the bundle names no package", "set the annotation "+packageKey)
	}
	return b, nil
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
	b.csvSource = d
	b.CSV, err = decodeCSV(o)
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
	return csv, o.Decode(csv)
}

func (b *Bundle) addMetadata(d manifest.Document) error {
	var m metadata
	if err := d.Decode(finding.Manifest, &m); err != nil {
		return err
	}
	// As in opm, the first file with each key counts.
	if len(b.Annotations) == 0 {
		for key, value := range m.Annotations {
			text, isText := value.(string)
			if !isText && value != nil { // written without quotes, as channel 4.10 often is
				if text, isText = d.Literal("annotations", key); !isText {
					return finding.Reject(finding.Manifest, d.At("annotations", key), "annotation "+key+" is not a string", "write it as one value, with commas between its items")
				}
			}
			b.Annotations[key] = text
		}
	}
	if len(b.Dependencies) == 0 {
		b.Dependencies, b.dependenciesSource = m.Dependencies, d
	}
	if len(b.Properties) == 0 {
		b.Properties = m.Properties
	}
	return nil
}

// Files returns the bundle's files by path, under operator-sdk's names.
func (b *Bundle) Files() (map[string][]byte, error) {
	annotations := map[string]any{}
	for key, value := range b.Annotations {
		annotations[key] = value
	}
	values := map[string]any{
		"manifests/" + strings.ToLower(b.Package()) + ".clusterserviceversion.yaml": withoutStatus{ClusterServiceVersion: b.CSV},
		"metadata/annotations.yaml": metadata{Annotations: annotations},
	}
	if len(b.Dependencies) > 0 {
		values["metadata/dependencies.yaml"] = metadata{Dependencies: b.Dependencies}
	}
	if len(b.Properties) > 0 {
		values["metadata/properties.yaml"] = metadata{Properties: b.Properties}
	}
	files := map[string][]byte{}
	for name, value := range values {
		var err error
		if files[name], err = yaml.Marshal(value); err != nil {
			return nil, fmt.Errorf("writing %s: %w", name, err)
		}
	}
	claims := map[string][][]byte{}
	for _, o := range b.Objects {
		text, err := yaml.Marshal(o.Object)
		if err != nil {
			return nil, fmt.Errorf("writing %s: %w", o, err)
		}
		claims[fileName(o)] = append(claims[fileName(o)], text)
	}
	for _, base := range slices.Sorted(maps.Keys(claims)) {
		// By content, so that which of several gets the plain name does not depend on their order.
		slices.SortFunc(claims[base], bytes.Compare)
		for _, text := range claims[base] {
			name := "manifests/" + base
			for n := 0; files[name] != nil; n++ {
				name = fmt.Sprintf("manifests/dup%d_%s", n, base)
			}
			files[name] = text
		}
	}
	return files, nil
}

// withoutStatus hides the CSV's status behind a field that is never written.
type withoutStatus struct {
	*v1alpha1.ClusterServiceVersion
	Status *struct{} `json:"status,omitempty"`
}

func fileName(o manifest.Object) string {
	gvk := o.GroupVersionKind()
	parts := []string{o.GetName(), gvk.Group, gvk.Version, strings.ToLower(gvk.Kind)}
	if gvk.Kind == CRDKind {
		plural, group, _ := strings.Cut(o.GetName(), ".")
		parts = []string{group, plural}
	}
	name := strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "_")
	return strings.TrimLeft(strings.NewReplacer("/", "-", ":", "-").Replace(name), ".") + ".yaml" // a hidden file would not be read
}

// Image returns the bundle's image.
func (b *Bundle) Image() (v1.Image, error) {
	files, err := b.Files()
	if err != nil {
		return nil, err
	}
	return image.FromFiles(files, b.Annotations)
}
