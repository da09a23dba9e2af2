package rehearse

import (
	"context"
	"errors"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// onSharedCluster runs the trials on the user's cluster, one after another, and removes what they made however they end.
func (r *rehearsal) onSharedCluster(ctx context.Context) error {
	var shared *cluster.Shared
	if err := r.stage(ctx, report.StageCluster, "Checking the cluster and the registry", func(ctx context.Context, _ func(string)) (err error) {
		shared, err = cluster.Connect(ctx, r.Target, r.Remote, r.plan)
		r.report.Cluster, r.report.Kubernetes = shared.Host, shared.Version
		return err
	}); err != nil {
		return err
	}
	r.Builder.Release = shared.IsRemote // compressed, since they cross a network
	if err := r.build(ctx, shared.Platform); err != nil {
		return err
	}
	only := &lane{open: func(context.Context) (*cluster.Cluster, error) { return &shared.Cluster, nil }}
	judge, err := r.runTrials(ctx, shared.Cluster.Cluster, []*lane{only})
	r.adopt(judge)
	if only.installer == nil { // nothing was made
		return err
	}
	return errors.Join(err, r.stage(context.WithoutCancel(ctx), report.StageCleanup, "Removing what the rehearsal made", func(ctx context.Context, detail func(string)) error {
		err := shared.Footprint.Remove(ctx, func(ctx context.Context) error {
			return only.installer.Remove(ctx, record.StageID{Name: report.StageCleanup})
		}, detail)
		if err != nil && check.ObstacleIn(err) == nil {
			// As a finding too, since a rehearsal that has failed gives no reason.
			r.report.Add(report.StageCleanup, finding.New(finding.Warning, finding.Cluster, "not everything that the rehearsal made was removed").
				WithEvidence(err.Error()).WithFix("delete what is named with kubectl"))
		}
		return err
	}))
}
