package project

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// plainVariants are the usual names of the variant for plain Kubernetes, best first.
var plainVariants = []string{"k8s", "kubernetes", "upstream", "community", "default", "base"}

// Rendered is what config/ would ship.
type Rendered struct {
	// Dir is the kustomization that was built.
	Dir     string
	Objects []manifest.Object
	Notes   []finding.Finding
}

// Render builds the project's kustomization, as `make bundle` would.
func (p *Project) Render() (*Rendered, error) {
	r := &Rendered{}
	dir, withSamples := p.Config.Manifests.Kustomize, false
	switch variant := slices.IndexFunc(plainVariants, func(v string) bool { return p.IsKustomization("config/manifests/" + v) }); {
	case dir != "":
		if !p.IsKustomization(dir) {
			return nil, finding.Reject(finding.Config, p.Config.Source.At("manifests", "kustomize"),
				fmt.Sprintf("%s holds no kustomization.yaml", dir), "name a kustomize directory, relative to the project")
		}
	case p.IsKustomization("config/manifests"):
		dir = "config/manifests"
	case variant >= 0:
		dir = "config/manifests/" + plainVariants[variant]
		r.Notes = append(r.Notes, finding.New(finding.Info, finding.Project, "config/manifests has variants: using %s", dir).
			WithFix("set manifests.kustomize in slipway.yaml to choose another"))
	case p.IsKustomization("config/default"):
		dir, withSamples = "config/default", true
	default:
		return nil, finding.Reject(finding.Project, finding.Position{File: p.Dir},
			"found no manifests: there is no bundle/, and no kustomization in config/manifests or config/default",
			"set manifests.bundle or manifests.kustomize in slipway.yaml")
	}

	var err error
	r.Dir = p.Path(dir)
	files := newSourceFS(p)
	if r.Objects, err = p.kustomizeThrough(files, dir); err != nil {
		return nil, err
	}
	r.Notes = slices.Concat(r.Notes, p.Config.Source.CurlyQuotes(), files.doubts)
	// operator-sdk finds the base by itself where the kustomization leaves it out.
	if base := "config/manifests/bases/" + p.Name + ".clusterserviceversion.yaml"; (p.Has(base) || p.Overlay[p.Path(base)] != nil) && len(manifest.OfKind(r.Objects, "ClusterServiceVersion")) == 0 {
		text, err := p.readText(p.Path(base))
		if err != nil {
			return nil, err
		}
		csv, err := manifest.ParseObjects(p.Path(base), text)
		if err != nil {
			return nil, err
		}
		r.Objects = append(r.Objects, csv...)
	}
	if !withSamples {
		return r, nil
	}
	samples, err := p.samples()
	r.Objects = append(r.Objects, samples...)
	return r, err
}

// Samples are the objects to try the operator on without a bundle: those that slipway.yaml chooses, or the project's.
func (p *Project) Samples() (objects []manifest.Object, err error) {
	if files := p.Config.Samples.Files; len(files) > 0 {
		objects, err = p.ReadObjects(files)
	} else {
		objects, err = p.samples()
	}
	return slices.DeleteFunc(objects, p.Config.Samples.Excludes), err
}

// samples are those that config/samples lists, or all its files where it has no list.
func (p *Project) samples() ([]manifest.Object, error) {
	const dir = "config/samples"
	if !p.IsKustomization(dir) {
		if !p.Has(dir) {
			return nil, nil
		}
		return p.ReadObjects([]string{dir})
	}
	objects, err := p.kustomize(dir)
	if err != nil && strings.Contains(err.Error(), "is empty") { // a scaffold with no API yet
		return nil, nil
	}
	return objects, err
}

// ReadObjects reads the objects of files, kustomize directories and plain directories, in order.
func (p *Project) ReadObjects(names []string) (objects []manifest.Object, err error) {
	for _, name := range names {
		var found []manifest.Object
		entries, notDir := os.ReadDir(p.Path(name))
		switch {
		case notDir != nil:
			found, err = manifest.ReadObjects(p.Path(name))
		case p.IsKustomization(name):
			found, err = p.kustomize(name)
		default:
			var files []string
			for _, e := range entries {
				if file := path.Join(name, e.Name()); !e.IsDir() && manifest.HasExtension(file) && !p.isEditorLock(file) {
					files = append(files, file)
				}
			}
			found, err = p.ReadObjects(files)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// isEditorLock reports whether an entry of a directory is a hidden link that leads nowhere.
func (p *Project) isEditorLock(name string) bool {
	return strings.HasPrefix(path.Base(name), ".") && !p.Has(name)
}

// Namespace is the one that config/default deploys to, or "".
func (p *Project) Namespace() string {
	var k struct {
		Namespace string `json:"namespace"`
	}
	if document, err := manifest.ReadOne(p.kustomization("config/default")); err == nil {
		_ = document.Decode(finding.Manifest, &k) // Render reports what is wrong with the file
	}
	return k.Namespace
}

// HasVariants reports whether config/manifests holds kustomizations for several platforms.
func (p *Project) HasVariants() bool {
	return slices.ContainsFunc(plainVariants, func(v string) bool { return p.IsKustomization("config/manifests/" + v) })
}

// WantsBase reports whether the bundle would be made from the package's base in its usual place, if that existed.
func (p *Project) WantsBase(pkg string) bool {
	text, err := manifest.ReadText(p.kustomization("config/manifests"))
	return err != nil && !p.HasVariants() && p.IsKustomization("config/default") || strings.Contains(string(text), "bases/"+pkg+".clusterserviceversion.yaml")
}

// readText reads a file through the overlay. kustomize names files with their links resolved.
func (p *Project) readText(file string) ([]byte, error) {
	resolved, _ := filepath.EvalSymlinks(p.Dir)
	for _, path := range []string{file, strings.Replace(file, resolved, p.Dir, 1)} {
		if text, ok := p.Overlay[path]; ok {
			return manifest.Normalize(text), nil
		}
	}
	return manifest.ReadText(file)
}

// IsKustomization reports whether a directory holds a kustomization.
func (p *Project) IsKustomization(dir string) bool { return p.kustomization(dir) != "" }

func (p *Project) kustomization(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if p.Has(path.Join(dir, name)) {
			return p.Path(path.Join(dir, name))
		}
	}
	return ""
}

func (p *Project) kustomize(dir string) ([]manifest.Object, error) {
	return p.kustomizeThrough(newSourceFS(p), dir)
}

func (p *Project) kustomizeThrough(files *sourceFS, dir string) ([]manifest.Object, error) {
	resources, err := runKustomize(files, p.Path(dir))
	if err != nil {
		return nil, files.explain(err, p.kustomization(dir))
	}
	var objects []manifest.Object
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, files.explain(err, p.kustomization(dir))
		}
		source := files.sourceOf(resource.GetKind(), resource.GetName())
		source.JSON = data
		o, err := source.Object()
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

var kustomizeLock sync.Mutex

// runKustomize runs one build at a time. kustomize keeps its schema in a global, and writes
// deprecation notices for every layout v3 project straight to os.Stderr.
func runKustomize(files *sourceFS, dir string) (_ resmap.ResMap, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("it crashed: %v", r)
		}
	}()
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		defer null.Close()
		defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
		os.Stderr = null
	}
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	options.Reorder = krusty.ReorderOptionUnspecified
	return krusty.MakeKustomizer(options).Run(files, dir)
}
