package conformance

import (
	"flag"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sim/olm/controller"
	"github.com/slipway-dev/slipway/internal/testenv"
)

var (
	update   = flag.Bool("update", false, "record the snapshots from the cluster of SLIPWAY_TEST_KUBECONFIG, which must run upstream's OLM")
	together = flag.Int("together", 12, "how many scenarios run at a time")
)

var must = testenv.Must

func TestMain(m *testing.M) {
	if code, ok := sandbox.Main(controller.AddOn); ok {
		os.Exit(code)
	}
	m.Run()
}

func TestConformance(t *testing.T) {
	scenarios := loadScenarios(t)
	c := connect(t)
	// Every second scenario is left to the long run, unless scenarios or a cluster are named.
	named := os.Getenv("SLIPWAY_TEST_KUBECONFIG") != "" || strings.Contains(flag.Lookup("test.run").Value.String(), "/")
	play := func(s source) {
		t.Run(s.name, func(t *testing.T) {
			if !named && slices.Index(scenarios, s)%2 == 1 {
				testenv.Long(t)
			}
			newRun(t, c, s).play()
		})
	}

	// Not t.Parallel, whose limit is the number of processors: a scenario mostly waits.
	var running sync.WaitGroup
	slots := make(chan struct{}, max(*together, 1))
	for _, s := range scenarios {
		if !s.apart {
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots }()
				play(s)
			})
		}
	}
	running.Wait()
	for _, s := range scenarios {
		if s.apart {
			play(s)
		}
	}
}
