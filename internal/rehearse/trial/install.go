package trial

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// install installs the stage's release, and waits until it is at work.
func (s *Session) install(ctx context.Context) error { return s.apply(ctx, nil) }

// apply installs the stage's release or upgrades to it. unfit are the objects that would have stopped an upgrade.
func (s *Session) apply(ctx context.Context, unfit []record.Unfit) error {
	r := s.release
	// A shared cluster may be able to pull the manager's image by itself.
	s.setNoManager(r.NoImage != "" && s.cluster.Sandbox)
	if err := s.pushImages(ctx, r); err != nil {
		return err
	}
	s.since, s.applied = time.Now(), r
	if err := s.installer.Apply(ctx, r, s.stage.StageID); err != nil {
		return err
	}
	if err := s.awaitInstaller(ctx); err != nil {
		return err
	}
	s.ageCRDs(ctx)
	if !s.knowsKinds {
		if err := s.recorder.Discover(s.lifetime, s.Plan.Groups()...); err != nil {
			return err
		}
	}
	if r.NoImage != "" && (len(r.Containers()) == 0 || slices.Contains(s.recorder.Snapshot().Simulated(), r.ManagerName())) {
		s.setNoManager(true)
	}
	bypassed, err := s.bypassSimulatedWebhooks(ctx)
	if err != nil {
		return err
	}
	// Which kinds it has to watch depends on what an earlier release did.
	if err := s.awaitPast(ctx); err != nil {
		return err
	}
	if !s.noManager {
		if err := s.awaitControllers(ctx); err != nil {
			return err
		}
	}
	if err := s.readUnupgradedCRDs(ctx); err != nil {
		return err
	}
	w := s.window(record.Installed)
	w.Bypassed, w.Unfit = bypassed, unfit
	return s.add(w)
}

func (s *Session) setNoManager(isSimulated bool) {
	s.noManager = isSimulated
	s.judged.Stage.NoManager = isSimulated
}

// awaitInstaller waits until the installer calls the release installed. Much that it reports on
// the way passes by itself, so only a state that lasts ends the wait.
func (s *Session) awaitInstaller(ctx context.Context) error {
	var last record.Status
	var changed time.Time
	return s.await(ctx, func(now check.Input) (string, error) {
		status, err := s.installer.Poll(ctx)
		if err != nil || status.Phase == record.Ready {
			return "", err
		}
		if stop, found := s.unpullable(now, status); found {
			return "", s.stop(ctx, stop)
		}
		if status.Cause == record.HookWaits && now.HookCannotStart(status.Hook) {
			status.Final = true
		}
		if i := slices.IndexFunc(now.Pods, record.Pod.Unpacking); i >= 0 && s.cluster.Sandbox && status.Phase != record.Refused {
			last = record.Status{} // the time that this takes is not the operator's
			return "the sandbox to unpack the images of pod " + now.Pods[i].Name, nil
		}
		// One failure is worded in many ways, so new words are progress only where the installer is at work.
		isAtWork := status.Phase == record.Pending || status.Phase == record.Working
		if status.Phase != last.Phase || status.Cause != last.Cause || status.Hook != last.Hook || isAtWork && status.Text != last.Text {
			last, changed = status, time.Now()
		}
		if lasted := time.Since(changed); status.Final || lasted > s.patienceWith(status) || lasted > s.settings.Grace && now.LockOut() != "" {
			return "", s.stop(ctx, record.Stop{Reason: record.NotInstalled, Status: status, Lasted: lasted})
		}
		return check.InstallerName(s.Plan.Via) + ": " + status.Text, nil
	})
}

// patienceWith is how long an installer may stay in a state.
func (s *Session) patienceWith(status record.Status) time.Duration {
	switch {
	case status.Cause == record.HookWaits:
		return 3 * s.settings.InstallPatience
	case status.Phase == record.Starting:
		return s.settings.InstallPatience + s.probeDelay()
	case status.Phase == record.Unresolved:
		return 2 * s.settings.Grace
	case status.Phase == record.Refused, status.Phase == record.Lacking && status.Cause != record.NotYetSeen:
		return s.settings.Grace
	}
	return s.settings.InstallPatience
}

// probeDelay is the longest that the release's own probes give a container to start.
func (s *Session) probeDelay() (longest time.Duration) {
	for _, c := range s.release.Containers() {
		for _, p := range []*corev1.Probe{c.StartupProbe, c.ReadinessProbe} {
			if p == nil {
				continue
			}
			seconds := p.InitialDelaySeconds
			if p == c.StartupProbe {
				seconds += cmp.Or(p.PeriodSeconds, 10) * cmp.Or(p.FailureThreshold, 3)
			}
			longest = max(longest, time.Duration(seconds)*time.Second)
		}
	}
	return longest
}

// tryEviction takes all the operator's pods away, if one of its webhooks may then keep new ones from starting.
func (s *Session) tryEviction(ctx context.Context) error {
	if s.noManager || !s.cluster.Sandbox || s.Keep || !check.MayLockItselfOut(s.release, s.settings.Namespace) {
		return nil
	}
	return s.restartManager(ctx)
}

// unpullable finds a pod of this install whose image the cluster cannot get. A rehearsal's sandbox simulates such an image.
func (s *Session) unpullable(now check.Input, status record.Status) (record.Stop, bool) {
	if s.cluster.Sandbox && s.Suite == nil {
		return record.Stop{}, false
	}
	hasBegun := status.Phase != record.Pending && status.Phase != record.Unresolved
	for _, pod := range now.All.SortedPods() {
		// Before it begins, any new pod is the installer's own, such as a catalog's.
		isOurs := pod.Seen.After(s.since) && (pod.Operator == s.judged.Stage.Operator || !hasBegun)
		trouble := now.All.Trouble(pod)
		// Before a suite, every pod is the release's, and a sandbox's first answer is its last.
		if trouble.Kind == podstate.Pull && pod.Ending.IsZero() && (s.cluster.Sandbox || isOurs && time.Since(pod.Seen) > s.settings.Grace) {
			return record.Stop{Reason: record.Unpullable, Pod: pod.Name, Text: trouble.Cause}, true
		}
	}
	return record.Stop{}, false
}
