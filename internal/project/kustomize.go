package project

import (
	"context"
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
	// Files are those that kustomize asked for. Some may not exist.
	Files []string
}

// Render builds the project's kustomization, as `make bundle` would.
func (p *Project) Render(ctx context.Context) (*Rendered, error) {
	dir, notes, err := p.manifestsDir()
	if err != nil {
		return nil, err
	}
	objects, files, err := p.kustomizeWithFiles(ctx, dir)
	if err != nil {
		return nil, err
	}
	r := &Rendered{Dir: p.Path(dir), Objects: objects, Notes: slices.Concat(notes, p.Config.Source.CurlyQuotes(), files.doubts)}
	r.Files = files.read
	// operator-sdk finds the base by itself where the kustomization leaves it out.
	if len(manifest.OfKind(objects, "ClusterServiceVersion")) == 0 {
		csv, err := p.baseCSV()
		if err != nil {
			return nil, err
		}
		r.Objects = append(r.Objects, csv...)
	}
	if p.Config.Manifests.Kustomize != "" || dir != "config/default" {
		return r, nil
	}
	samples, err := p.samples(ctx) // which config/manifests would have listed
	r.Objects = append(r.Objects, samples...)
	return r, err
}

// manifestsDir chooses the kustomization to build.
func (p *Project) manifestsDir() (string, []finding.Finding, error) {
	switch dir, variant := p.Config.Manifests.Kustomize, p.plainVariant(); {
	case dir != "" && !p.IsKustomization(dir):
		return "", nil, finding.Reject(finding.Config, p.Config.Source.At("manifests", "kustomize"),
			fmt.Sprintf("%s holds no kustomization.yaml", dir), "name a kustomize directory, relative to the project")
	case dir != "":
		return dir, nil, nil
	case p.IsKustomization("config/manifests"):
		return "config/manifests", nil, nil
	case variant != "":
		note := finding.New(finding.Info, finding.Project, "config/manifests has variants: using %s", variant).
			WithFix("set manifests.kustomize in slipway.yaml to choose another")
		return variant, []finding.Finding{note}, nil
	case p.IsKustomization("config/default"):
		return "config/default", nil, nil
	}
	return "", nil, finding.Reject(finding.Project, finding.Position{File: p.Dir},
		"found no manifests: there is no bundle/, and no kustomization in config/manifests or config/default",
		"set manifests.bundle or manifests.kustomize in slipway.yaml")
}

// plainVariant returns the directory below config/manifests that is for plain Kubernetes, or "".
func (p *Project) plainVariant() string {
	for _, name := range plainVariants {
		if dir := "config/manifests/" + name; p.IsKustomization(dir) {
			return dir
		}
	}
	return ""
}

// baseCSV returns the base ClusterServiceVersion in its usual place, if there is one.
func (p *Project) baseCSV() ([]manifest.Object, error) {
	file := p.Path("config/manifests/bases/" + p.Name + ".clusterserviceversion.yaml")
	if !p.Has(file) && p.Overlay[file] == nil {
		return nil, nil
	}
	text, err := p.readText(file)
	if err != nil {
		return nil, err
	}
	return manifest.ParseObjects(file, text)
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
func (p *Project) HasVariants() bool { return p.plainVariant() != "" }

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

func (p *Project) kustomize(ctx context.Context, dir string) ([]manifest.Object, error) {
	objects, _, err := p.kustomizeWithFiles(ctx, dir)
	return objects, err
}

// kustomizeWithFiles gives each object its place in the files, and returns those too.
func (p *Project) kustomizeWithFiles(ctx context.Context, dir string) ([]manifest.Object, *sourceFS, error) {
	built, files, err := p.build(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	var objects []manifest.Object
	for _, each := range built {
		source := files.sourceOf(each.Kind, each.Name)
		source.JSON = each.JSON
		o, err := source.Object()
		if err != nil {
			return nil, nil, err
		}
		objects = append(objects, o)
	}
	return objects, files, nil
}

// awaitKustomize returns when the build ends, when its context does, or when a remote base has taken too long.
// kustomize cannot be interrupted while it waits for git, so a build that is given up is left to end by itself.
func (p *Project) awaitKustomize(files *askedFS, dir string) ([]kustomized, error) {
	var resources resmap.ResMap
	var err error
	built := make(chan struct{})
	go func() {
		defer close(built)
		resources, err = runKustomize(files, p.Path(dir))
	}()
	select {
	case <-built:
	case <-files.remotes.ctx.Done():
	}
	if cause := context.Cause(files.remotes.ctx); cause != nil {
		return nil, files.remotes.explain(cause)
	}
	if err != nil {
		return nil, files.explain(err, p.kustomization(dir))
	}
	var objects []kustomized
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, files.explain(err, p.kustomization(dir))
		}
		objects = append(objects, kustomized{Kind: resource.GetKind(), Name: resource.GetName(), JSON: data})
	}
	return objects, nil
}

var kustomizeLock sync.Mutex

// runKustomize runs one build at a time. kustomize keeps its schema in a global, and writes
// deprecation notices for every layout v3 project straight to os.Stderr.
func runKustomize(files *askedFS, dir string) (_ resmap.ResMap, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("it crashed: %v", r)
		}
	}()
	kustomizeLock.Lock()
	defer kustomizeLock.Unlock()
	restoreTransport := files.remotes.intercept()
	defer restoreTransport()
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
