package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

// Chart is a release as Helm installs it.
type Chart struct {
	*chart.Chart
	// Options are those of a fresh install, and Rendering is what they come to.
	Options chart.Options
	*chart.Rendering
	// Beside are CRDs that the chart lacks, and that users apply before each install and upgrade.
	Beside []manifest.Object
	// Variants are the chart's ci/*-values.yaml.
	Variants []Variant

	// Upgraded is the chart with the values that the oldest release was installed with, which its users keep.
	Upgraded *chart.Rendering
	// Reused is the same with the last release's defaults too, as `helm upgrade --reuse-values` has it.
	// If that does not render, Unreusable says why. Both are nil for the oldest release.
	Reused     *chart.Rendering
	Unreusable []finding.Finding
}

// Variant is a further set of values to install with.
type Variant struct {
	// Name is its file's, in the chart.
	Name    string
	Values  chart.Values
	Objects []manifest.Object
}

// chartSettings are what all the releases of a plan are installed with.
type chartSettings struct {
	chart.Options
	remote store.Remote
	online bool
}

// readChartSettings leaves the release and the namespace to the first chart, unless the project names them.
func (p *Plan) readChartSettings(settings *project.Project, o Options) error {
	values, err := ValuesOf(settings, o.Values, o.Set)
	p.charts = &chartSettings{online: o.Online || o.PullsNamed, remote: o.opener("").Remote, Options: chart.Options{
		Release: settings.Config.Helm.Release, Namespace: cmp.Or(settings.Config.Install.Namespace, settings.Namespace()),
		Values: values, Kubernetes: o.Kubernetes,
	}}
	return err
}

// ValuesOf returns those of slipway.yaml, with further files and assignments over them.
func ValuesOf(p *project.Project, files, assignments []string) (values chart.Values, err error) {
	config := p.Config.Helm
	var own []string
	for _, file := range config.Values {
		own = append(own, p.Path(file))
	}
	for _, file := range slices.Concat(own, files) {
		if values, err = values.WithFile(file); err != nil {
			return values, err
		}
	}
	for i, assignment := range slices.Concat(config.Set, assignments) {
		var at finding.Position
		if i < len(config.Set) {
			at = p.Config.Source.At("helm", "set", strconv.Itoa(i))
		}
		if values, err = values.With(assignment, at); err != nil {
			return values, err
		}
	}
	return values, nil
}

// errNotShipped is for an earlier release that did not yet ship in the plan's way.
var errNotShipped = errors.New("it does not ship this way")

// loadChart reads the chart of a release's project. named takes the place of the one that is found.
func (p *Plan) loadChart(ctx context.Context, r *Release, named *chart.Chart) (err error) {
	found := r.Project.FindCharts()
	switch {
	case named != nil:
	case found.Operator != "":
		if named, err = chart.Read(found.Operator); err != nil {
			return err
		}
	case r.isEarlier:
		return errNotShipped
	default:
		return finding.Reject(finding.Project, finding.Position{File: r.Project.Dir}, "found no chart that installs this project's operator",
			"name it with --chart, or as manifests.chart in slipway.yaml; `slipway generate chart` makes one")
	}
	if err := p.renderChart(ctx, r, named); err != nil {
		return err
	}
	if len(manifest.OfKind(r.Chart.Objects(), bundle.CRDKind)) == 0 {
		if r.Chart.Beside, err = p.crdsBeside(ctx, r, found.CRDs); err != nil {
			return err
		}
	}
	return r.describeChart()
}

// renderChart settles the values that a release's chart is installed with, and renders it.
func (p *Plan) renderChart(ctx context.Context, r *Release, c *chart.Chart) (err error) {
	s := p.charts
	s.Release = cmp.Or(s.Release, releaseName(c.Name))
	s.Namespace = cmp.Or(s.Namespace, s.Release+"-system")
	r.Chart = &Chart{Options: s.Options}
	note := func(at finding.Position, format string, args ...any) {
		r.notes = append(r.notes, finding.New(finding.Info, finding.Chart, format, args...).At(at))
	}
	set := func(assignment string) { // which is made of a key that the chart has
		r.Chart.Options.Values, _ = r.Chart.Options.Values.With(assignment, finding.Position{})
	}

	if path := c.SwitchOf("cert-manager", s.Values); path != "" {
		set(path + "=false")
		note(c.At(chart.MetadataFile, "dependencies"), "the dependency cert-manager is turned off, with %s=false: the sandbox stands in for it", path)
	}
	if !s.online {
		var hadRemote bool
		if c, hadRemote = c.WithoutRemoteSchema(); hadRemote {
			note(finding.Position{File: c.Origin}, "the values were not checked against the chart's schema, which has parts on the web: that takes --online")
		}
	}
	if err := r.Chart.readVariants(c); err != nil {
		return err
	}
	all := []chart.Values{r.Chart.Options.Values}
	for _, variant := range r.Chart.Variants {
		all = append(all, variant.Values)
	}
	if r.Chart.Chart, err = c.WithDependencies(ctx, s.remote, all...); err != nil {
		return err
	}

	r.Chart.Rendering, err = r.Chart.Render(ctx, r.Chart.Options)
	if err != nil && len(r.Chart.Variants) > 0 { // it may require a value, which the project's own tests give it
		first := r.Chart.Variants[0]
		if rendering, ok := r.Chart.renderWith(ctx, first.Values); ok {
			r.Chart.Options.Values, r.Chart.Rendering, r.Chart.Variants, err = first.Values, rendering, r.Chart.Variants[1:], nil
			note(finding.Position{File: c.Path(first.Name)}, "the chart does not render with its defaults alone, so it is installed with these values")
		}
	}
	if err != nil {
		return err
	}
	if len(manifest.OfKind(r.Chart.Objects(), bundle.CRDKind)) == 0 {
		if assignment := r.Chart.CRDSwitch(ctx, r.Chart.Options); assignment != "" {
			set(assignment)
			key, _, _ := strings.Cut(assignment, "=")
			note(c.At(chart.ValuesFile, key), "the chart has no CRDs by default, so it is installed with --set %s", assignment)
			for i, variant := range r.Chart.Variants {
				r.Chart.Variants[i].Values, _ = variant.Values.With(assignment, finding.Position{})
			}
			r.Chart.Rendering, err = r.Chart.Render(ctx, r.Chart.Options)
		}
	}
	return err
}

