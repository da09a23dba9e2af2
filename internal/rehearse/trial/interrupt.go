package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/deep"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file changes the release on a bench, for the deep trials that interrupt the upgrade.

// beginWith gives the cluster the release under which some steps begin. It returns an obstacle if that is an earlier one which cannot be had.
func (b *bench) beginWith(ctx context.Context, steps []deep.Step) (obstacle string, err error) {
	r := b.Plan.Newest()
	if deep.Upgrades(steps) {
		r = b.Plan.Before(r)
	}
	if r == nil {
		return "there is no earlier release", nil
	}
	if r == b.furnished {
		return "", nil
	}
	b.furnished = nil
	b.enter(b.release)
	if err = b.clear(ctx); err == nil {
		b.enter(r)
		err = b.install(ctx)
	}
	if err == nil {
		err = b.furnish(ctx)
	}
	switch {
	case !errors.Is(err, errRecorded):
		return "", err
	case r != b.Plan.Newest():
		return r.String() + " cannot be installed", nil
	}
	return "", fmt.Errorf("%s cannot be installed again for the next trial", r)
}

// enter begins a stage for a release, which no report shows.
func (b *bench) enter(r *plan.Release) {
	id := b.home.stage.StageID
	id.Version = r.Version.String()
	rec := &record.Stage{StageID: id, Lane: b.lane, Began: time.Now(), Operator: b.installer.Name(r), NoImage: r.NoImage}
	b.current = current{stage: &Stage{StageID: id}, release: r, judged: check.Case{Plan: b.Plan, Cluster: b.cluster.Cluster, Stage: rec, Past: b.home.judged.Past}}
	b.result = b.judged.Judge()
}

// upgradeToNewest waits only for the installer and for the old pods to go. Unlike the stage of that name, it lets the new manager be killed meanwhile.
func (b *bench) upgradeToNewest(ctx context.Context) error {
	old, newest := b.now(), b.Plan.Newest()
	b.earlier, b.furnished = old.Requests, nil
	b.enter(newest)
	if err := b.pushImages(ctx, newest); err != nil {
		return err
	}
	b.since, b.applied = time.Now(), newest
	id := b.stage.StageID
	id.Name = report.StageUpgrade
	if err := b.installer.Apply(ctx, newest, id); err != nil {
		return err
	}
	for b.pause(ctx) {
		status, err := b.installer.Poll(ctx)
		if err != nil {
			return err
		}
		pods := b.now().All.Pods
		if status.Phase == record.Ready && !slices.ContainsFunc(old.Pods, func(pod record.Pod) bool { return pods[pod.UID].Pod != nil && !pods[pod.UID].Gone }) {
			return b.recorder.Discover(b.lifetime, b.Plan.Groups()...)
		}
		if status.Final || time.Since(b.since) > 3*b.settings.InstallPatience+b.probeDelay() {
			return apierrors.NewBadRequest("the upgrade does not end: " + status.Text)
		}
	}
	return context.Cause(ctx)
}

func addressesOf(pods []record.Pod) (all []string) {
	for _, pod := range pods {
		if !pod.Gone && pod.Status.PodIP != "" {
			all = append(all, pod.Status.PodIP)
		}
	}
	return all
}
