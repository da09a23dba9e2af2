package static

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// shutOutWebhooks finds a webhook whose pods are isolated by network policies, none of which admits the API server.
// That runs on its host's network or outside the cluster, so no selector of pods or namespaces matches it.
func (r *Release) shutOutWebhooks() (found []finding.Finding) {
	told := map[string]bool{}
	for _, w := range r.CSV.Spec.WebhookDefinitions {
		i := slices.IndexFunc(r.Deployments(), func(d v1alpha1.StrategyDeploymentSpec) bool { return d.Name == w.DeploymentName })
		if i < 0 || told[w.DeploymentName] {
			continue
		}
		pod := r.Deployments()[i].Spec.Template
		port := portNumber(ptr.Deref(w.TargetPort, intstr.FromInt32(cmp.Or(w.ContainerPort, 443))), &pod.Spec)
		var isolating []manifest.Object
		isAdmitted := pod.Spec.HostNetwork // to which no policy applies
		for _, o := range manifest.OfKind(r.Applied, "NetworkPolicy") {
			var policy networkingv1.NetworkPolicy
			if o.Decode(&policy) != nil || !selects(&policy.Spec.PodSelector, pod.Labels) {
				continue
			}
			if types := policy.Spec.PolicyTypes; len(types) > 0 && !slices.Contains(types, networkingv1.PolicyTypeIngress) {
				continue
			}
			isolating = append(isolating, o)
			for _, rule := range policy.Spec.Ingress {
				isAdmitted = isAdmitted || admitsAPIServer(rule, port, &pod.Spec)
			}
		}
		if len(isolating) == 0 || isAdmitted {
			continue
		}
		told[w.DeploymentName] = true
		f := finding.New(finding.Warning, finding.NetworkPolicy, "%s shuts the API server out of webhook %s, on a cluster that enforces it", isolating[0], w.GenerateName)
		found = append(found, f.About(finding.Object{Kind: "NetworkPolicy", Name: isolating[0].GetName()}).At(isolating[0].Source.At("spec", "ingress")).
			WithEvidence("the API server is no pod that a selector could match").WithFix("add an ingress rule for port %d that has no from", port))
	}
	return found
}

func admitsAPIServer(rule networkingv1.NetworkPolicyIngressRule, port int32, pod *corev1.PodSpec) bool {
	fromHosts := len(rule.From) == 0 || slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
		// OpenShift has a label that stands for the hosts' network.
		return peer.IPBlock != nil || strings.Contains(metav1.FormatLabelSelector(peer.NamespaceSelector), "host-network")
	})
	return fromHosts && (len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool {
		if p.Port == nil {
			return true
		}
		first := portNumber(*p.Port, pod)
		return first <= port && port <= ptr.Deref(p.EndPort, first)
	}))
}

// portNumber returns a port that a pod may know by name.
func portNumber(port intstr.IntOrString, pod *corev1.PodSpec) int32 {
	for _, c := range pod.Containers {
		for _, p := range c.Ports {
			if port.Type == intstr.String && p.Name == port.StrVal {
				return p.ContainerPort
			}
		}
	}
	return port.IntVal
}
