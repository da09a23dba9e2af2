// Package gate checks a community repository as a reviewer would: each bundle, each upgrade into it, and each package's graph.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/internal/catalog/community"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/verdict"
)

// Options say what to check.
type Options struct {
	// Dir is a repository, or one package's directory.
	Dir string
	// Since, if set, is a git ref. Only what has changed since the branch left that is checked.
	Since string
	// Baseline has the findings that are accepted.
	Baseline Baseline
	// FailOnWarning makes a warning decide the verdict.
	FailOnWarning bool
	// Shard, from 1, is which of Shards parts of the packages to check. Both are 0 for all.
	Shard, Shards int
	// Run, if set, has the upgrades taken through OLM too, with these options.
	Run *rehearse.Options
}

// Check returns a run for each package.
func Check(ctx context.Context, o Options, shown progress.Reporter) (*report.Matrix, error) {
	dirs, changed, err := packagesToCheck(ctx, o)
	if err != nil {
		return nil, err
	}
	result := report.NewMatrix()
	result.Unit = report.UnitPackage
	var due []*packageCheck
	for i, dir := range dirs {
		c := newPackageCheck(dir, changed)
		result.Plan = append(result.Plan, c.report.Package)
		if o.Shards == 0 || i%o.Shards == o.Shard-1 {
			due = append(due, c)
		}
	}

	if err := shown.Do("Checking the files", func(detail func(string)) error { return checkFiles(ctx, due, detail) }); err != nil {
		return nil, err
	}
	if o.Run != nil {
		if err := runEdges(ctx, *o.Run, due, shown); err != nil {
			return nil, err
		}
	}

	var names []string
	for _, c := range due {
		c.conclude(o)
		names, result.Runs = append(names, c.report.Package), append(result.Runs, report.Run{Name: c.report.Package, Report: c.report})
	}
	result.Conclude(names)
	return result, nil
}

func checkFiles(ctx context.Context, due []*packageCheck, detail func(string)) error {
	// Nearly all that it allocates is garbage at once, so it collects seldom, within a bound for each worker.
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(int64(max(2, runtime.GOMAXPROCS(0))) * 384 << 20))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var done atomic.Int64
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range due {
		workers.Go(func() error {
			began := time.Now()
			err := c.checkFiles(ctx)
			c.report.Seconds = verdict.Seconds(time.Since(began))
			detail(fmt.Sprintf("%d of %d packages", done.Add(1), len(due)))
			return err
		})
	}
	return workers.Wait()
}

// packagesToCheck returns their directories in order, and with Options.Since what has changed.
func packagesToCheck(ctx context.Context, o Options) (dirs []string, changed *changes, err error) {
	if o.Since == "" {
		dirs, err = community.Packages(o.Dir)
		return dirs, nil, err
	}
	if changed, err = changesSince(ctx, o.Dir, o.Since); err != nil {
		return nil, nil, err
	}
	return changed.packages(), changed, nil
}

// conclude applies the baseline, and sets the package's verdict.
func (c *packageCheck) conclude(o Options) {
	r := c.report
	if o.FailOnWarning {
		r.FailOn = finding.Warning
	}
	r.Findings = finding.ForBundleAlone(r.Findings)
	slices.SortStableFunc(r.Findings, func(a, b finding.Finding) int {
		return cmp.Or(strings.Compare(a.Position.File, b.Position.File), a.Position.Line-b.Position.Line)
	})
	for i, f := range r.Findings {
		if o.Baseline.accepts(r.Package, f) {
			r.Findings[i].Severity, r.Findings[i].Accepted = finding.Info, "it is in the baseline"
		}
		r.Findings[i].Position.File = finding.Relative(f.Position.File)
	}
	files := report.Stage{Name: report.StageProject, Status: report.Passed, Seconds: r.Seconds, Via: "olm"}
	r.Stages = slices.Insert(r.Stages, 0, files)
	for i, s := range r.Stages {
		j := slices.IndexFunc(r.Findings, func(f finding.Finding) bool { return f.Stage == s.Name && f.Severity == finding.Error })
		if s.Name == report.StageProject && j >= 0 {
			r.Stages[i].Status, r.Stages[i].Reason = report.Failed, r.Findings[j].Message
		} else if s.Status == report.Failed && j < 0 {
			r.Stages[i].Status, r.Stages[i].Reason = report.Skipped, "it stopped at a finding that the baseline accepts: "+s.Reason
		}
	}
	r.Conclude()
}
