package plan

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/artifact"
	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// published is a release that is known by its bundle and its image, with no source.
type published struct {
	remote store.Remote
	// manager is the image as the bundle names it, and archive the file that holds it, if any.
	manager string
	archive *archive
	// optional is set when the release is rehearsed even without that image.
	optional bool
	// channels are those of its package, if it comes from a catalog.
	channels []string
}

// opener reaches a source, and unless Online no registry but its own and loopback.
func (o Options) opener(source string) artifact.Opener {
	remote := o.Remote
	if !o.Online && !o.PullsNamed {
		remote.Only = []string{}
		if ref, ok := artifact.ParseImage(source); ok {
			remote.Only = []string{ref.Context().RegistryStr()}
		}
	}
	return artifact.Opener{Remote: remote}
}

// loadGiven reads the new release from Options.BundleSource.
func (p *Plan) loadGiven(ctx context.Context, o Options) (*Release, error) {
	settings, err := project.Settings(o.Dir)
	if err != nil {
		return nil, err
	}
	found, err := o.opener(o.BundleSource).OpenBundle(ctx, o.BundleSource)
	if err != nil {
		return nil, err
	}
	r, err := newPublished(&Release{Source: o.BundleSource}, found.Bundle, settings, o)
	if err == nil && o.Version != nil {
		r.Version = *o.Version
	}
	return r, err
}

// isWithoutSource reports whether the new release is known only by its bundle, its manifests or its chart. A chart alone is built from the project around it, if there is one.
func (o Options) isWithoutSource() bool {
	if isGiven := o.BundleSource != "" || o.ManifestsSource != ""; isGiven || o.ChartSource == "" {
		return isGiven
	}
	_, err := project.Load(project.Locate(o.Dir))
	return len(o.Archives) > 0 || err != nil || strings.HasPrefix(o.ChartSource, chart.Scheme)
}

// loadGivenChart reads the new release from Options.ChartSource.
func (p *Plan) loadGivenChart(ctx context.Context, o Options) (*Release, error) {
	settings, err := project.Settings(o.Dir)
	if err == nil {
		err = p.readChartSettings(settings, o)
	}
	if err != nil {
		return nil, err
	}
	r := &Release{Source: o.ChartSource}
	if err := p.loadPublishedChart(ctx, r, settings, o); err != nil {
		return nil, err
	}
	r.Version = *cmp.Or(o.Version, &r.Version)
	return r, nil
}

// open returns the bundle or the catalog that a source is. It returns neither for a project or a git ref.
func (p *Plan) open(ctx context.Context, source string, o Options) (found artifact.Artifact, content catalog.Catalog, err error) {
	if community.IsPackage(source) {
		return openPackage(source)
	}
	isDir := isDirectory(source)
	if _, isImage := artifact.ParseImage(source); isDir && project.Is(source) || !isDir && (!isImage || p.isRef(source)) {
		return found, content, nil
	}
	if found, err = o.opener(source).Open(ctx, source); err != nil || found.Catalog == nil {
		return found, content, err
	}
	if content, err = catalog.Load(*found.Catalog); isDir && (err != nil || len(content.Bundles) == 0) {
		return artifact.Artifact{}, catalog.Catalog{}, nil
	}
	return found, content, err
}

// openPackage returns the graph of a package's directory, with the directory of each bundle in place of its image.
func openPackage(dir string) (found artifact.Artifact, content catalog.Catalog, err error) {
	p, err := community.Open(dir)
	if err != nil {
		return found, content, err
	}
	graphs, err := p.Graphs()
	if err != nil {
		return found, content, err
	}
	content = graphs[0].Catalog
	for i, b := range content.Bundles {
		if v := p.Find(b.Name); v != nil {
			content.Bundles[i].Image = v.Dir
		}
	}
	return artifact.Artifact{Catalog: new(catalog.Directory(dir))}, content, nil
}

// loadPublished reads an earlier release. It returns nil if source is no bundle, catalog, chart or file of manifests.
func (p *Plan) loadPublished(ctx context.Context, source, pick string, newest *Release, o Options) (r *Release, err error) {
	if isChart(source) {
		if p.Via != Helm {
			return nil, finding.Reject(finding.Version, finding.Position{}, "--from "+source+": only Helm installs a chart", "name a git ref or a project, or pass --via helm")
		}
		r = &Release{Source: source, isEarlier: true}
		return r, r.unusable(p.loadPublishedChart(ctx, r, newest.Project, o))
	}
	if isManifests(source) {
		if p.Via != Manifests {
			return nil, finding.Reject(finding.Version, finding.Position{}, "--from "+source+": "+p.Via.Title()+" does not install plain manifests", "name a git ref or a project, or pass --via manifests")
		}
		r = &Release{Source: source, isEarlier: true}
		return r, r.unusable(r.loadGivenManifests(ctx, newest.Project, o))
	}
	found, content, err := p.open(ctx, source, o)
	if err != nil || found.Bundle == nil && found.Catalog == nil {
		return nil, err
	}
	if !p.Via.HasBundle() {
		return nil, finding.Reject(finding.Version, finding.Position{}, "--from "+source+": only OLM installs a bundle or a catalog", "name a git ref or a project, or leave out --via")
	}
	var channels []string
	if found.Catalog != nil {
		previous, ok := content.Bundle(newest.shipped.Package(), cmp.Or(pick, previousIn(content, newest)))
		if !ok {
			return nil, finding.Reject(finding.Version, finding.Position{File: found.Catalog.Name}, "this catalog has no release of package "+newest.shipped.Package(), "pass a catalog that has one to --from")
		}
		if found.Bundle, err = filesOf(ctx, o.opener(source), *found.Catalog, previous); err != nil {
			return nil, err
		}
		for _, channel := range content.Channels {
			if channel.Package == previous.Package {
				channels = append(channels, channel.Name)
			}
		}
	}
	r = &Release{Source: source, isEarlier: true}
	if _, err = newPublished(r, found.Bundle, newest.Project, o); err != nil {
		return nil, r.unusable(err)
	}
	r.published.channels = channels
	return r, samePackage(r, newest)
}

