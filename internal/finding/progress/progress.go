// Package progress is how a package tells a command what it is doing.
package progress

import (
	"errors"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Reporter shows work as it goes. Its methods may be called from several goroutines.
type Reporter interface {
	// Do runs a named step, which may say through detail how far it is.
	Do(title string, run func(detail func(string)) error) error
	// Note shows findings that do not stop the work.
	Note(...finding.Finding)
}

// Ended is what a step may return to say more of its end than whether it failed.
type Ended struct {
	Failed bool
	// Skipped is why it could not do what it is for, if that is so.
	Skipped string
	// Took is its own time. That differs from the call's where the step only tells of work that runs elsewhere.
	Took time.Duration
}

func (e *Ended) Error() string { return "the step has ended" }

// EndOf reads what a step returned after some time.
func EndOf(err error, took time.Duration) Ended {
	if ended, ok := errors.AsType[*Ended](err); ok {
		return *ended
	}
	return Ended{Failed: err != nil, Took: took}
}

// Silent runs steps, and shows nothing.
type Silent struct{}

// Do runs a step.
func (Silent) Do(_ string, run func(detail func(string)) error) error { return run(func(string) {}) }

// Note drops the findings.
func (Silent) Note(...finding.Finding) {}
