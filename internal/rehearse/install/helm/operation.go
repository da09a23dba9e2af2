package helm

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// operation is one helm command, which runs while a trial looks on.
type operation struct {
	// command is install, upgrade, rollback or uninstall.
	command string
	cancel  context.CancelFunc
	// err is set once done has closed.
	done chan struct{}
	err  error

	requests atomic.Int64
	// hook names the Job or the Pod that it waits for, or that has failed.
	hook atomic.Pointer[string]
}

// begin ends the operation before it, if that is still waiting for a hook, and starts another.
func begin(ctx context.Context, before *operation, command string, run func(context.Context, *operation) error) *operation {
	ctx, cancel := context.WithCancel(ctx)
	op := &operation{command: command, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(op.done)
		defer cancel()
		if before != nil {
			before.cancel()
			<-before.done
		}
		op.err = run(ctx, op)
	}()
	return op
}

// status says how far it has got. Ready means that the command has succeeded.
func (op *operation) status() record.Status {
	hook := op.hook.Load()
	select {
	case <-op.done:
	default:
		if hook != nil {
			return record.Status{Phase: record.Starting, Cause: record.HookWaits, Hook: *hook, Text: "hook " + *hook + " has not ended"}
		}
		return record.Status{Phase: record.Working, Text: fmt.Sprintf("`helm %s` is at request %d", op.command, op.requests.Load())}
	}
	if op.err == nil {
		return record.Status{Phase: record.Ready}
	}
	said := strings.Join(strings.Fields(op.err.Error()), " ")
	s := record.Status{Phase: record.Refused, Final: true, Said: said, Text: fmt.Sprintf("`helm %s` fails: %s", op.command, said)}
	if hook = op.hook.Load(); hook != nil {
		s.Cause, s.Hook = record.HookFailed, *hook
	} else if api, isMissing := words.UnmatchedAPI(said); isMissing {
		s.Cause, s.API = record.NoSuchAPI, api.GroupVersionKind
	}
	return s
}