func (c *Chart) renderWith(ctx context.Context, values chart.Values) (*chart.Rendering, bool) {
	o := c.Options
	o.Values = values
	rendering, err := c.Render(ctx, o)
	return rendering, err == nil
}

// releaseName is what a user would call a release of a chart. Most charts then name their objects after the chart alone.
func releaseName(chartName string) string {
	const longest = 53
	name := strings.ReplaceAll(strings.ToLower(chartName), "_", "-")
	return strings.TrimRight(name[:min(len(name), longest)], "-.")
}

// readVariants reads the files of values that chart-testing would install a chart with.
func (c *Chart) readVariants(source *chart.Chart) error {
	names, _ := fs.Glob(os.DirFS(source.Origin), "ci/*-values.yaml") // the pattern is valid, and an archive has none
	for _, name := range names {
		values, err := c.Options.Values.WithFile(source.Path(name))
		if err != nil {
			return err
		}
		c.Variants = append(c.Variants, Variant{Name: name, Values: values})
	}
	return nil
}

// crdsBeside returns the CRDs of an operator whose chart has none: those of a chart of their own, or else the project's files.
func (p *Plan) crdsBeside(ctx context.Context, r *Release, crdChart string) (crds []manifest.Object, err error) {
	origin := crdChart
	if crdChart != "" {
		c, err := chart.Read(crdChart)
		if err != nil {
			return nil, err
		}
		rendering, err := c.Render(ctx, chart.Options{Release: releaseName(c.Name), Namespace: p.charts.Namespace, Kubernetes: p.charts.Kubernetes})
		if err != nil {
			return nil, err
		}
		crds = rendering.Objects()
	} else {
		origin = r.Project.Path("config/crd/bases")
		if crds, err = r.Project.ReadObjects(ctx, r.Project.CRDFiles()); err != nil {
			return nil, err
		}
	}
	if crds = manifest.OfKind(crds, bundle.CRDKind); len(crds) > 0 {
		r.notes = append(r.notes, finding.New(finding.Info, finding.Chart, "the operator's chart has no CRDs, so these are applied before each install and upgrade").
			At(finding.Position{File: origin}))
	}
	return crds, nil
}

// describeChart derives the bundle that describes the rendered chart to the rest of a rehearsal.
func (r *Release) describeChart() error {
	c := r.Chart
	r.manifests = &plainManifests{path: c.Origin, objects: slices.Concat(c.Beside, c.CRDs, c.Manifest)}
	if len(r.manifests.ownDeployments()) == 0 {
		return finding.Reject(finding.Chart, finding.Position{File: c.Origin}, "the chart renders no Deployment, so there is no operator to install",
			"turn the manager on with --set or --values, or name the operator's chart with --chart")
	}
	return r.deriveBundle()
}

// loadPublishedChart reads a release that is known only by its chart, and is tried under a project's settings.
func (p *Plan) loadPublishedChart(ctx context.Context, r *Release, settings *project.Project, o Options) error {
	c, err := o.openChart(ctx, r.Source)
	if err != nil {
		return err
	}
	r.published = &published{remote: o.opener(strings.TrimPrefix(r.Source, chart.Scheme)).Remote, optional: o.isWithoutSource()}
	r.Working = build.Working{Project: &project.Project{Dir: settings.Dir, Name: cmp.Or(settings.Name, c.Name), Config: settings.Config}, Manager: &recipe.Recipe{}}
	if err := p.renderChart(ctx, r, c); err != nil {
		return err
	}
	// The operator's version is the app's, if that is one. A chart may count its own versions apart.
	if r.Version, err = project.ParseVersion(c.AppVersion); err != nil {
		r.Version, _ = semver.ParseTolerant(c.Version) // Helm has validated it
	}
	return r.describeChart()
}

