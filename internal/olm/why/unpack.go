package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm"
)

// unpackPods explains a bundle that is being read. Its pod names the image that cannot be pulled, which the Subscription does not.
// It comes before resolution, since an old ResolutionFailed stays until the bundle is unpacked.
func (in *inquiry) unpackPods() (d *Diagnosis) {
	failure, isFailed := in.condition(v1alpha1.SubscriptionBundleUnpackFailed)
	if _, isUnpacking := in.condition(v1alpha1.SubscriptionBundleUnpacking); !isFailed && (!isUnpacking || in.isAtHead()) {
		return nil
	}
	namespace := in.sub.Spec.CatalogSourceNamespace
	for _, pod := range in.podsWith(namespace, olm.UnpackLabel, "") {
		if pod.Status.Phase == corev1.PodSucceeded || !in.mayUnpack(pod) {
			continue
		}
		t := podstate.Of(pod, in.Warnings)
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if exit := c.State.Terminated; isFailed && exit != nil && exit.ExitCode != 0 {
				t = podstate.Exiting(pod, c.Name, exit)
			}
		}
		if t.Cause != "" && t.Final != podstate.Never {
			d = in.ofPod(Unpack, "OLM cannot unpack a bundle", pod, t)
			if isFailed {
				d.Said = failure.Message
			}
			return d.fix(d.Fix+", and have OLM try again", fmt.Sprintf("kubectl -n %s delete job -l %s=%s", namespace, olm.UnpackLabel, pod.Labels[olm.UnpackLabel]), in.nudge())
		} else if !isFailed && pod.Status.Phase != corev1.PodFailed {
			d = progressing("OLM is unpacking the bundle")
		}
	}
	return d
}

// mayUnpack passes over the pods of bundles that the Subscription no longer wants, where its catalog is newer than they are.
func (in *inquiry) mayUnpack(pod *corev1.Pod) bool {
	source := in.source()
	return source == nil || !pod.CreationTimestamp.Before(&source.CreationTimestamp)
}

// isAtHead tells a BundleUnpacking that lingers from one that is meant.
func (in *inquiry) isAtHead() bool {
	return in.csv != nil && in.Question.CSV == "" && in.head().Head == in.csv.Name
}

// unpacking explains what the Subscription says of a bundle whose pod says nothing.
func (in *inquiry) unpacking() *Diagnosis {
	if failed, ok := in.condition(v1alpha1.SubscriptionBundleUnpackFailed); ok {
		return in.after(in.lastInput(), moment, stuck(Unpack, "OLM cannot unpack the bundle: %s", failed.Message).saying(failed.Message).
			fix("check that the cluster can pull the bundle's image, and that its files are within 1 MiB compressed; then have OLM try again",
				fmt.Sprintf("kubectl -n %s delete job -l %s", in.sub.Spec.CatalogSourceNamespace, olm.UnpackLabel), in.nudge()))
	}
	unpacking, ok := in.condition(v1alpha1.SubscriptionBundleUnpacking)
	if ok && strings.Contains(unpacking.Message, "pull failed") && !in.isAtHead() {
		return in.after(in.lastInput(), moment, stuck(Unpack, "OLM cannot unpack the bundle: %s", unpacking.Message).fix("push it to a registry that the cluster can read; OLM keeps trying for ten minutes"))
	}
	// Where there is a CSV, the condition may be left from that one's bundle, and upgrade has more to say.
	if ok && in.csv == nil {
		return progressing("OLM is unpacking the bundle")
	}
	return nil
}
