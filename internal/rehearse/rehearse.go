// Package rehearse takes an operator from source through install, upgrade and uninstall, and gives a verdict.
// It only chains the packages below it:
//
//	plan ──► trial ──► record ──► check ──► verdict ──► report
//
// docs/architecture.md says how a rehearsal decides.
package rehearse

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/suggest"
	"github.com/slipway-dev/slipway/internal/rehearse/trial"
	"github.com/slipway-dev/slipway/internal/rehearse/verdict"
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
	// Ways are those of installing to try, in place of all in which the new release ships.
	Ways []plan.Via
	// OLMVersions, if set, are those to try wherever OLM is among the ways.
	OLMVersions []plan.Via
	// Static stops once the files are checked. LookUpImages asks registries for the images that the new release names.
	Static, LookUpImages bool
	// FailOnWarning makes a warning about the new release decide the verdict.
	FailOnWarning bool
	// Deep, if set, adds a campaign of deep trials, in the first way of installing.
	Deep *deep.Options
	// Suite, if set, is run against the installed operator.
	Suite *Suite
	// Survey denies the operator nothing, and reports the permissions that it would have lacked.
	Survey    bool
	Keep      bool
	Timeout   time.Duration
	Isolation sandbox.Isolation
	// Lanes is the most sandboxes to run side by side. With 0, the machine's cores and memory decide.
	Lanes int
	// Cover, if set, is the file for a Go coverage profile of the new release's manager.
	Cover string
	// Suggest adds to the report the settings that would take the rehearsal further.
	Suggest bool
	// Kubernetes is the sandbox's version, if not the default.
	Kubernetes string
	// Profile, if set, takes the place of slipway.yaml's.
	Profile sandbox.Profile
	// SaveRecord, if set, is a file for the record. Replay is such a file, to be judged in place of a run.
	SaveRecord, Replay string
	// Builder knows how to get base images.
	Builder image.Builder
	// Progress shows the stages, in the order of the report.
	Progress progress.Reporter
	// Foreseen, if set, is told before anything is compiled of the errors and warnings that the files show.
	Foreseen func([]finding.Finding)

	// series is set if the rehearsal is only an upgrade, and shares its sandbox with others.
	series *Series
}

// rehearsal is the state of one way of installing.
type rehearsal struct {
	Options
	began time.Time
	// prefix begins the titles of its stages, if there are several ways.
	prefix       string
	plan         *plan.Plan
	publications map[*plan.Release]plan.Publication
	supplies     supplies
	// foreseen is what the files show to be wrong with the new release. It is reported last, unless a stage shows it too.
	foreseen []finding.Finding
	// stale waits for the comparison of the manifests with the Go source.
	stale func() []finding.Finding
	// campaign is that of the last run of the trials, if they are deep.
	campaign *deep.Campaign
	// isSwept is set once the sandbox has been cleared for the next rehearsal of a series.
	isSwept bool
	// suiteIsDue closes once the stages before the suite have been shown.
	suiteIsDue chan struct{}
	// record is that of the last run of the trials, and operandImages are those that it simulated for the new release.
	record        record.Record
	operandImages []string

	// mu guards these while stages run side by side.
	mu       sync.Mutex
	report   *report.Report
	sessions []*trial.Session
}

// Run rehearses a project. Whatever goes wrong is in the report: bad input and faults of the
// operator as findings, anything else as the reason why it is incomplete.
func Run(ctx context.Context, o Options) *report.Report {
	began := time.Now()
	ways, skipped := o.chooseWays(ctx)
	var all []*rehearsal
	for _, way := range ways {
		all = append(all, newRehearsal(o, way, len(ways) > 1, began))
		o.Deep = nil
	}
	all[0].report.Skipped = append(all[0].report.Skipped, skipped...)

	dir, err := workdir.New(ctx, "rehearse")
	if err == nil {
		runAll(ctx, all, dir.Path)
		err = dir.Remove()
	}
	all[0].endWith(err)

	var parts []report.Part
	for _, r := range all {
		r.conclude(ctx)
		parts = append(parts, report.Part{Report: r.report, Sameness: r.sameness()})
	}
	whole := all[0].report
	if len(all) > 1 {
		whole = report.Join(parts)
		whole.Conclude()
	}
	if o.Suggest {
		whole.Suggestion = new(suggest.For(whole))
	}
	whole.Seconds = verdict.Seconds(time.Since(began))
	return whole
}

func newRehearsal(o Options, way plan.Via, isOneOfSeveral bool, began time.Time) *rehearsal {
	r := &rehearsal{Options: o, began: began, plan: &plan.Plan{}, report: report.New()}
	r.Via, r.Options.Options.Kubernetes = way, cmp.Or(o.Kubernetes, kubebin.Version)
	if o.Suite != nil {
		r.OnlyNamed, r.report.Suite = true, o.Suite.Command
	}
	if o.Deep != nil {
		r.OnlyNamed, r.Timeout = o.Deep.Only != nil, o.Timeout+o.Deep.Budget
		if t := o.Deep.Only; t != nil && t.From != "" && len(o.From) == 0 {
			r.From = []string{t.From}
		}
	}
	if isOneOfSeveral {
		r.prefix = string(way) + ": "
		r.From = way.Serving(o.Dir, o.From)
		r.SaveRecord, r.Replay = fileOf(o.SaveRecord, way), fileOf(o.Replay, way)
	}
	r.report.Static, r.report.Kubernetes = o.Static, o.sandboxVersion()
	if o.FailOnWarning {
		r.report.FailOn = finding.Warning
	}
	return r
}

