// Package rehearse takes an operator from source through install, upgrade and uninstall under OLM.
// Its stages drive a cluster and record; the checks in package check read the record.
package rehearse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/release"
	"github.com/slipway-dev/slipway/internal/report"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
	"github.com/slipway-dev/slipway/internal/workdir"
)

// DefaultTimeout bounds the stages that run in the cluster.
const DefaultTimeout = 10 * time.Minute

// Options say what to rehearse.
type Options struct {
	// Options choose the releases. Their Scratch is set here.
	release.Options
	Keep      bool
	Timeout   time.Duration
	Isolation sandbox.Isolation
	// Builder knows how to get base images.
	Builder image.Builder
	// Progress is called, by one goroutine at a time, as stages begin, advance and end.
	// The rehearsal waits for it.
	Progress func(Event)
}

// Event is news of a stage.
type Event struct {
	// Stage has no Status until it has ended.
	report.Stage
	Title string
	// Detail says what a stage that has not ended is doing.
	Detail string
	// Kubeconfig reaches the sandbox, once it is up.
	Kubeconfig string
}

// Cluster is all that the stages need beside the Kubernetes API.
type Cluster interface {
	Config() *rest.Config
	// Isolated reports whether pods have a network and files of their own.
	Isolated() bool
	Push(ctx context.Context, ref name.Tag, img v1.Image) error
	PushAsAnyTag(ctx context.Context, repo name.Repository, img v1.Image) error
	Audit(ctx context.Context, each func(*auditv1.Event)) error
}

// rehearsal is the state of one call to Run.
type rehearsal struct {
	Options
	plan         release.Plan
	publications map[*release.Release]release.Publication
	setup        *setup
	scratch      string

	mu         sync.Mutex // guards the report while stages run side by side
	report     *report.Report
	kubeconfig string
}

// Run rehearses a project. Whatever goes wrong is in the report: bad input and faults of the
// operator as findings, anything else as the reason why it is incomplete.
func Run(ctx context.Context, o Options) *report.Report {
	began := time.Now()
	r := &rehearsal{Options: o, report: report.New()}
	r.report.Kubernetes = kubebin.Version
	dir, err := workdir.New(ctx, "rehearse")
	if err == nil {
		r.scratch = dir.Path
		err = errors.Join(r.run(ctx), dir.Remove())
	}
	if err != nil && r.report.Reason == "" {
		r.report.Reason = err.Error()
	}
	r.skipRest()
	for i := range r.report.Findings {
		file := &r.report.Findings[i].Position.File
		*file = r.plan.Describe(*file)
	}
	r.report.Seconds = secondsSince(began)
	r.report.Conclude()
	return r.report
}

func (r *rehearsal) run(ctx context.Context) (err error) {
	if err := r.stage(ctx, step{name: stageProject, title: "Reading the project"}, r.readProject); err != nil {
		return err
	}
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
	running, stop := context.WithTimeoutCause(running, r.Timeout, fmt.Errorf("%w of %s", errTimeout, r.Timeout))
	defer stop()

	// The comparison needs only the processor, which the stages leave mostly idle.
	stale := make(chan []finding.Finding)
	go func() { stale <- r.plan.Newest().CompareWithSource(running, r.scratch) }()
	err = r.runStages(running, box)
	r.report.Add(stageProject, <-stale...)
	return err
}

var (
	errSandbox = errors.New("the sandbox failed")
	errTimeout = errors.New("reached the timeout")
)

func (r *rehearsal) readProject(ctx context.Context) (err error) {
	r.Scratch = r.scratch
	if err := r.plan.Load(ctx, r.Options.Options); err != nil {
		return err
	}
	newest := r.plan.Newest()
	r.report.Package, r.report.SameSource = newest.Bundle.Package(), r.plan.SameSource
	for _, rel := range r.plan.Releases {
		r.report.Releases = append(r.report.Releases, report.Release{Version: rel.Version.String(), Source: rel.Source})
	}
	stale, err := newest.CompareWithConfig()
	if err != nil {
		return err
	}
	if r.setup, err = readSetup(&r.plan); err != nil {
		return err
	}
	r.report.Add(stageProject, slices.Concat(r.plan.Notes, stale, retiredImages(newest))...)
	for _, rel := range slices.Backward(r.plan.Releases) {
		if !rel.RunsManager() {
			return obstacle(finding.New(finding.Warning, finding.Simulated, "no container of %s runs the image that the project builds, so its manager would only be simulated", rel).
				At(rel.Bundle.DeploymentPosition("")).WithFix("set build.name in slipway.yaml to the manager's image, as the manifests write it"))
		}
	}
	return nil
}

// buildAndStart compiles the operator while the control plane starts. If either fails, it stops the other.
func (r *rehearsal) buildAndStart(ctx context.Context) (box *sandbox.Sandbox, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	built := make(chan error, 1)
	build := func() {
		err := r.stage(ctx, step{name: stageBuild, title: "Building the images"}, func(ctx context.Context) (err error) {
			r.Builder.Scratch, r.Builder.Platform = r.scratch, image.Host()
			if err = r.plan.Build(ctx, &r.Builder); err == nil {
				r.publications, err = r.plan.Publications()
			}
			return err
		})
		if built <- err; err != nil {
			cancel(errStopped)
		}
	}
	start := step{name: stageSandbox, title: "Starting Kubernetes " + kubebin.Version + " and OLM"}
	if _, ok := kubebin.Find(kubebin.Version); ok {
		go build()
	} else if build(); ctx.Err() != nil { // a compile error should not wait for minutes of other compiling
		return nil, <-built
	}

	err = r.stage(ctx, start, func(ctx context.Context) error {
		kube, err := kubebin.Ensure(ctx, kubebin.Version, func(detail string) { r.emit(start, report.Stage{}, "building the control plane, once: "+detail) })
		if err == nil {
			r.emit(start, report.Stage{}, "")
			box, err = sandbox.Start(ctx, sandbox.Options{Kube: kube, Isolation: r.Isolation})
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

func secondsSince(t time.Time) float64 { return math.Round(time.Since(t).Seconds()*100) / 100 }
