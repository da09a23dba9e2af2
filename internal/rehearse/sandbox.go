package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

var errSandbox = errors.New("the sandbox failed")

// inSandbox runs the stages in a sandbox that is started for them. If the operator turns out to
// need an API that can be supplied, they begin again in one that has it.
func (r *rehearsal) inSandbox(ctx context.Context) error {
	box, err := r.buildAndStart(ctx)
	var discovered []supply.Need
	least := 0 // how far the operator got without them
	for box != nil {
		err = r.runInSandbox(ctx, box)
		again, isRerun := errors.AsType[*rerun](err)
		if !isRerun {
			break
		}
		if len(discovered) == 0 {
			least = r.progress()
		}
		r.forgetRun()
		for _, need := range again.needs {
			r.supply(need)
		}
		discovered = append(discovered, again.needs...)
		box, err = r.start(ctx, "Starting again, with "+again.needs[0].API.Title())
	}
	for _, need := range discovered {
		f, undeclared := r.undeclaredNeed(need)
		if undeclared && r.progress() > least && !slices.ContainsFunc(r.foreseen, func(other finding.Finding) bool { return other.Message == f.Message }) {
			r.report.Add(stageProject, f)
		}
	}
	return err
}

// forgetRun takes out of the report all that came of a sandbox.
func (r *rehearsal) forgetRun() {
	stays := func(stage string) bool { return stage == stageProject || stage == stageBuild }
	r.report.Stages = slices.DeleteFunc(r.report.Stages, func(s report.Stage) bool { return !stays(s.Name) })
	r.report.Findings = slices.DeleteFunc(r.report.Findings, func(f finding.Finding) bool { return !stays(f.Stage) })
	r.report.Skipped = slices.DeleteFunc(r.report.Skipped, func(c report.Check) bool { return c.Check != stageInstallMode })
	r.report.Samples, r.report.Controllers = r.report.Samples[:0], r.report.Controllers[:0]
	r.report.Details.Requests, r.report.Details.Logs = nil, nil
	r.report.Reason, r.report.Next, r.operandImages = "", "", nil
}

func (r *rehearsal) runInSandbox(ctx context.Context, box *sandbox.Sandbox) (err error) {
	defer func() {
		_, isRerun := errors.AsType[*rerun](err)
		if r.Keep && ctx.Err() == nil && !errors.Is(err, errSandbox) && !isRerun {
			r.report.Kept = &report.Sandbox{Kubeconfig: box.Kubeconfig(), PID: box.PID}
			err = errors.Join(err, box.Keep())
		} else {
			err = errors.Join(err, box.Stop())
		}
	}()

	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(fmt.Errorf("%w: %w", errSandbox, box.Wait())) }()
	if err = r.runIn(running, box); r.Cover != "" && running.Err() == nil {
		err = errors.Join(err, r.collectCoverage(ctx, box.KeptDir()))
	}
	return err
}

// buildAndStart compiles the operator while the control plane starts. If either fails, it stops the other.
func (r *rehearsal) buildAndStart(ctx context.Context) (box *sandbox.Sandbox, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	built := make(chan error, 1)
	build := func() {
		err := r.build(ctx, image.Host())
		if built <- err; err != nil {
			cancel(errStopped)
		}
	}
	if _, ok := kubebin.Find(r.sandboxVersion()); ok {
		go build()
	} else if build(); ctx.Err() != nil { // a compile error should not wait for minutes of other compiling
		return nil, <-built
	}
	box, err = r.start(ctx, "Starting Kubernetes "+r.sandboxVersion()+" and OLM")
	if err != nil {
		cancel(errStopped)
	}
	if err = errors.Join(err, <-built); err != nil && box != nil {
		return nil, errors.Join(err, box.Stop())
	}
	return box, err
}

func (r *rehearsal) start(ctx context.Context, title string) (box *sandbox.Sandbox, err error) {
	version, start := r.sandboxVersion(), step{name: stageSandbox, title: title}
	err = r.stage(ctx, start, func(ctx context.Context) error {
		kube, err := kubebin.Ensure(ctx, version, func(detail string) { r.emit(start, report.Stage{}, "building the control plane, once: "+detail) })
		if err == nil {
			r.emit(start, report.Stage{}, "")
			box, err = sandbox.Start(ctx, sandbox.Options{Kube: kube, Kubernetes: version, Isolation: r.Isolation, Profile: r.Profile})
		}
		if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.kubeconfig, r.report.Isolation = box.Kubeconfig(), string(box.Isolation)
		r.report.Add(stageSandbox, box.Limits()...)
		return nil
	})
	return box, err
}
