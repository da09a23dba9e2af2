package rehearse

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
)

// The defaults of timing in slipway.yaml.
const (
	defaultQuiet    = time.Second
	defaultSoak     = 3 * time.Second
	defaultPatience = 20 * time.Second
	sharedPatience  = time.Minute
)

// How long OLM may report an error before it counts. Upstream's caches and retries take far longer than the sandbox's.
const (
	sandboxGrace = 5 * time.Second
	sharedGrace  = 30 * time.Second
)

// setup is what the project says about how to rehearse it, read before any cluster starts.
type setup struct {
	// namespace is the operator's, and home the one that the project expects that to be.
	namespace, home string
	// watched are the two other namespaces that it may be told to watch.
	watched []string
	// modes are the install modes to try. namedModes is set if the user chose them.
	modes      []string
	namedModes bool
	// reader names the account that reads metrics, and its role.
	reader string

	prerequisites []manifest.Object
	samples       map[*plan.Release][]manifest.Object
	crds          map[*plan.Release][]apiextensionsv1.CustomResourceDefinition
	ready         map[string]string
	assertions    []assertion
	// supplied are the APIs that the sandbox stands in for. namedProfile is set if the user chose its profile.
	supplied     []supply.API
	namedProfile bool
	// standIns are the CRDs of those APIs.
	standIns []manifest.Object
	// nodes are those that the samples ask for.
	nodes []supply.Node

	timing                project.Timing
	quiet, soak, patience time.Duration
	// olmPatience is patience while OLM, the scheduler and the node are at work.
	olmPatience, grace, poll time.Duration
}

func readSetup(ctx context.Context, chain *plan.Plan, modes []string) (s *setup, err error) {
	newest := chain.Newest()
	p, config := newest.Project, newest.Project.Config
	s = &setup{
		namespace: cmp.Or(config.Install.Namespace, newest.Bundle.CSV.Annotations["operatorframework.io/suggested-namespace"], p.Namespace(),
			strings.ReplaceAll(newest.Bundle.Package(), ".", "-")+"-system"),
		samples: map[*plan.Release][]manifest.Object{}, crds: map[*plan.Release][]apiextensionsv1.CustomResourceDefinition{},
		ready: config.Samples.Ready, watched: []string{"watched", "watched-too"}, reader: "slipway-metrics-reader",
		timing: config.Timing, grace: sandboxGrace, poll: 50 * time.Millisecond,
		quiet: config.Timing.Quiet.Or(defaultQuiet), soak: config.Timing.Soak.Or(defaultSoak), patience: config.Timing.Patience.Or(defaultPatience),
	}
	s.home, s.olmPatience = s.namespace, s.patience
	if s.modes, s.namedModes, err = chooseModes(chain, modes); err != nil {
		return nil, err
	}
	if s.prerequisites, err = listed(ctx, p, config.Prerequisites, "prerequisites"); err != nil {
		return nil, err
	}
	own, err := listed(ctx, p, config.Samples.Files, "samples", "files")
	if err != nil {
		return nil, err
	}
	for _, r := range chain.Releases {
		if s.crds[r], err = r.Bundle.CRDs(); err != nil {
			return nil, err
		}
		samples := slices.Clone(own)
		if len(config.Samples.Files) == 0 {
			if samples, err = r.Bundle.Examples(); err != nil {
				return nil, err
			}
		}
		s.samples[r] = slices.DeleteFunc(samples, config.Samples.Excludes)
	}
	s.nodes = supply.Nodes(slices.Concat(s.samples[chain.Releases[0]], s.samples[newest]))
	return s, nil
}

// share adapts the setup to a cluster that others use: names of the run's own, and the pace of real nodes and of upstream OLM.
func (s *setup) share(run string) {
	s.namespace, s.watched, s.reader = run, []string{run + "-watched", run + "-watched-too"}, run+"-metrics-reader"
	s.patience = s.timing.Patience.Or(sharedPatience)
	s.olmPatience, s.grace, s.poll = 3*max(s.patience, sharedPatience), sharedGrace, 250*time.Millisecond
}

// groups are the API groups of the releases' CRDs.
func (s *setup) groups() (groups []string) {
	for _, crds := range s.crds {
		for _, crd := range crds {
			groups = append(groups, crd.Spec.Group)
		}
	}
	return groups
}

// listed reads the files that a list in slipway.yaml names.
func listed(ctx context.Context, p *project.Project, files []string, key ...string) ([]manifest.Object, error) {
	for i, file := range files {
		if !p.Has(file) {
			return nil, finding.Reject(finding.Config, p.Config.Source.At(append(key, strconv.Itoa(i))...), file+" does not exist", "name a file or directory, relative to the project")
		}
	}
	return p.ReadObjects(ctx, files)
}