// runAll reads every way's files, so that a mistake in any is told before the minutes of compiling, and then runs one way after another.
func runAll(ctx context.Context, all []*rehearsal, scratch string) {
	var readable []*rehearsal
	isBroken := false
	for _, r := range all {
		r.Scratch = filepath.Join(scratch, string(r.Via))
		if len(readable) > 0 {
			r.VersionOfOtherWays = &readable[0].plan.Newest().Version
		}
		err := r.read(ctx)
		if r.endWith(err); err == nil {
			readable = append(readable, r)
		}
		isBroken = isBroken || finding.From(err) != nil
	}
	for _, r := range readable {
		if isBroken && !r.Static {
			r.endWith(errors.New("it was not tried, since another way has a fault that comes first"))
			continue
		}
		r.tellForeseen()
		r.endWith(r.run(ctx))
		// Source that does not compile would fail again.
		isBroken = slices.ContainsFunc(r.report.Stages, func(s report.Stage) bool { return s.Name == report.StageBuild && s.Status == report.Failed })
	}
}

func (r *rehearsal) endWith(err error) {
	if err != nil && r.report.Reason == "" {
		r.report.Reason = err.Error()
	}
}

func (r *rehearsal) read(ctx context.Context) error {
	if err := os.Mkdir(r.Scratch, 0o700); err != nil {
		return err
	}
	title := "Reading the project"
	if r.BundleSource != "" && r.Via.HasBundle() {
		title = "Reading the bundle"
	}
	return r.stage(ctx, report.StageProject, title, r.readProject)
}

func (r *rehearsal) run(ctx context.Context) (err error) {
	r.stale = sync.OnceValue(func() []finding.Finding { return r.plan.Newest().CompareWithSource(ctx, r.Scratch) })
	switch {
	case r.Static:
		r.report.Add(report.StageProject, r.stale()...)
		err = context.Cause(ctx)
	case r.Replay != "":
		err = r.replay()
	case r.shared():
		err = r.onSharedCluster(ctx)
	default:
		err = r.inSandbox(ctx)
	}
	if r.SaveRecord != "" && len(r.record.Stages) > 0 {
		err = errors.Join(err, r.record.Save(r.SaveRecord))
	}
	if r.LookUpImages {
		r.lookUpImages(ctx)
	}
	return err
}

// conclude makes the report whole, and sets its verdict.
func (r *rehearsal) conclude(ctx context.Context) {
	r.report.Next = cmp.Or(r.report.Next, r.lastResort(ctx))
	var furtherModes []string
	if r.plan.Settings != nil {
		furtherModes = r.plan.Settings.Modes[1:]
	}
	verdict.SkipRest(r.report, r.stageOrder(), furtherModes)
	verdict.AddForeseen(r.report, r.foreseen)
	verdict.AddUntried(r.report, r.plan)
	verdict.AddIdle(r.report, r.plan)
	if len(r.plan.Releases) > 0 && !r.plan.Newest().HasSource() {
		finding.ForBundleAlone(r.report.Findings)
	}
	verdict.Gate(r.report, r.plan)
	if r.Deep != nil && r.Deep.Shards > 0 { // even one that has not got to its trials has to be known for what it is
		r.report.Deep = cmp.Or(r.report.Deep, &report.Deep{Seed: r.Deep.Seed})
		r.report.Deep.Shard, r.report.Deep.Shards = r.Deep.Shard, r.Deep.Shards
	}
	r.report.Redact(r.hider())

	via := string(r.Via)
	for i := range r.report.Samples {
		r.report.Samples[i].Via = via
	}
	for i := range r.report.Stages {
		r.report.Stages[i].Via = via
	}
	for i := range r.report.Findings {
		f := &r.report.Findings[i]
		f.Via = via
		f.Position.File = r.plan.Describe(f.Position.File)
	}
	r.report.Conclude()
	r.report.Ways = []report.Way{{
		Via: via, Title: r.Via.Title(), Verdict: r.report.Verdict, Reason: r.report.Reason, Releases: r.report.Releases, SameSource: r.report.SameSource,
	}}
}

// hider returns a function that takes the values of the clusters' Secrets out of a text.
func (r *rehearsal) hider() func(string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var secrets []string
	for _, session := range r.sessions {
		secrets = append(secrets, session.Secrets()...)
	}
	return redact.New(secrets)
}

func (r *rehearsal) stageOrder() []string {
	trials := []string{report.StageInstall, report.StageSamples, report.StageUpgrade, report.StageUninstall, report.StageFreshInstall}
	if r.Suite != nil {
		trials = []string{report.StageInstall, report.StageSuite}
	}
	if r.plan.Settings != nil {
		trials = nil
		for _, stage := range slices.Concat(trial.Of(r.plan)...) {
			trials = append(trials, stage.Name)
		}
		trials = slices.Compact(trials)
	}
	switch {
	case r.Static:
		return []string{report.StageProject}
	case r.shared():
		return slices.Concat([]string{report.StageProject, report.StageCluster, report.StageBuild}, trials, []string{report.StageCleanup})
	}
	return slices.Concat([]string{report.StageProject, report.StageBuild, report.StageSandbox}, trials)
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
