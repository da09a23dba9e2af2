package main

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
)

type countingDiscovery struct {
	discovery.ServerResourcesInterface
	calls int
}

func (d *countingDiscovery) ServerPreferredResources() ([]*metav1.APIResourceList, error) {
	d.calls++
	return []*metav1.APIResourceList{{GroupVersion: "v1"}}, nil
}

func TestDiscoveryIsRepeatedOnlyWhenItMayHaveChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &countingDiscovery{}
		lazy := &lazyDiscovery{ServerResourcesInterface: server}
		for _, step := range []struct {
			name   string
			change bool
			wait   time.Duration
			calls  int
		}{
			{"at first", false, 0, 1},
			{"with no change", false, syncPeriod, 1},
			{"after a CRD changed", true, syncPeriod, 2},
			{"while discovery may lag", false, discoveryLag, 3},
			{"once it is steady", false, syncPeriod, 3},
			{"after upstream's period", false, upstreamPeriod, 4},
		} {
			if step.change {
				lazy.changedAt.Store(time.Now().UnixNano())
			}
			time.Sleep(step.wait)
			if lists, err := lazy.ServerPreferredResources(); err != nil || len(lists) != 1 || server.calls != step.calls {
				t.Fatalf("%s: %d calls, want %d (%v, %v)", step.name, server.calls, step.calls, lists, err)
			}
		}
	})
}
