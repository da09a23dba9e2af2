// Package rehearse takes an operator from source through install, upgrade and uninstall under OLM.
// Its stages drive a cluster and record; the checks in package check read the record.
package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/suggest"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// The default bounds on the stages that run in a sandbox, and on a cluster of the user's.
const (
	DefaultTimeout        = 10 * time.Minute
	DefaultClusterTimeout = 30 * time.Minute
)

// Options say what to rehearse.
type Options struct {
	// Options choose the releases. Their Scratch and Destination are set here.
	plan.Options
	// Target, if it has a Kubeconfig, is a cluster with OLM to use in place of a sandbox.
	// Registry is then the prefix of the images that are pushed for it.
	Target   target.Choice
	Registry string
	// InstallModes are those to try, in place of slipway.yaml's one or all that the new release supports.
	InstallModes []string
	// OLMv1 makes errors of what OLM v1 would refuse.
	OLMv1 bool
	// Static stops once the files are checked. LookUpImages asks registries for the images that the new release names.
	Static, LookUpImages bool
	// FailOnWarning makes a warning about the new release decide the verdict.
	FailOnWarning bool
	// Survey denies the operator nothing, and reports the permissions that it would have lacked.
	Survey    bool
	Keep      bool
	Timeout   time.Duration
	Isolation sandbox.Isolation
	// Cover, if set, is the file for a Go coverage profile of the new release's manager.
	Cover string
	// Suggest adds to the report the settings that would take the rehearsal further.
	Suggest bool
	// Kubernetes is the sandbox's version, if not the default.
	Kubernetes string
	// Profile, if set, takes the place of slipway.yaml's.
	Profile sandbox.Profile
	// Builder knows how to get base images.
	Builder image.Builder
	// Progress is called, by one goroutine at a time, as stages begin, advance and end.
	// The rehearsal waits for it.
	Progress func(Event)
	// Foreseen, if set, is told before anything is compiled of the errors and warnings that the files show.
	Foreseen func([]finding.Finding)
}

// Event is news of a stage.
type Event struct {
	// Stage has no Status until it has ended.
	report.Stage
	Title string
	// Detail says what a stage that has not ended is doing.
	Detail string
	// Kubeconfig reaches the cluster, once it is up.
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
	plan         plan.Plan
	publications map[*plan.Release]plan.Publication
	setup        *setup
	scratch      string
	// footprint is nil in a sandbox, which is thrown away whole.
	footprint *footprint
	// unproven is why the verdict is incomplete even if every stage that ran has passed.
	unproven finding.Finding
	began    time.Time
	// foreseen is what the files show to be wrong with the new release. It is reported last, unless a stage shows it too.
	foreseen []finding.Finding
	// charged is an error that the stage under way has gone on past.
	charged string
	// operandImages are those of the new release's operands that were simulated.
	operandImages []string
	secrets       func() []string
	// stale waits for the comparison of the manifests with the Go source.
	stale func() []finding.Finding

	mu         sync.Mutex // guards the report while stages run side by side
	report     *report.Report
	kubeconfig string
}

// Run rehearses a project. Whatever goes wrong is in the report: bad input and faults of the
// operator as findings, anything else as the reason why it is incomplete.
func Run(ctx context.Context, o Options) *report.Report {
	r := &rehearsal{Options: o, report: report.New(), began: time.Now(), secrets: func() []string { return nil }}
	r.report.Static, r.report.Kubernetes = o.Static, o.sandboxVersion()
	if o.FailOnWarning {
		r.report.FailOn = finding.Warning
	}
	dir, err := workdir.New(ctx, "rehearse")
	if err == nil {
		r.scratch = dir.Path
		err = errors.Join(r.run(ctx), dir.Remove())
	}
	if err != nil && r.report.Reason == "" {
		r.report.Reason = err.Error()
	}
	if r.report.Reason == "" {
		r.report.Reason, r.report.Next = r.unproven.Message, r.unproven.Fix
	}
	r.report.Next = cmp.Or(r.report.Next, r.lastResort(ctx))
	r.skipRest()
	r.addForeseen()
	r.applyGate()
	r.report.Redact(redact.New(r.secrets()))
	for i := range r.report.Findings {
		file := &r.report.Findings[i].Position.File
		*file = r.plan.Describe(*file)
	}
	r.report.Conclude()
	if r.Suggest {
		r.report.Suggestion = new(suggest.For(r.report))
	}
	r.report.Seconds = secondsSince(r.began)
	return r.report
}

