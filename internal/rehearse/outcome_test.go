package rehearse

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

func newDriver() *driver {
	return &driver{
		rehearsal: &rehearsal{report: report.New()}, heldUp: map[string][]heldUp{},
		step: step{name: stageFreshInstall, release: &plan.Release{}},
	}
}

func peer(name string) manifest.Object {
	return manifest.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Peer", "metadata": map[string]any{"name": name},
	}}}
}

func TestOneCauseGivesOneWarning(t *testing.T) {
	const bound = "Maximum boundary value must be of type integer with format int32 in "
	for _, c := range []struct {
		name    string
		outcome report.Outcome
		a, b    string
		want    []string
	}{{
		"the same refusal of two names", report.Invalid, `Peer "a" is invalid: no port`, `Peer "b" is invalid: no port`,
		[]string{`sample Peer a is invalid, and was skipped: Peer "a" is invalid: no port, and 1 more like it`},
	}, {
		"bounds that do not fit their format", report.Invalid, bound + "spec.asn", bound + "spec.routers[0].asn",
		[]string{"sample Peer a is invalid, and was skipped: " + bound + "spec.asn, and 1 more like it"},
	}, {
		"two refusals", report.Invalid, "no port", "no host",
		[]string{"sample Peer a is invalid, and was skipped: no port", "sample Peer b is invalid, and was skipped: no host"},
	}, {
		"the same block", report.Blocked, "no database", "no database",
		[]string{"sample Peer a is blocked: no database, and 1 more like it"},
	}} {
		t.Run(c.name, func(t *testing.T) {
			d := newDriver()
			for range 2 { // as in two stages
				d.recordOutcome(peer("a"), c.outcome, c.a, "")
				d.recordOutcome(peer("b"), c.outcome, c.b, "")
			}
			var got []string
			for _, f := range d.report.Findings {
				got = append(got, f.Message)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheReasonNamesASampleThatTheOperatorServes(t *testing.T) {
	verdicts := []verdict{
		{sample: &sample{Object: peer("a")}, detail: "no controller watches its kind", unserved: true},
		{sample: &sample{Object: peer("b")}, detail: "its pod is not Ready"},
	}
	for n, want := range map[int]string{
		0: "there is no sample to try the operator on",
		1: "no sample was reconciled: Peer a is blocked: no controller watches its kind",
		2: "no sample was reconciled: Peer b is blocked: its pod is not Ready",
	} {
		if got := newDriver().whyNoneReconciled(verdicts[:n]).Message; got != want {
			t.Errorf("of %d samples: got %q, want %q", n, got, want)
		}
	}
}
