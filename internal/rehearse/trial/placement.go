package trial

import (
	"context"
	"slices"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
)

// This file decides where samples go. Users keep their objects apart from an operator that serves all
// namespaces, and so does a trial, unless the operator turns out to work only at home.

// sampleNamespace is where a sample goes that names no namespace, or one that cannot be used.
func (s *Session) sampleNamespace() string {
	if targets := s.settings.Targets(s.stage.Mode); len(targets) > 0 {
		return targets[0]
	}
	if s.isAtHome {
		return s.settings.Namespace
	}
	return s.settings.Apart
}

// place settles where the trial's samples go. A release is held to what an earlier one did, so it gets them in the same place.
func (s *Session) place(ctx context.Context) error {
	now := s.now()
	isBlind := func(o manifest.Object) bool {
		crd, isOwn := s.crdOf(o)
		return isOwn && check.Watches(now.Operator, crd.Resource(), "") && !check.Watches(now.Operator, crd.Resource(), s.settings.Apart)
	}
	if past := s.result.History; past.Placed {
		s.isAtHome = past.AtHome || slices.ContainsFunc(s.release.Samples, isBlind) && s.Plan.Via.HasBundle()
	} else {
		s.isAtHome = s.settings.KeepsSamplesAtHome(s.release) || slices.ContainsFunc(s.release.Samples, isBlind)
	}
	return s.copyPrerequisites(ctx)
}

// mayMoveHome reports whether the samples are apart, and nothing is known yet of how the operator takes that.
func (s *Session) mayMoveHome() bool {
	return s.sampleNamespace() == s.settings.Apart && !s.result.History.Placed && !s.noManager
}

// moveHome takes away the samples that are apart, so that they can be created again in the operator's namespace.
func (s *Session) moveHome(ctx context.Context) {
	s.isAtHome = true
	s.samples = slices.DeleteFunc(s.samples, func(x *sample) bool {
		if x.Namespace != s.settings.Apart {
			return false
		}
		// The operator has done nothing for it, so a finalizer has nothing to clean up. One that stays does no harm.
		_ = s.client.Delete(ctx, s.versions(x)[0])
		_ = s.client.Patch(ctx, s.versions(x)[0], cluster.NoFinalizers)
		return true
	})
}
