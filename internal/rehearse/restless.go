package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
)

// loopSample is the time between two readings of an object that keeps changing.
const loopSample = 150 * time.Millisecond

// shownFields is how many differences or objects a finding lists.
const shownFields = 5

// judgeCommotion explains a cluster that does not settle. provoked is set when the rehearsal's own nudge may be all that has changed.
func (d *driver) judgeCommotion(ctx context.Context, now moment, waiting string, provoked bool) {
	key, hot := check.HotLoop(now.Record, now.op.Operator, time.Now())
	if !hot {
		if !d.step.earlier && !provoked && d.restless != d.step.release {
			d.note(finding.New(finding.Warning, finding.Unsettled, "the cluster did not settle: still waiting for %s", waiting).
				WithFix("write only what has changed; if it just needs longer, raise timing.patience in slipway.yaml"))
		}
		return
	}
	if d.restless == d.step.release {
		return
	}
	d.restless = d.step.release
	f := finding.New(finding.Error, finding.HotLoop, "the operator never stops changing %s %s", key.GroupResource, key.Name).
		WithFix("write only what has changed, and nothing that differs on every pass, such as the time")
	evidence := []string{fmt.Sprintf("%d changes or more in %s, %s", check.LoopChanges, check.LoopWindow, after(now.waited))}
	before := d.read(ctx, now.Record, key)
	for tries := 0; before != nil && len(evidence) == 1 && tries < 10 && sleep(ctx, loopSample); tries++ {
		later := cmp.Or(d.read(ctx, now.Record, key), before)
		for i, difference := range check.Differences("", before.Object, later.Object) {
			if i == 0 && d.step.release.HasSource() {
				f.Position = d.step.release.Project.FindField(before.GetKind(), before.GroupVersionKind().Version, difference.Field)
			}
			if key.Resource == "secrets" {
				evidence = append(evidence, difference.Field)
			} else if i < shownFields {
				evidence = append(evidence, difference.String())
			}
		}
	}
	d.charge(f.WithEvidence(evidence...))
}