func (r *rehearsal) run(ctx context.Context) error {
	title := "Reading the project"
	if r.BundleSource != "" {
		title = "Reading the bundle"
	}
	if err := r.stage(ctx, step{name: stageProject, title: title}, r.readProject); err != nil {
		return err
	}
	r.tellForeseen()
	if r.LookUpImages {
		defer r.lookUpImages(ctx)
	}
	switch {
	case r.Static:
		r.report.Add(stageProject, r.plan.Newest().CompareWithSource(ctx, r.scratch)...)
		return context.Cause(ctx)
	case r.shared():
		return r.onSharedCluster(ctx)
	}
	return r.inSandbox(ctx)
}

// lastResort is the step to take when it was slipway itself that could not go on.
func (r *rehearsal) lastResort(ctx context.Context) string {
	switch {
	case ctx.Err() != nil:
		return "run it again, and let it finish"
	case r.shared():
		return "see that the cluster and the registry can be reached, and rehearse again"
	}
	return "remove the cause that is named, and rehearse again; `slipway doctor` checks Go, the disk and the sandbox"
}

// shared reports whether the cluster is the user's, and not a sandbox of the rehearsal's own.
func (o *Options) shared() bool { return o.Target.Kubeconfig != "" }

// sandboxVersion is empty if no sandbox is started.
func (o *Options) sandboxVersion() string {
	if o.shared() || o.Static {
		return ""
	}
	return cmp.Or(o.Kubernetes, kubebin.Version)
}

var errTimeout = errors.New("reached the timeout")

// runIn runs the stages that need a cluster.
func (r *rehearsal) runIn(ctx context.Context, cluster Cluster) error {
	ctx, stop := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("%w of %s", errTimeout, r.Timeout))
	defer stop()

	// The comparison needs only the processor, which the stages leave mostly idle.
	if r.stale == nil {
		r.stale = sync.OnceValue(func() []finding.Finding { return r.plan.Newest().CompareWithSource(ctx, r.scratch) })
		go r.stale()
	}
	err := r.runStages(ctx, cluster)
	r.report.Add(stageProject, r.stale()...)
	return err
}

func (r *rehearsal) build(ctx context.Context, platform v1.Platform) error {
	s := step{name: stageBuild, title: "Building the images"}
	return r.stage(ctx, s, func(ctx context.Context) (err error) {
		r.Builder.Scratch, r.Builder.Platform = r.scratch, platform
		if err = r.plan.Build(ctx, &r.Builder, func(detail string) { r.emit(s, report.Stage{}, detail) }); err == nil {
			r.publications, err = r.plan.Publications()
		}
		return r.unbuildable(err)
	})
}

// unbuildable returns an obstacle in place of a failure to build that says nothing of the new release.
func (r *rehearsal) unbuildable(err error) error {
	if unfollowed, ok := errors.AsType[*image.UnfollowedError](err); ok {
		return obstacle(finding.New(finding.Warning, finding.Build, "the project's own build %s, which slipway does not, and without that it does not compile", unfollowed.Step).
			At(unfollowed.At).WithEvidence(unfollowed.Complaints).
			WithFix("make the files that it lacks first, or build the image as the project does and rehearse with --bundle and --image-archive"))
	}
	if unusable, ok := errors.AsType[*plan.UnusableError](err); ok {
		cause := unusable.Causes[0]
		cause.Earlier, cause.Severity, cause.Message = true, finding.Warning, "the earlier release "+unusable.Release+" cannot be built: "+cause.Message
		return obstacle(cause.WithFix("pass its published bundle, or another release, to --from; or say how it is built under releases in slipway.yaml"))
	}
	return err
}

func secondsSince(t time.Time) float64 { return seconds(time.Since(t)) }

func seconds(d time.Duration) float64 { return math.Round(d.Seconds()*100) / 100 }
