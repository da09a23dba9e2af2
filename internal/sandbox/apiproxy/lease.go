package apiproxy

import (
	"context"
	"net/http"
	"regexp"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
)

const (
	// longestHold is short enough for a rollout that deadlocks on its Lease to show as one.
	longestHold   = 3 * time.Second
	leaseInterval = 20 * time.Millisecond
)

var leasePath = regexp.MustCompile(`^/apis/coordination\.k8s\.io/v1/namespaces/([^/]+)/leases/([^/]+)$`)

// holdFirstLeaseRead delays the first time that a pod reads a Lease, while another holds that.
//
// In a rollout, the new manager asks for the Lease a moment before the old one has gone, and client-go then
// sleeps for 2 to 4.4 seconds, or for up to a minute as OpenShift's operators set it. With the answer held
// until the Lease is free, its first try succeeds. To the pod, that is only a slow answer.
func holdFirstLeaseRead(leases coordinationv1.LeasesGetter, next http.Handler) http.Handler {
	type reader struct{ token, path string }
	var seen sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m := leasePath.FindStringSubmatch(r.URL.Path); m != nil {
			// Each pod has a token of its own.
			_, hasAsked := seen.LoadOrStore(reader{r.Header.Get("Authorization"), r.URL.Path}, true)
			if !hasAsked && r.Method == http.MethodGet {
				awaitRelease(r.Context(), leases.Leases(m[1]), m[2], holdFor(r))
			}
		}
		next.ServeHTTP(w, r)
	})
}

// holdFor leaves a request that has a timeout half of it.
func holdFor(r *http.Request) time.Duration {
	if timeout, err := time.ParseDuration(r.URL.Query().Get("timeout")); err == nil && timeout > 0 {
		return min(longestHold, timeout/2)
	}
	return longestHold
}

func awaitRelease(ctx context.Context, leases coordinationv1.LeaseInterface, name string, longest time.Duration) {
	// However the wait ends, the request goes on.
	_ = wait.PollUntilContextTimeout(ctx, leaseInterval, longest, true, func(ctx context.Context) (bool, error) {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		return err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "", nil
	})
}
