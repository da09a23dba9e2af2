package static

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// hostPorts finds a Deployment whose new pod starts beside the old one, though both want the same port of the node.
func (r *Release) hostPorts() (found []finding.Finding) {
	for _, d := range r.Deployments() {
		port := hostPort(&d.Spec.Template.Spec)
		strategy := d.Spec.Strategy
		surge := ptr.Deref(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}).MaxSurge, intstr.FromInt32(1))
		if port == "" || strategy.Type == appsv1.RecreateDeploymentStrategyType || scaled(surge, 1) == 0 {
			continue
		}
		f := finding.New(finding.Warning, finding.HostPort,
			"Deployment %s is updated by starting a second pod, and two pods cannot bind port %s of one node", d.Name, port)
		found = append(found, f.About(finding.Object{Kind: "Deployment", Name: d.Name}).At(r.DeploymentPosition(d.Name, "spec", "template", "spec", "hostNetwork")).
			WithEvidence("with no other node to go to, the new pod never becomes Ready, and the old one is never stopped").
			WithFix("give the Deployment the strategy Recreate"))
	}
	return found
}

// hostPort returns a port of its node that a pod listens on, or "".
func hostPort(pod *corev1.PodSpec) string {
	for _, c := range pod.Containers {
		for _, port := range c.Ports {
			if port.HostPort != 0 || pod.HostNetwork {
				return fmt.Sprint(cmp.Or(port.HostPort, port.ContainerPort))
			}
		}
		for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe} {
			switch {
			case probe == nil || !pod.HostNetwork:
			case probe.HTTPGet != nil:
				return probe.HTTPGet.Port.String()
			case probe.TCPSocket != nil:
				return probe.TCPSocket.Port.String()
			}
		}
	}
	return ""
}

// scaled returns a number, or a percentage of some pods. It rounds up, as Kubernetes does for surges and budgets.
func scaled(value intstr.IntOrString, pods int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&value, pods, true) // the API server refuses any other text
	return n
}

// StrictBudget returns the warning for a disruption budget that lets none of its pods be evicted, even when all are Ready.
func StrictBudget(budget *policyv1.PodDisruptionBudget, pods int) (f finding.Finding, isStrict bool) {
	var rule string
	switch spec := budget.Spec; {
	case pods == 0:
		return f, false
	case spec.MaxUnavailable != nil && scaled(*spec.MaxUnavailable, pods) == 0:
		rule = "maxUnavailable: " + spec.MaxUnavailable.String()
	case spec.MinAvailable != nil && scaled(*spec.MinAvailable, pods) >= pods:
		rule = "minAvailable: " + spec.MinAvailable.String()
	default:
		return f, false
	}
	f = finding.New(finding.Warning, finding.DisruptionBudget, "PodDisruptionBudget %s lets no pod be evicted, so their nodes cannot be drained", budget.Name)
	return f.About(finding.Object{Group: policyv1.GroupName, Kind: "PodDisruptionBudget", Name: budget.Name}).
		WithEvidence(fmt.Sprintf("%s, and the number of pods is %d", rule, pods)).WithFix("set maxUnavailable: 1, or run more replicas than it keeps"), true
}

func (r *Release) strictBudgets() (found []finding.Finding) {
	for _, o := range manifest.OfKind(r.Applied, "PodDisruptionBudget") {
		var budget policyv1.PodDisruptionBudget
		if o.Decode(&budget) != nil {
			continue
		}
		pods := 0
		for _, d := range r.Deployments() {
			if selects(budget.Spec.Selector, d.Spec.Template.Labels) {
				pods += int(ptr.Deref(d.Spec.Replicas, 1))
			}
		}
		if f, isStrict := StrictBudget(&budget, pods); isStrict {
			found = append(found, f.At(o.Source.At("spec")))
		}
	}
	return found
}

func selects(selector *metav1.LabelSelector, podLabels map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(podLabels))
}
