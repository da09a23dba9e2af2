package rehearse

import (
	"context"
	"errors"
	"sync"

	"github.com/slipway-dev/slipway/internal/sandbox"
)

// sandboxes are those of the lanes. The first is up.
type sandboxes struct {
	all []*startingSandbox
	// abandon ends the start of those that are not up yet.
	abandon context.CancelFunc
}

// startingSandbox has its box or its err once done is closed.
type startingSandbox struct {
	done chan struct{}
	box  *sandbox.Sandbox
	err  error
}

// startSandboxes starts several at once, and waits for the first. From then on only stop ends them, and not ctx.
func startSandboxes(ctx context.Context, o sandbox.Options, count int) (*sandboxes, error) {
	starting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	s := &sandboxes{abandon: abandon}
	for range count {
		next := &startingSandbox{done: make(chan struct{})}
		s.all = append(s.all, next)
		go func() {
			defer close(next.done)
			next.box, next.err = sandbox.Start(starting, o)
		}()
	}
	if _, err := s.all[0].wait(ctx); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *sandboxes) first() *sandbox.Sandbox { return s.all[0].box }

func (s *startingSandbox) wait(ctx context.Context) (*sandbox.Sandbox, error) {
	select {
	case <-s.done:
		return s.box, s.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *sandboxes) stop() error {
	s.abandon()
	failures := make([]error, len(s.all))
	var stopping sync.WaitGroup
	for i, starting := range s.all {
		stopping.Go(func() {
			<-starting.done
			if starting.box != nil {
				failures[i] = starting.box.Stop()
			}
		})
	}
	stopping.Wait()
	return errors.Join(failures...)
}
