package finding

import "fmt"

// FixableError is a reason why slipway could not run, with what the user can do about it.
// Unlike Invalid, it says nothing against the user's files.
type FixableError struct {
	Err error
	Fix string
}

// WithFix returns err with a formatted fix, or nil if err is nil.
func WithFix(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &FixableError{Err: err, Fix: fmt.Sprintf(format, args...)}
}

// Error has the fix on a line of its own, so that the fix is kept wherever only the text goes:
// into an error that wraps this one, to another process, or into a report.
func (e *FixableError) Error() string { return e.Err.Error() + "\n" + FixLine(e.Fix) }

// Unwrap returns the error without its fix.
func (e *FixableError) Unwrap() error { return e.Err }

// FixLine is how a fix is shown, below a finding or an error.
func FixLine(fix string) string { return "fix: " + fix }
