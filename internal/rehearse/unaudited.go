package rehearse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/report"
)

// What the stages do on a shared cluster in place of reading the audit stream, and of a registry that answers for every name.

// awaitedLease names a Lease that a pod which has gone still holds, and that the operator must
// outwait. A release may have stopped using it, so the wait has an end and no fault.
func (d *driver) awaitedLease(ctx context.Context, now moment) (waitingFor string, err error) {
	var leases coordinationv1.LeaseList
	if err := d.client.List(ctx, &leases, client.InNamespace(d.setup.namespace)); err != nil {
		return "", err
	}
	for _, lease := range leases.Items {
		holds := func(pod record.Pod) bool {
			return strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), pod.Name)
		}
		if slices.ContainsFunc(now.op.Pods, holds) {
			return "", nil
		}
		expiry := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
		for _, pod := range now.Pods {
			if holds(pod) && !pod.Ending.IsZero() && now.waited < expiry+leaderRetry {
				waitingFor = "the operator to take Lease " + lease.Name
			}
		}
	}
	return waitingFor, nil
}

// weighObjects is weigh by what has become of a sample and of what it owns. After an upgrade, either may be the old release's work.
func (d *driver) weighObjects(ctx context.Context, now moment, s *sample, version string, related []record.Key, e evidence) (verdict, error) {
	v := verdict{sample: s, outcome: report.Reconciled, acted: true}
	controller, n := reconciles(e.counters, s.GetKind())
	probe, isNew := e.probes[s], d.step.name != stageUpgrade
	switch {
	case isNew && len(related) > 1:
		v.detail = "it now owns " + related[1].String()
	case isNew && version != s.GetResourceVersion():
		v.detail = "it was written to after its creation"
	case probe != nil && !slices.Contains([]string{"", string(probe.uid)}, string(now.Objects[probe.operand].UID)):
		v.detail = probe.operand.String() + " was restored when deleted"
	case d.step.name == stageFreshInstall && d.actedOn[id(s.Object)]:
		return d.ignored(s, "it is unchanged, and owns nothing"), nil
	case n > 0:
		v.detail, v.acted = fmt.Sprintf("controller %s has counted %d reconciles", controller, n), false
	default:
		v = verdict{sample: s, outcome: report.Blocked, open: true, deniable: true, detail: "there is no sign of a reconcile that shows without the audit stream"}
		if probe == nil {
			var err error
			e.probes[s], err = d.breakOperand(ctx, now, s, related[1:])
			return v, err
		}
	}
	return v, nil
}

// redirectPods gives pods that ask for one of the further images the build that was pushed for it.
func (d *driver) redirectPods(ctx context.Context, now moment) {
	for _, pod := range now.SortedPods() {
		if !pod.Ending.IsZero() || d.redirected[pod.UID] {
			continue
		}
		next, changed := pod.DeepCopy(), false
		for _, containers := range [][]corev1.Container{next.Spec.InitContainers, next.Spec.Containers} {
			for i, c := range containers {
				if image, ok := d.step.release.Relocated(c.Image); ok {
					containers[i].Image, changed = image, true
					d.note(finding.New(finding.Info, finding.Image, "pods that ask for %s were changed to run its build in %s", c.Image, d.Destination.Prefix))
				}
			}
		}
		d.redirected[pod.UID] = !changed || d.client.Patch(ctx, next, client.StrategicMergeFrom(pod.Pod)) == nil
	}
}

// unpullable returns the obstacle of a pod of this install whose image the cluster cannot get.
func (d *driver) unpullable(now moment, planned bool) error {
	if !d.shared() { // the sandbox simulates what it cannot pull
		return nil
	}
	for _, pod := range now.SortedPods() {
		isOperators := slices.ContainsFunc(now.op.Pods, func(p record.Pod) bool { return p.UID == pod.UID })
		if why := pod.PullFailure(); why != "" && pod.Ending.IsZero() && time.Since(pod.Seen) > d.setup.grace && (isOperators || !planned && pod.Seen.After(d.installed)) {
			return obstacle(finding.New(finding.Warning, finding.Cluster, "the cluster cannot pull an image of pod %s", pod.Name).WithEvidence(why).
				WithFix("let the nodes pull from --registry with no secret of a namespace, and hand in other images with --image-archive"))
		}
	}
	return nil
}
