package trial

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

const (
	// logLag is how long a log line may trail the exit or the request that it explains.
	logLag = 250 * time.Millisecond
	// leastPause lets a burst of changes be seen in one look.
	leastPause = 15 * time.Millisecond
)

// await looks at the cluster until poll has nothing to wait for, poll fails, or the operator shows a fault.
// Each poll decides for itself when it has waited too long.
func (s *Session) await(ctx context.Context, poll func(now check.Input) (waitingFor string, err error)) error {
	began, last := time.Now(), ""
	var waited time.Duration
	for {
		if s.isPulling() { // which takes the time of the network, and not the operator's
			began = time.Now().Add(-waited)
		}
		waited = time.Since(began)
		s.waited = waited
		now := s.look()
		if now.Fault() != nil {
			proc.Sleep(ctx, logLag)
			if later := s.input(s.withServed(s.window(""))); later.Fault() != nil {
				return s.stopAt(ctx, later.Window, record.Stop{Reason: record.OperatorFault})
			}
		}
		if !s.cluster.Sandbox {
			s.redirectPods(ctx, now)
		}
		waitingFor, err := poll(now)
		if errors.Is(err, errRecorded) || ctx.Err() == nil && (err != nil || waitingFor == "") {
			return err
		}
		if ctx.Err() == nil {
			last = waitingFor
			s.stage.setDetail("waiting for " + last)
		}
		if s.pause(ctx) {
			continue
		}
		cause := context.Cause(ctx)
		if !errors.Is(cause, ErrTimeout) || last == "" {
			return cause
		}
		return s.stopAt(ctx, s.window(""), record.Stop{Reason: record.TimedOut, Text: cause.Error(), WaitingFor: last})
	}
}

// slowStart is longer than the sandbox takes to start a pod whose images are small, or at hand.
const slowStart = time.Second

// isPulling reports whether the sandbox is still pulling or unpacking an image for some pod.
func (s *Session) isPulling() bool {
	return s.cluster.Sandbox && s.recorder.HasPod(func(pod record.Pod) bool { return pod.Unpacking() && time.Since(pod.Seen) > slowStart })
}

// pause waits until something has happened, but no longer than the interval of polling. It reports false once ctx has ended.
func (s *Session) pause(ctx context.Context) bool {
	if !s.cluster.Sandbox { // someone else's API server is asked no more often than that
		return proc.Sleep(ctx, s.settings.Poll)
	}
	longest := time.After(s.settings.Poll)
	if !proc.Sleep(ctx, leastPause) {
		return false
	}
	select {
	case <-s.recorder.Changed():
	case <-longest:
	}
	return ctx.Err() == nil
}

// look is now, with the kinds that the cluster serves if the operator cannot start without one.
func (s *Session) look() check.Input {
	now := s.now()
	if _, neededSince := check.MissingAPI(now.Operator); !neededSince.IsZero() {
		now.Window = s.withServed(now.Window)
	}
	return now
}

// withServed adds the kinds that the cluster serves to a window in which the operator has said that it misses one.
func (s *Session) withServed(w record.Window) record.Window {
	if missed, _ := check.MissingAPI(s.input(w).Operator); missed.Empty() {
		return w
	}
	server, err := discovery.NewDiscoveryClientForConfig(s.cluster.Config)
	if err != nil {
		return w
	}
	_, lists, _ := server.ServerGroupsAndResources() // an aggregated API that is down fails only its own group
	for _, list := range lists {
		for _, resource := range list.APIResources {
			w.Served = append(w.Served, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
		}
	}
	return w
}
