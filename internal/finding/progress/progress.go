// Package progress is how a package tells a command what it is doing.
package progress

import "github.com/slipway-dev/slipway/internal/finding"

// Reporter shows work as it goes. Its methods may be called from several goroutines.
type Reporter interface {
	// Do runs a named step, which may say through detail how far it is.
	Do(title string, run func(detail func(string)) error) error
	// Note shows findings that do not stop the work.
	Note(...finding.Finding)
}
