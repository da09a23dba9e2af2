package release

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/artifact"
	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/recipe"
)

// published is an earlier release that is known by its bundle and its image, with no source.
type published struct {
	remote store.Remote
	// manager is the image as the bundle names it.
	manager string
}

// isPublished reports whether a source is a bundle or a catalog, and no project or git ref.
func (p *Plan) isPublished(source string) bool {
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		if bundle.IsDir(source) || project.Is(source) {
			return !project.Is(source)
		}
		content, err := catalog.Outline(catalog.Directory(source), nil)
		return err == nil && len(content.Bundles) > 0
	}
	if p.repo != nil {
		if _, err := p.repo.Resolve(source); err == nil {
			return false
		}
	}
	_, isImage := artifact.ParseImage(source)
	return isImage
}

func (p *Plan) loadPublished(ctx context.Context, source string, newest *Release, o Options) (*Release, error) {
	remote := o.Remote
	if !o.Online {
		remote.Only = []string{}
		if ref, ok := artifact.ParseImage(source); ok {
			remote.Only = []string{ref.Context().RegistryStr()}
		}
	}
	opener := artifact.Opener{Remote: remote}
	found, err := opener.Open(ctx, source)
	if err == nil && found.Catalog != nil {
		found.Bundle, err = previousIn(ctx, opener, *found.Catalog, newest)
	}
	if err != nil {
		return nil, err
	}
	b, faults := found.Bundle.Parse()
	if faults != nil {
		return nil, finding.Invalid(faults)
	}
	// It is tried under the project's settings, but none of the project's files are its own.
	stranger := &project.Project{Dir: newest.Project.Dir, Name: b.Package(), Config: newest.Project.Config}
	r := &Release{Source: source, Version: b.CSV.Spec.Version.Version, shipped: b, published: &published{remote: remote}}
	r.Working = Working{Project: stranger, Manager: &recipe.Recipe{}}
	return r, samePackage(r, newest)
}

// previousIn returns the bundle that users of the new release's channel have: the highest below it, or else the head.
func previousIn(ctx context.Context, opener artifact.Opener, tree catalog.Tree, newest *Release) (*bundle.Source, error) {
	content, err := catalog.Load(tree)
	if err != nil {
		return nil, err
	}
	pkg, _ := content.Package(newest.shipped.Package())
	channel, ok := content.Channel(pkg.Name, newest.shipped.Channel())
	if !ok {
		channel, _ = content.Channel(pkg.Name, pkg.DefaultChannel)
	}
	g := content.Graph(channel)
	chosen := g.Head
	for _, e := range g.Ascending() {
		if g.Versions[e.Name].LT(newest.Version) {
			chosen = e.Name
		}
	}
	b, ok := content.Bundle(pkg.Name, chosen)
	if !ok {
		return nil, finding.Reject(finding.Version, finding.Position{File: tree.Name}, "this catalog has no release of package "+newest.shipped.Package(), "pass a catalog that has one to --from")
	}
	manifests, csv := b.Manifests()
	if csv == nil {
		found, err := opener.OpenBundle(ctx, b.Image)
		return found.Bundle, err
	}
	s := &bundle.Source{Name: tree.Path(b.Name), Files: map[string][]byte{}}
	s.Files[bundle.AnnotationsFile] = fmt.Appendf(nil, "annotations: {%s: %q, %s: %q}", bundle.PackageKey, pkg.Name, bundle.ChannelsKey, channel.Name)
	for i, data := range manifests {
		s.Files[fmt.Sprintf("manifests/%d.json", i)] = data
	}
	return s, nil
}

// fetch gets the manager's image. The project's further images stand for those of that time.
func (r *Release) fetch(ctx context.Context, newest *Release) error {
	if _, err := name.ParseReference(r.published.manager); err != nil {
		return finding.Reject(finding.Image, r.shipped.DeploymentPosition(""), fmt.Sprintf("the image of the manager of %s is %q", r.Source, r.published.manager), "pass a bundle that names a real image to --from")
	}
	content, err := r.published.remote.Base(ctx, r.published.manager, image.Host())
	r.Images = slices.Concat([]Image{{Name: r.ManagerImage, Content: content}}, newest.Images[1:])
	return err
}

func samePackage(old, newest *Release) error {
	if was, is := old.shipped.Package(), newest.shipped.Package(); was != is {
		return finding.Reject(finding.Version, finding.Position{File: old.Project.Dir},
			fmt.Sprintf("%s is package %s, which OLM would never upgrade to package %s", old.Source, was, is), "pass a release of the same package to --from")
	}
	return nil
}
