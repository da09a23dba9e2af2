package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/verdict"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/sim/olm/controller"
	"github.com/slipway-dev/slipway/internal/sim/olmv1/extensions"
)

// inSandbox runs the trials in sandboxes that are started for them. If the operator turns out to
// need an API that can be supplied, they begin again in sandboxes that have it.
func (r *rehearsal) inSandbox(ctx context.Context) error {
	boxes, err := r.buildAndStart(ctx)
	for err == nil {
		var judge *verdict.Judge
		judge, err = r.runInSandboxes(ctx, boxes)
		again, isRerun := errors.AsType[*rerun](err)
		if !isRerun {
			return errors.Join(err, r.finishWith(ctx, judge, boxes))
		}
		if err := boxes.stop(); err != nil {
			return err
		}
		if len(r.record.Discovered) == 0 {
			r.record.ProgressWithout = progressOf(judge.Report)
		}
		for _, need := range again.needs {
			r.supply(need)
			r.record.Discovered = append(r.record.Discovered, record.Discovery{API: need.API, Why: need.Why})
		}
		r.report.Stages = slices.DeleteFunc(r.report.Stages, func(s report.Stage) bool { return s.Name == report.StageSandbox })
		boxes, err = r.start(ctx, "Starting again, with "+again.needs[0].API.Title())
	}
	return err
}

func (r *rehearsal) runInSandboxes(ctx context.Context, boxes *sandboxes) (*verdict.Judge, error) {
	var lanes []*lane
	for i, starting := range boxes.all {
		if i > 0 && !boxes.first().Isolated() {
			break // two managers on the host would fight over their ports and files
		}
		lanes = append(lanes, &lane{
			open: func(ctx context.Context) (*cluster.Cluster, error) {
				box, err := starting.wait(ctx)
				if err != nil {
					return nil, err
				}
				return cluster.OfSandbox(box, r.supplies.apis), nil
			},
			ended: func() error { return fmt.Errorf("the sandbox failed: %w", starting.box.Wait()) },
		})
	}
	if r.Suite != nil {
		lanes[0].suite, r.suiteIsDue = r.suiteIn(boxes.first()), make(chan struct{})
	}
	return r.runTrials(ctx, cluster.OfSandbox(boxes.first(), r.supplies.apis).Cluster, lanes)
}

// finishWith takes the report from the last run of the trials, and stops or keeps its sandboxes.
func (r *rehearsal) finishWith(ctx context.Context, judge *verdict.Judge, boxes *sandboxes) (err error) {
	box := boxes.first()
	isUp := ctx.Err() == nil && box.IsUp()
	if r.series != nil && isUp && r.isSwept {
		r.adopt(judge)
		r.series.spare = boxes
		return nil
	}
	if r.Cover == "" && !r.Keep { // nothing more is needed of them, and the comparison with the source may still be running
		stopped := make(chan error, 1)
		go func() { stopped <- boxes.stop() }()
		r.adopt(judge)
		return <-stopped
	}
	r.adopt(judge)
	if r.Cover != "" && isUp {
		err = r.collectCoverage(ctx, box.KeptDir())
	}
	if r.Keep && isUp {
		r.report.Kept = &report.Sandbox{Kubeconfig: box.Kubeconfig(), PID: box.PID}
		return box.Keep()
	}
	return errors.Join(err, boxes.stop())
}

// buildAndStart compiles the operator while the control plane starts. If either fails, it stops the other.
func (r *rehearsal) buildAndStart(ctx context.Context) (boxes *sandboxes, err error) {
	both, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	built := make(chan error, 1)
	build := func() {
		err := r.build(both, image.Host())
		if err != nil {
			cancel(verdict.ErrOvertaken)
		}
		built <- err
	}
	if _, ok := kubebin.Find(r.sandboxVersion()); ok {
		go build()
	} else if build(); both.Err() != nil { // a compile error should not wait for minutes of other compiling
		return nil, <-built
	}
	title := "Starting Kubernetes " + r.sandboxVersion()
	if r.plan.Via.HasBundle() {
		title += " and " + r.plan.Via.Title()
	}
	if boxes, err = r.start(both, title); err != nil {
		cancel(verdict.ErrOvertaken)
	}
	if err = errors.Join(err, <-built); err != nil && boxes != nil {
		return nil, errors.Join(err, boxes.stop())
	}
	return boxes, err
}

// start returns once the first sandbox is up. Those of the further lanes may still be starting.
func (r *rehearsal) start(ctx context.Context, title string) (boxes *sandboxes, err error) {
	err = r.stage(ctx, report.StageSandbox, title, func(ctx context.Context, detail func(string)) error {
		version := r.sandboxVersion()
		kube, err := kubebin.Ensure(ctx, version, func(text string) { detail("building the control plane, once: " + text) })
		if err != nil {
			return err
		}
		detail("")
		images, err := store.Default()
		if err != nil {
			return err
		}
		options := sandbox.Options{Kube: kube, Kubernetes: version, Isolation: r.Isolation, Profile: r.Profile, Rehearsal: !r.Keep, Trial: true, Store: images.Dir}
		if r.Online {
			options.Online = &sandbox.Online{UseHTTP: r.Remote.UseHTTP, SkipTLSVerify: r.Remote.SkipTLSVerify}
		}
		if r.Suite != nil {
			r.Suite.configure(&options)
		}
		if r.plan.Via != plan.OLM {
			options.Without = append(options.Without, controller.AddOn.Name)
		}
		if r.plan.Via != plan.OLMv1 {
			options.Without = append(options.Without, extensions.AddOn.Name)
		}
		if r.series != nil {
			boxes, err = r.series.take(options)
		}
		if boxes == nil && err == nil {
			boxes, err = startSandboxes(ctx, options, r.laneCount())
		}
		if err != nil {
			return err
		}

		box := boxes.first()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.report.Isolation = string(box.Isolation)
		r.report.Add(report.StageSandbox, box.Limits()...)
		return nil
	})
	return boxes, err
}