func (p *Plan) isRef(source string) bool {
	if p.history.Repo == nil {
		return false
	}
	_, err := p.history.Repo.Resolve(source)
	return err == nil
}

// newPublished completes a release that is tried under a project's settings, though none of the project's files are its own.
func newPublished(r *Release, files *bundle.Source, settings *project.Project, o Options) (*Release, error) {
	if err := r.parse(*files); err != nil {
		return nil, err
	}
	r.Version = r.shipped.CSV.Spec.Version.Version
	r.published = &published{remote: o.opener(r.Source).Remote, optional: o.isWithoutSource()}
	r.Working = build.Working{Project: &project.Project{Dir: settings.Dir, Name: r.shipped.Package(), Config: settings.Config}, Manager: &recipe.Recipe{}}
	return r, nil
}

// channelOf returns a catalog's channel of the new release, or else the package's default.
func channelOf(content catalog.Catalog, newest *Release) catalog.Channel {
	pkg, _ := content.Package(newest.shipped.Package())
	channel, ok := content.Channel(pkg.Name, newest.shipped.Channel())
	if !ok {
		channel, _ = content.Channel(pkg.Name, pkg.DefaultChannel)
	}
	return channel
}

// previousIn names the bundle that users of that channel have: the highest below the new release, or else the head.
func previousIn(content catalog.Catalog, newest *Release) string {
	g := content.Graph(channelOf(content, newest))
	chosen := g.Head
	for _, e := range g.Ascending() {
		if g.Versions[e.Name].LT(newest.Version) {
			chosen = e.Name
		}
	}
	return chosen
}

// filesOf returns a catalog's bundle: the manifests that the catalog holds, or else those of its image.
func filesOf(ctx context.Context, opener artifact.Opener, tree catalog.Tree, b catalog.Bundle) (*bundle.Source, error) {
	manifests, csv := b.Manifests()
	if csv == nil {
		found, err := opener.OpenBundle(ctx, b.Image)
		return found.Bundle, err
	}
	s := &bundle.Source{Name: tree.Path(b.Name), Files: map[string][]byte{}}
	s.Files[bundle.AnnotationsFile] = fmt.Appendf(nil, "annotations: {%s: %q, %s: %q}", bundle.PackageKey, b.Package, bundle.ChannelsKey, anyChannel)
	for i, data := range manifests {
		s.Files[fmt.Sprintf("manifests/%d.json", i)] = data
	}
	return s, nil
}

// fetch gets the manager's image. The project's further images stand for those of that time.
func (r *Release) fetch(ctx context.Context, platform v1.Platform) error {
	content, err := r.managerContent(ctx, platform)
	switch {
	case err == nil:
		r.Images = []build.Image{{Name: r.ManagerImage, Content: content}}
	case !r.published.optional || r.published.archive != nil || ctx.Err() != nil:
		return err
	default:
		if r.NoImage, _, _ = strings.Cut(err.Error(), "\n"); finding.From(err) != nil {
			r.NoImage = finding.From(err)[0].Message
		}
		r.replaceImage(r.ManagerImage.String(), r.published.manager)
	}
	return nil
}

func (r *Release) managerContent(ctx context.Context, platform v1.Platform) (v1.Image, error) {
	if a := r.published.archive; a != nil {
		return a.image(platform)
	}
	if _, err := name.ParseReference(r.published.manager); err != nil {
		return nil, finding.Reject(finding.Image, r.shipped.DeploymentPosition(""), fmt.Sprintf("the image of the manager of %s is %q", r.Source, r.published.manager), "pass a release that names a real image to --from")
	}
	return r.published.remote.Base(ctx, r.published.manager, platform)
}

func samePackage(old, newest *Release) error {
	if was, is := old.shipped.Package(), newest.shipped.Package(); was != is {
		file := old.Project.Dir
		if old.published != nil {
			file = old.Source
		}
		return finding.Reject(finding.Version, finding.Position{File: file},
			fmt.Sprintf("%s is package %s, which OLM would never upgrade to package %s", old.Source, was, is), "pass a release of the same package to --from")
	}
	return nil
}
