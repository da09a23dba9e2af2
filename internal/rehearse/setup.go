package rehearse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/release"
)

// The defaults of timing in slipway.yaml.
const (
	defaultQuiet    = time.Second
	defaultSoak     = 3 * time.Second
	defaultPatience = 20 * time.Second
)

// setup is what the project says about how to rehearse it, read before any cluster starts.
type setup struct {
	namespace string
	// targets are the namespaces that the operator is to watch; none means all.
	targets       []string
	prerequisites []manifest.Object
	samples       map[*release.Release][]manifest.Object
	crds          map[*release.Release][]apiextensionsv1.CustomResourceDefinition
	ready         map[string]string

	quiet, soak, patience time.Duration
}

func readSetup(plan *release.Plan) (s *setup, err error) {
	newest := plan.Newest()
	p, config := newest.Project, newest.Project.Config
	s = &setup{
		namespace: cmp.Or(config.Install.Namespace, newest.Bundle.CSV.Annotations["operatorframework.io/suggested-namespace"], p.Namespace(),
			strings.ReplaceAll(newest.Bundle.Package(), ".", "-")+"-system"),
		samples: map[*release.Release][]manifest.Object{}, crds: map[*release.Release][]apiextensionsv1.CustomResourceDefinition{},
		ready: config.Samples.Ready,
		quiet: config.Timing.Quiet.Or(defaultQuiet), soak: config.Timing.Soak.Or(defaultSoak), patience: config.Timing.Patience.Or(defaultPatience),
	}
	if s.targets, err = targets(plan, s.namespace); err != nil {
		return nil, err
	}
	if s.prerequisites, err = listed(p, config.Prerequisites, "prerequisites"); err != nil {
		return nil, err
	}
	own, err := listed(p, config.Samples.Files, "samples", "files")
	if err != nil {
		return nil, err
	}
	for _, r := range plan.Releases {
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
	return s, nil
}

// listed reads the files that a list in slipway.yaml names.
func listed(p *project.Project, files []string, key ...string) ([]manifest.Object, error) {
	for i, file := range files {
		if !p.Has(file) {
			return nil, finding.Reject(finding.Config, p.Config.Source.At(append(key, fmt.Sprint(i))...), file+" does not exist", "name a file or directory, relative to the project")
		}
	}
	return p.ReadObjects(files)
}

// targets picks the first install mode that the whole chain supports. If there is none, it takes
// the oldest release's, so that OLM refuses the upgrade as it would for that release's users.
func targets(plan *release.Plan, namespace string) ([]string, error) {
	supports := func(r *release.Release, mode string) bool {
		return slices.Contains(r.Bundle.CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: v1alpha1.InstallModeType(mode), Supported: true})
	}
	config := plan.Newest().Project.Config
	mode := config.Install.Mode
	if mode != "" && !supports(plan.Newest(), mode) {
		return nil, finding.Reject(finding.Config, config.Source.At("install", "mode"), "the ClusterServiceVersion does not support "+mode, "choose a mode that it supports")
	}
	for _, releases := range [][]*release.Release{plan.Releases, plan.Releases[:1]} {
		for _, candidate := range project.InstallModes {
			if mode == "" && !slices.ContainsFunc(releases, func(r *release.Release) bool { return !supports(r, candidate) }) {
				mode = candidate
			}
		}
	}
	return map[string][]string{
		"OwnNamespace": {namespace}, "SingleNamespace": {"watched"}, "MultiNamespace": {"watched", "watched-too"},
	}[mode], nil
}

// retiredImages warns of images that the sandbox would simulate, and that no cluster can pull any more.
func retiredImages(r *release.Release) (found []finding.Finding) {
	for _, d := range r.Bundle.Deployments() {
		for _, c := range slices.Concat(d.Spec.Template.Spec.InitContainers, d.Spec.Template.Spec.Containers) {
			if strings.HasPrefix(c.Image, "gcr.io/kubebuilder/") {
				found = append(found, finding.New(finding.Warning, finding.Image, "container %s runs %s, from a registry that has been retired", c.Name, c.Image).
					At(r.Bundle.DeploymentPosition(d.Name, "spec", "template", "spec", "containers")).
					WithFix("take the image from its maintainers' registry, or protect metrics with controller-runtime's own filter"))
			}
		}
	}
	return found
}
