package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/project/gitrepo"
	"github.com/slipway-dev/slipway/internal/project/versions"
)

func (p *Plan) loadNewest(ctx context.Context, o Options) (r *Release, err error) {
	p.Via = cmp.Or(o.Via, OLM)
	if p.Via.HasBundle() && o.BundleSource != "" {
		return p.loadGiven(ctx, o)
	}
	if p.Via == Helm && o.isWithoutSource() {
		return p.loadGivenChart(ctx, o)
	}
	if p.Via == Manifests && o.ManifestsSource != "" {
		settings, err := project.Settings(o.Dir)
		if r = (&Release{Source: o.ManifestsSource}); err == nil {
			err = r.loadGivenManifests(ctx, settings, o)
		}
		r.Version = *cmp.Or(o.Version, &r.Version)
		return r, err
	}
	r = &Release{Working: build.Working{Project: o.Project}, releasing: o.Project != nil}
	if o.Project == nil {
		if r.Project, err = OpenProject(o.Dir); err != nil {
			return nil, err
		}
	}
	if err := p.loadOwn(ctx, r, o); err != nil {
		return nil, err
	}
	p.chooseVersion(r, cmp.Or(o.Version, o.VersionOfOtherWays))
	return r, nil
}

// loadOwn reads what the new release ships: what the options hand in, or else what its project has.
func (p *Plan) loadOwn(ctx context.Context, r *Release, o Options) (err error) {
	switch {
	case p.Via == Manifests:
		return r.loadManifests(ctx, o.Installer)
	case p.Via == Helm:
		named := o.Chart
		if o.ChartSource != "" {
			if named, err = o.openChart(ctx, o.ChartSource); err != nil {
				return err
			}
		}
		if err := p.readChartSettings(r.Project, o); err != nil {
			return err
		}
		return p.loadChart(ctx, r, named)
	case o.Bundle != nil:
		r.shipped = o.Bundle
		return nil
	}
	return r.loadBundle(ctx)
}

func (p *Plan) chooseVersion(r *Release, given *semver.Version) {
	var err error
	if p.history, err = versions.Read(r.Project); err != nil {
		p.Notes = append(p.Notes, finding.New(finding.Warning, finding.Version, "cannot read the project's git history: %v", err).
			WithFix("check out the previous release in another directory, and pass that to --from"))
	}
	r.commit = p.history.Head
	r.Version = p.history.Choose(r.Project, given, r.csvVersion())
}

// defaultFrom returns the tag that the CSV replaces, else the highest stable one below the new version.
func (p *Plan) defaultFrom(newest *Release) []string {
	csv := newest.shipped.CSV
	// Where the CSV is of a release that is already out, its edge is that release's, not the new one's.
	_, released := p.history.Of(csv.Spec.Version.Version)
	if _, text, ok := strings.Cut(csv.Spec.Replaces, "."); ok && (!released || csv.Spec.Version.EQ(newest.Version)) {
		version, err := project.ParseVersion(text)
		if t, ok := p.history.Of(version); err == nil && ok && version.LT(newest.Version) {
			return []string{t.Name}
		}
		p.note("the ClusterServiceVersion replaces %s, but no earlier git tag has that version", csv.Spec.Replaces)
	}
	if t, ok := p.history.Highest(func(t versions.Tag) bool { return t.Stable() && t.Version.LT(newest.Version) }); ok {
		return []string{t.Name}
	}
	return nil
}

// TagBefore names the highest stable tag below a release of the plan, or returns "".
func (p *Plan) TagBefore(version string) string {
	r := p.Release(version)
	t, _ := p.history.Highest(func(t versions.Tag) bool { return t.Stable() && t.Version.LT(r.Version) })
	return t.Name
}

// loadOld reads an earlier release from a project's directory or a git ref.
func (p *Plan) loadOld(ctx context.Context, source string, newest *Release) (r *Release, err error) {
	r = &Release{Source: source, isEarlier: true}
	if isDirectory(source) {
		r.Project, err = OpenProject(source)
	} else {
		if !newest.HasSource() {
			return nil, finding.Reject(finding.Version, finding.Position{}, "--from "+source+": there is no such directory", "name a bundle, a catalog or a chart, as a directory or in a registry")
		}
		r.Project, err = p.exportProject(ctx, r, newest)
	}
	if err != nil {
		return nil, err
	}
	t, tagged := p.history.Named(source)
	if !tagged {
		t, tagged = p.history.Highest(func(t versions.Tag) bool { return t.Commit == r.commit })
	}
	names := []string{source, t.Name, t.Version.String(), "v" + t.Version.String()}
	if !tagged {
		names = append([]string{source}, versionNames(r.Project)...)
	}
	inheritSettings(r.Project, newest.Project.Config, names...)
	if !p.Via.HasBundle() {
		r.Project.Name = newest.Project.Name // only OLM minds a new name
	}
	if err := p.loadShipped(ctx, r); err != nil {
		return nil, r.unusable(err)
	}
	if err := samePackage(r, newest); err != nil {
		return nil, err
	}
	configured, notConfigured := project.ParseVersion(r.Project.Config.Version)
	switch {
	case tagged:
		r.Version = t.Version
	case notConfigured == nil:
		r.Version = configured
	default:
		r.Version = r.declaredVersion()
	}
	return r, nil
}

