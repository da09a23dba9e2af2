package check

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Leader finds a rollout in which a new pod is not Ready, and asks for a lock that a pod of the release before still holds.
func Leader(all *record.Activity, s Subject) (finding.Finding, bool) {
	for _, asked := range slices.Backward(current(s.Operator)) {
		waiting := all.Pods[asked.Pod]
		if asked.Resource != "leases" && asked.Resource != "configmaps" || asked.Name == "" || waiting.Pod == nil || waiting.Ready() {
			continue
		}
		holder, held := holderOf(all, asked.Key)
		if held && holder.Ending.IsZero() && !slices.ContainsFunc(s.Pods, func(p record.Pod) bool { return p.UID == holder.UID }) {
			return finding.New(finding.Error, finding.Leader, "the rollout deadlocks: the new pod is not Ready until it leads, and the old one leads until the new one is Ready").
				At(s.find("leader.Become(", "AddReadyzCheck(")).WithEvidence("pod "+holder.Name+" holds "+asked.Key.String(), "pod "+waiting.Name+": "+all.Trouble(waiting).Cause).
				WithFix("have the readiness check pass without leadership, or give the Deployment the strategy Recreate"), true
		}
	}
	return finding.Finding{}, false
}

// holderOf returns the pod that last renewed a Lease, or that owns a ConfigMap for life.
func holderOf(all *record.Activity, lock record.Key) (record.Pod, bool) {
	if i := slices.IndexFunc(all.Objects[lock].Owners, func(o metav1.OwnerReference) bool { return o.Kind == "Pod" }); i >= 0 {
		pod, known := all.Pods[all.Objects[lock].Owners[i].UID]
		return pod, known
	}
	for _, r := range slices.Backward(all.Requests) {
		if r.Key == lock && r.Resource == "leases" && r.Succeeded() && r.Verb != "get" {
			pod, known := all.Pods[r.Pod]
			return pod, known
		}
	}
	return record.Pod{}, false
}