func (o Options) openChart(ctx context.Context, source string) (*chart.Chart, error) {
	if reference, inRegistry := strings.CutPrefix(source, chart.Scheme); inRegistry {
		return chart.Pull(ctx, o.opener(reference).Remote, source)
	}
	return chart.Read(source)
}

// linkCharts renders each chart as an upgrade from the one before it would. The releases have their versions by then.
func (p *Plan) linkCharts(ctx context.Context) (err error) {
	if err := p.stampCharts(ctx); err != nil {
		return err
	}
	kept := p.Releases[0].Chart.Options.Values
	for _, r := range p.Releases {
		c, previous := r.Chart, p.Before(r)
		c.Upgraded = c.Rendering
		if previous == nil {
			continue
		}
		o := c.Options
		o.Values = kept
		if !reflect.DeepEqual(kept.Table(), c.Options.Values.Table()) {
			if c.Upgraded, err = c.Render(ctx, o); err != nil {
				return r.unusable(err)
			}
		}
		if r == p.Newest() && !p.SameSource {
			o.DefaultsOf = previous.Chart.Chart
			c.Reused, err = c.Render(ctx, o)
			c.Unreusable = finding.From(err)
		}
	}
	newest := p.Newest().Chart
	for i, variant := range newest.Variants {
		o := newest.Options
		o.Values = variant.Values
		rendering, err := newest.Render(ctx, o)
		for j, f := range finding.From(err) {
			finding.From(err)[j].Message = fmt.Sprintf("with %s, %s", variant.Name, f.Message)
		}
		if err != nil {
			return err
		}
		newest.Variants[i].Objects = rendering.Objects()
	}
	p.noteLaggingChart()
	return nil
}

// stampCharts gives a chart its release's version where it has the same as the one before. Such a version is a
// placeholder which the project's packaging fills in, and users' objects may have it in a label that cannot change.
func (p *Plan) stampCharts(ctx context.Context) (err error) {
	var earlier chart.Chart
	for _, r := range p.Releases {
		written := *r.Chart.Chart
		version, appVersion := written.Version, written.AppVersion
		if version == earlier.Version {
			version = r.Version.String()
		}
		if appVersion == earlier.AppVersion && appVersion != "" {
			appVersion = r.Version.String()
		}
		earlier = written
		if !r.HasSource() || version == written.Version && appVersion == written.AppVersion {
			continue
		}
		r.Chart.Chart = written.Stamped(version, appVersion)
		if r.Chart.Rendering, err = r.Chart.Render(ctx, r.Chart.Options); err != nil {
			return r.unusable(err)
		}
		if err := r.describeChart(); err != nil {
			return r.unusable(err)
		}
	}
	return nil
}

// noteLaggingChart says so if the new release is tagged, and its chart still names the release before it.
func (p *Plan) noteLaggingChart() {
	r := p.Newest()
	named, err := project.ParseVersion(r.Chart.AppVersion)
	_, isReleased := p.history.Of(named)
	if tag, isTagged := p.history.Of(r.Version); err == nil && isReleased && isTagged && named.LT(r.Version) {
		f := finding.New(finding.Info, finding.Chart, "at tag %s, the chart is still that of %s, so users get this release with a later chart than was rehearsed", tag.Name, r.Chart.AppVersion)
		p.Notes = append(p.Notes, f.At(r.Chart.At(chart.MetadataFile, "appVersion")))
	}
}

// HookAppliesCRDs reports whether a hook of an upgrade may write CRDs, as charts do that keep theirs in crds/.
func (c *Chart) HookAppliesCRDs() bool {
	isUpgradeJob := func(o manifest.Object) bool {
		events := chart.HookEvents(o)
		return o.GetKind() == "Job" && (slices.Contains(events, "pre-upgrade") || slices.Contains(events, "post-upgrade"))
	}
	roles, _ := manifest.DecodeKind[rbacv1.ClusterRole](c.Objects(), "ClusterRole") // a broken one grants nothing
	return slices.ContainsFunc(c.Hooks, isUpgradeJob) && slices.ContainsFunc(roles, func(role rbacv1.ClusterRole) bool {
		return slices.ContainsFunc([]string{"update", "patch"}, func(verb string) bool {
			return slices.ContainsFunc(permission.Expand("", role.Rules), func(n permission.Need) bool {
				return slices.Contains([]string{verb, "*"}, n.Verb) && slices.Contains([]string{"customresourcedefinitions", "*"}, n.Resource) &&
					slices.Contains([]string{"apiextensions.k8s.io", "*"}, n.Group)
			})
		})
	})
}

// AppliesCRDs reports whether crds/ is to be applied before an upgrade to a release: because its users are told to, or
// on behalf of a hook, whose image the cluster may lack.
func (p *Plan) AppliesCRDs(r *Release) bool {
	return p.Newest().Project.Config.Helm.ApplyCRDs || r.Chart.HookAppliesCRDs()
}
