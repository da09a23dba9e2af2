package rehearse

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

func (r *rehearsal) build(ctx context.Context, platform v1.Platform) error {
	return r.stage(ctx, report.StageBuild, "Building the images", func(ctx context.Context, detail func(string)) error {
		r.Builder.Scratch, r.Builder.Platform = r.Scratch, platform
		if r.Suite != nil {
			r.Suite.fetchModules(ctx)
		}
		err := r.plan.Build(ctx, &r.Builder, detail)
		if err == nil && r.plan.Via.HasBundle() {
			r.publications, err = r.plan.Publications()
		}
		return unbuildable(err)
	})
}

// unbuildable returns an obstacle in place of a failure to build that says nothing of the new release.
func unbuildable(err error) error {
	if unfollowed, ok := errors.AsType[*image.UnfollowedError](err); ok {
		f := finding.New(finding.Warning, finding.Build, "the project's own build %s, which slipway does not, and without that it does not compile", unfollowed.Step)
		return check.Blocked(f.At(unfollowed.At).WithEvidence(unfollowed.Complaints).
			WithFix("make the files that it lacks first, or build the image as the project does and rehearse with --bundle and --image-archive"))
	}
	if missing, ok := errors.AsType[*chart.MissingError](err); ok {
		return check.Blocked(missing.Finding)
	}
	if unusable, ok := errors.AsType[*plan.UnusableError](err); ok {
		cause := unusable.Causes[0]
		cause.Earlier = true
		cause.Severity = finding.Warning
		cause.Message = "the earlier release " + unusable.Release + " cannot be built: " + cause.Message
		if cause.Rule != finding.Image { // whose own fix says how to get the image
			cause.Fix = "pass its published bundle or chart, or another release, to --from; or say how it is built under releases in slipway.yaml"
		}
		return check.Blocked(cause)
	}
	return err
}
