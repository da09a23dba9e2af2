package rehearse

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

var errSandbox = errors.New("the sandbox failed")

// inSandbox runs the stages in a sandbox that is started for them.
func (r *rehearsal) inSandbox(ctx context.Context) (err error) {
	box, err := r.buildAndStart(ctx)
	if box == nil {
		return err
	}
	defer func() {
		if r.Keep && ctx.Err() == nil && !errors.Is(err, errSandbox) {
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
	version := r.sandboxVersion()
	start := step{name: stageSandbox, title: "Starting Kubernetes " + version + " and OLM"}
	if _, ok := kubebin.Find(version); ok {
		go build()
	} else if build(); ctx.Err() != nil { // a compile error should not wait for minutes of other compiling
		return nil, <-built
	}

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
	if err != nil {
		cancel(errStopped)
	}
	if err = errors.Join(err, <-built); err != nil && box != nil {
		return nil, errors.Join(err, box.Stop())
	}
	return box, err
}
