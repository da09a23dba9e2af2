package plan

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

// The defaults of timing in slipway.yaml.
const (
	defaultQuiet    = time.Second
	defaultSoak     = 3 * time.Second
	defaultPatience = 20 * time.Second
	sharedPatience  = time.Minute
)

// How long an installer may report an error before it counts. Upstream OLM's caches and retries take far longer than the sandbox's.
const (
	sandboxGrace = 5 * time.Second
	sharedGrace  = 30 * time.Second
)

// Settings are what the project says about how to rehearse it.
type Settings struct {
	// Namespace is the operator's, and Home the one that the project expects that to be.
	Namespace, Home string
	// Apart is the namespace of the samples, where the operator serves all.
	Apart string
	// Modes are the install modes to try, and NamedModes is set if the user chose them. Without OLM there is one, with no name.
	Modes      []string
	NamedModes bool
	// EndsWithFreshInstall leaves out the trials that only Helm has.
	EndsWithFreshInstall bool
	// OnlyUpgrade leaves out every trial but the first.
	OnlyUpgrade bool
	// DeepLanes is how many clusters work on the deep trials. With OnlyDeep, there are no others.
	DeepLanes int
	OnlyDeep  bool
	// Suite, if set, is the command of the user's tests, which take the place of the samples.
	Suite []string
	// MetricsReader names the account that reads the operator's metrics, and its role.
	MetricsReader string
	Prerequisites []manifest.Object
	// Ready names the condition of readiness, for a kind or for Kind/name.
	Ready      map[string]string
	Assertions []Assertion
	Timing

	// watched are the two other namespaces that the operator may be told to watch.
	watched []string
}

// Timing holds the waits of a rehearsal.
type Timing struct {
	// Quiet is how long nothing may change before samples count as settled. Unless QuietIsSet, evidence can shorten it.
	Quiet      time.Duration
	QuietIsSet bool
	// Soak is how long the manager has to stay up.
	Soak time.Duration
	// Patience bounds a wait for the operator, and InstallPatience one for the installer, the scheduler and the node.
	Patience, InstallPatience time.Duration
	// Grace is how long an installer may report an error before it counts.
	Grace time.Duration
	// Poll is the longest pause between two looks at the cluster.
	Poll time.Duration
}

// ReadSettings reads the plan's Settings, and each release's Operator. modes are the install modes that the command line names.
// mayDerive allows samples to be made up for a release that has none.
func (p *Plan) ReadSettings(ctx context.Context, modes []string, mayDerive bool) (err error) {
	newest := p.Newest()
	config := newest.Project.Config
	s := &Settings{
		Namespace:     newest.namespace(),
		Apart:         "samples",
		MetricsReader: "slipway-metrics-reader",
		Ready:         config.Samples.Ready,
		watched:       []string{"watched", "watched-too"},
		Timing: Timing{
			Quiet:      config.Timing.Quiet.Or(defaultQuiet),
			QuietIsSet: config.Timing.Quiet != "",
			Soak:       config.Timing.Soak.Or(defaultSoak),
			Patience:   config.Timing.Patience.Or(defaultPatience),
			Grace:      sandboxGrace,
			Poll:       50 * time.Millisecond,
		},
	}
	s.Home = s.Namespace
	s.InstallPatience = s.Patience
	if s.Modes, s.NamedModes, err = p.chooseModes(modes); err != nil {
		return err
	}
	if s.Prerequisites, err = listed(ctx, newest.Project, config.Prerequisites, "prerequisites"); err != nil {
		return err
	}
	own, err := listed(ctx, newest.Project, config.Samples.Files, "samples", "files")
	if err != nil {
		return err
	}
	for _, r := range p.Releases {
		if r.Operator, err = r.readOperator(); err != nil {
			return r.unusable(err)
		}
		r.Samples = slices.Clone(own)
		if len(config.Samples.Files) == 0 {
			if r.Samples, err = p.listedSamples(ctx, r); err != nil && r.isEarlier {
				r.Samples, _ = newest.Bundle.Examples() // a fault in them is reported for the new release
				p.note("the samples of %s cannot be read, so it gets those of the new release", r.Source)
			} else if err != nil {
				return err
			}
			if len(r.Samples) == 0 {
				p.findSamples(r, mayDerive)
			} else if r.HasSource() {
				p.addExamplesForStubs(r)
			}
		}
		r.Samples = slices.DeleteFunc(r.Samples, config.Samples.Excludes)
	}
	p.Settings = s
	return nil
}

// namespace is the one to install the release in.
func (r *Release) namespace() string {
	if written := r.writtenNamespace(); written != "" {
		return written
	}
	return cmp.Or(
		r.Project.Config.Install.Namespace,
		r.Bundle.CSV.Annotations["operatorframework.io/suggested-namespace"],
		r.Project.Namespace(),
		strings.ReplaceAll(r.Bundle.Package(), ".", "-")+"-system",
	)
}

// Share adapts the settings to a cluster that others use: names of the run's own, and the pace of real nodes and of upstream OLM.
func (p *Plan) Share(run string) {
	s := p.Settings
	s.Namespace, s.Apart = run, run+"-samples"
	s.watched = []string{run + "-watched", run + "-watched-too"}
	s.MetricsReader = run + "-metrics-reader"
	s.Patience = p.Newest().Project.Config.Timing.Patience.Or(sharedPatience)
	s.InstallPatience = 3 * max(s.Patience, sharedPatience)
	s.Grace = sharedGrace
	s.Poll = 250 * time.Millisecond
}

// listed reads the files that a list in slipway.yaml names.
func listed(ctx context.Context, p *project.Project, files []string, key ...string) ([]manifest.Object, error) {
	for i, file := range files {
		if !p.Has(file) {
			at := p.Config.Source.At(append(key, strconv.Itoa(i))...)
			return nil, finding.Reject(finding.Config, at, file+" does not exist", "name a file or directory, relative to the project")
		}
	}
	return p.ReadObjects(ctx, files)
}
