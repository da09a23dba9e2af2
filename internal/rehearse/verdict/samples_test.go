package verdict

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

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
			heldUp := func(o manifest.Object, detail string) check.HeldUp {
				if c.outcome == report.Invalid {
					return check.Invalid(o, detail)
				}
				return check.HeldUp{Cause: detail, Sample: o, Warning: finding.New(finding.Warning, finding.Sample, "sample %s is blocked: %s", o, detail)}
			}
			j := NewJudge(report.New(), nil, record.Cluster{Signals: record.Audit}, time.Time{})
			for _, stage := range []string{report.StageUpgrade, report.StageFreshInstall} {
				j.noteHeldUp(stage, heldUp(peer("a"), c.a))
				j.noteHeldUp(stage, heldUp(peer("b"), c.b))
			}
			var got []string
			for _, f := range j.Report.Findings {
				got = append(got, f.Message)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
