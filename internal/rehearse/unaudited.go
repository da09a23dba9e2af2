package rehearse

import (
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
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