// versionNames returns the versions, with and without a v, by which a user may know a release that no tag of this repository names.
func versionNames(p *project.Project) (names []string) {
	versions := []string{p.Config.Version}
	if repo, err := gitrepo.Open(p.Dir); err == nil {
		head, _ := repo.Resolve("HEAD")
		tags, _ := repo.Tags() // a directory need have no history
		for _, name := range slices.Sorted(maps.Keys(tags)) {
			if tags[name] == head {
				versions = append(versions, name)
			}
		}
	}
	r := &Release{Working: build.Working{Project: p}}
	if dir := p.BundleDir(); dir != "" {
		r.shipped, _ = bundle.Load(dir) // the settings may be there to replace it
	}
	versions = append(versions, r.declaredVersion().String())
	for _, version := range versions {
		if bare := strings.TrimPrefix(version, "v"); bare != "" {
			names = append(names, bare, "v"+bare)
		}
	}
	return names
}

// UnusableError says that an earlier release cannot be read or built. That is no fault of the new one.
type UnusableError struct {
	// Release is its git ref or directory.
	Release string
	Causes  []finding.Finding
}

func (e *UnusableError) Error() string {
	return "the earlier release " + e.Release + " cannot be built: " + finding.Invalid(e.Causes).Error()
}

// unusable keeps a fault in an earlier release's files from failing the new release. A mistake in slipway.yaml still does.
func (r *Release) unusable(err error) error {
	causes := finding.From(err)
	if r.Source == "" || !r.HasSource() && !r.isEarlier || causes == nil || causes[0].Rule == finding.Config {
		return err
	}
	return &UnusableError{Release: r.Source, Causes: causes}
}

// inheritSettings gives an earlier release what the current slipway.yaml says of it, under the first of its names that is listed there.
func inheritSettings(old *project.Project, current project.Config, names ...string) {
	config := &old.Config
	if config.Source.JSON == nil { // older than the project's slipway.yaml
		config.Sources, config.Source = current.Sources, current.Source
		config.Images = existingImages(old)
		for _, path := range []*string{&config.Manifests.Chart, &config.Manifests.Installer} {
			if !old.Has(*path) {
				*path = ""
			}
		}
	}
	for _, name := range names {
		if override, ok := current.Releases[name]; ok {
			config.Sources, config.Source = override, current.Source
			return
		}
	}
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// existingImages leaves out the images that the project began to build after this release.
func existingImages(p *project.Project) (images []project.ExtraImage) {
	for _, image := range p.Config.Images {
		if p.Has(image.Main) {
			images = append(images, image)
		}
	}
	return images
}

// exportProject reads the project as a git ref has it.
func (p *Plan) exportProject(ctx context.Context, r, newest *Release) (*project.Project, error) {
	dir, err := p.export(ctx, r)
	if err != nil {
		return nil, err
	}
	old, err := project.LoadIn(above(dir, p.history.Repo.Subdir), dir)
	if finding.From(err) != nil && !project.Is(dir) && !project.Is(newest.Project.Dir) {
		return nil, errNotShipped // only its chart or its installer makes the new release a project
	}
	return old, err
}

func (p *Plan) export(ctx context.Context, r *Release) (dir string, err error) {
	reject := func(why string) error {
		return finding.Reject(finding.Version, finding.Position{}, fmt.Sprintf("--from %s: %s", r.Source, why),
			"name a tag, branch or commit, or a project, a bundle or a catalog; a shallow clone needs `git fetch --unshallow --tags` first")
	}
	if p.history.Repo == nil {
		return "", reject("there is no such directory, and the project is in no git repository")
	}
	if r.commit, err = p.history.Repo.Resolve(r.Source); err != nil {
		return "", reject("there is no such directory or git ref")
	}
	if !p.history.Repo.HasProject(r.commit) {
		return "", reject("that commit has no " + p.history.Repo.Subdir)
	}
	root := filepath.Join(p.scratch, "source-"+strconv.Itoa(len(p.exported)))
	p.exported[root] = r.Source
	return p.history.Repo.Export(ctx, r.commit, root)
}

// Describe names a file for the user: one of an exported release as REF:path, as git does.
func (p *Plan) Describe(file string) string {
	for root, ref := range p.exported {
		if rest, ok := strings.CutPrefix(file+"/", root+"/"); ok {
			return ref + ":" + strings.TrimSuffix(rest, "/")
		}
	}
	return finding.Relative(file)
}
