package static

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
)

// SecurityFix is the cure for a pod that the restricted level refuses.
const SecurityFix = "give it a securityContext with runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities.drop: [ALL] and seccompProfile.type: RuntimeDefault"

var evaluator = sync.OnceValue(func() policy.Evaluator {
	e, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // upstream's own checks
	}
	return e
})

// Unrestricted returns why Pod Security Admission would refuse a pod at the restricted level. It returns
// nothing for one that the baseline level refuses too: that asks for its privileges on purpose.
func Unrestricted(meta *metav1.ObjectMeta, pod *corev1.PodSpec) (reasons []string) {
	results := func(level api.Level) []policy.CheckResult {
		all := evaluator().EvaluatePod(api.LevelVersion{Level: level, Version: api.LatestVersion()}, meta, pod)
		return slices.DeleteFunc(all, func(r policy.CheckResult) bool { return r.Allowed })
	}
	if len(results(api.LevelBaseline)) > 0 {
		return nil
	}
	for _, r := range results(api.LevelRestricted) {
		reasons = append(reasons, r.ForbiddenDetail)
	}
	return reasons
}

func (r *Release) podSecurity() (found []finding.Finding) {
	for _, d := range r.Deployments() {
		if reasons := Unrestricted(&d.Spec.Template.ObjectMeta, &d.Spec.Template.Spec); len(reasons) > 0 {
			found = append(found, finding.New(finding.Warning, finding.PodSecurity, "a namespace that enforces the restricted level would refuse the pods of Deployment %s", d.Name).
				At(r.DeploymentPosition(d.Name, "spec", "template", "spec")).WithEvidence(reasons...).WithFix(SecurityFix))
		}
	}
	return found
}

// retired are registries, or parts of them, that no longer serve images.
var retired = []string{"gcr.io/kubebuilder/", "registry.svc.ci.openshift.org/"}

// Image is one that a bundle names, and what names it.
type Image struct {
	Name, User string
	At         finding.Position
}

// Images returns the images of a release's containers, of their RELATED_IMAGE_ variables and of its relatedImages, each once.
func (r *Release) Images() (all []Image) {
	add := func(name, user string, at finding.Position) {
		if name != "" && !slices.ContainsFunc(all, func(i Image) bool { return i.Name == name }) {
			all = append(all, Image{name, user, at})
		}
	}
	for _, d := range r.Deployments() {
		at := r.DeploymentPosition(d.Name, "spec", "template", "spec", "containers")
		for _, c := range slices.Concat(d.Spec.Template.Spec.InitContainers, d.Spec.Template.Spec.Containers) {
			add(c.Image, "container "+c.Name+" runs", at)
			for _, e := range c.Env {
				if strings.HasPrefix(e.Name, bundle.RelatedImagePrefix) {
					add(e.Value, "variable "+e.Name+" names", at)
				}
			}
		}
	}
	for _, related := range r.CSV.Spec.RelatedImages {
		add(related.Image, "relatedImages has", r.Position("spec", "relatedImages"))
	}
	return all
}

// isRetired reports whether an image is from a registry that has closed.
func (i Image) isRetired() bool {
	return slices.ContainsFunc(retired, func(prefix string) bool { return strings.HasPrefix(i.Name, prefix) })
}

func (r *Release) retiredImages() (found []finding.Finding) {
	for _, image := range r.Images() {
		if image.isRetired() {
			found = append(found, finding.New(finding.Warning, finding.Image, "%s %s, from a registry that has been retired", image.User, image.Name).
				At(image.At).WithFix("take the image from its maintainers' registry, or protect metrics with controller-runtime's own filter"))
		}
	}
	return found
}

// OldImages finds containers whose image is still tagged with the version of the release before.
func (r *Release) OldImages(previous *Release) (found []finding.Finding) {
	was, is := previous.CSV.Spec.Version.Version, r.CSV.Spec.Version.Version
	if was.Major == is.Major && was.Minor == is.Minor && was.Patch == is.Patch {
		return nil
	}
	for _, image := range r.Images() {
		if tag := image.Name[strings.LastIndex(image.Name, ":")+1:]; strings.TrimPrefix(tag, "v") == was.String() && strings.HasPrefix(image.User, "container") {
			found = append(found, finding.New(finding.Warning, finding.Image, "the bundle is of version %s, but %s %s, the image of %s", is, image.User, image.Name, previous.Name).
				At(image.At).WithFix("generate the bundle again, with --image set to this release's"))
		}
	}
	return found
}
