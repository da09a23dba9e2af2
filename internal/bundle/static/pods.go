package static

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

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
	pod = withDefaultVolumes(pod)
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

// withDefaultVolumes makes each volume with no source an emptyDir, as the API server does before admission.
func withDefaultVolumes(pod *corev1.PodSpec) *corev1.PodSpec {
	pod = pod.DeepCopy()
	for i, volume := range pod.Volumes {
		if volume.VolumeSource == (corev1.VolumeSource{}) {
			pod.Volumes[i].EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
	return pod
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
