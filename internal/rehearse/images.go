package rehearse

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// lookupTimeout bounds the question to one registry.
const lookupTimeout = 30 * time.Second

// lookUpImages asks the registries for the images that the new release and its operands name, but for those that are built or handed in.
func (r *rehearsal) lookUpImages(ctx context.Context) {
	newest := r.plan.Newest()
	images := static.Of(newest.Bundle, newest.String()).Images()
	for _, image := range r.operandImages {
		if !slices.ContainsFunc(images, func(i static.Image) bool { return i.Name == image }) {
			images = append(images, static.Image{Name: image, User: "an operand runs"})
		}
	}
	remote := r.Remote
	remote.Pull = true
	for _, image := range images {
		ref, err := name.ParseReference(image.Name)
		if err != nil || image.Name == newest.ManagerImage.String() || r.plan.Supplies(ref) || slices.ContainsFunc(newest.Project.Config.Images, func(built project.ExtraImage) bool {
			own, err := name.ParseReference(built.Name)
			return err == nil && own.Context() == ref.Context()
		}) {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, lookupTimeout)
		_, err = remote.Digest(asking, ref)
		cancel()
		if store.IsAbsent(err) {
			r.foreseen = slices.DeleteFunc(r.foreseen, func(f finding.Finding) bool {
				return f.Rule == finding.Image && f.Object == image.Object()
			})
			if image.At.File == "" && newest.HasSource() {
				image.At = newest.Project.FindInSource(image.Name)
			}
			r.report.Add(report.StageProject, finding.New(finding.Error, finding.Image, "%s %s, which its registry does not have", image.User, image.Name).
				About(image.Object()).At(image.At).WithFix("correct its name or tag, or push it before the release"))
		} else if err != nil {
			reason, _, _ := strings.Cut(err.Error(), "\n")
			r.report.Skipped = append(r.report.Skipped, report.Check{Check: string(finding.Image), Reason: reason})
		}
	}
}
