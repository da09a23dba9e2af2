package rehearse

import (
	"cmp"
	"context"
	"errors"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// Matrix says which rehearsals of a release to make.
type Matrix struct {
	// AllEdges tries each upgrade edge into the release, and the path from the oldest one.
	AllEdges   bool
	Kubernetes []string
	// Shard, from 1, is which of Shards equal parts to run. Both are 0 for the whole.
	Shard, Shards int
}

// Several reports whether it asks for more than a single rehearsal.
func (m Matrix) Several() bool { return m.AllEdges || len(m.Kubernetes) > 1 || m.Shards > 0 }

// RunMatrix rehearses each path on each Kubernetes, one after another, and tells begin of each.
func RunMatrix(ctx context.Context, o Options, m Matrix, begin func(name string)) *report.Matrix {
	if m.AllEdges {
		o.Picks = []string{}
	}
	ways, _ := o.chooseWays(ctx)
	o.Via, o.Options.Kubernetes = ways[0], kubebin.Version
	pkg, paths, err := planPaths(ctx, o.Options, m.AllEdges)
	if err != nil {
		return unreadable(err)
	}
	var names []string
	var cells []Options
	if len(m.Kubernetes) == 0 {
		m.Kubernetes = []string{""}
	}
	for _, o.Kubernetes = range m.Kubernetes {
		for _, path := range paths {
			named := report.Report{Package: pkg, Kubernetes: o.sandboxVersion()}
			for _, version := range path.Versions {
				named.Releases = append(named.Releases, report.Release{Version: version.String()})
			}
			if m.AllEdges {
				o.From, o.Picks = path.From, append([]string{}, path.Picks...)
			}
			names, cells = append(names, named.Name()), append(cells, o)
		}
	}
	result := report.NewMatrix(names...)
	from, to := shardOf(len(cells), cmp.Or(m.Shard, 1), cmp.Or(m.Shards, 1))
	for i := from; i < to && ctx.Err() == nil; i++ {
		begin(names[i])
		result.Runs = append(result.Runs, report.Run{Name: names[i], Report: Run(ctx, cells[i])})
	}
	result.Conclude(names[from:to])
	return result
}

// shardOf keeps neighbours together, so that a shard compiles as few versions of Kubernetes as can be.
func shardOf(cells, shard, shards int) (from, to int) {
	edge := func(n int) int { return (n*cells + shards - 1) / shards }
	return edge(shard - 1), edge(shard)
}

func planPaths(ctx context.Context, o plan.Options, all bool) (string, []plan.Path, error) {
	dir, err := workdir.New(ctx, "rehearse")
	if err != nil {
		return "", nil, err
	}
	o.Scratch = dir.Path
	pkg, paths, err := plan.Paths(ctx, o, all)
	return pkg, paths, errors.Join(err, dir.Remove())
}

// unreadable is the result of a matrix whose releases cannot be read.
func unreadable(err error) *report.Matrix {
	r, result := report.New(), report.NewMatrix()
	r.Reason = err.Error()
	r.Add(report.StageProject, finding.From(err)...)
	r.Conclude()
	result.Runs = append(result.Runs, report.Run{Name: "reading the releases", Report: r})
	result.Conclude(nil)
	return result
}
