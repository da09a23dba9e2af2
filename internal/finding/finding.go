// Package finding describes problems in a user's project as data, from which text and JSON render.
package finding

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Severity says what a finding means for the release.
type Severity string

const (
	// Error means that users of the release would be hurt.
	Error Severity = "error"
	// Warning is advice, or a fault that does not decide the verdict.
	Warning Severity = "warning"
	// Info says what slipway assumed, dropped or simulated.
	Info Severity = "info"
)

// Position is a place in a file. Line is 0 when only the file is known.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column,omitempty"`
}

func (p Position) String() string {
	s := p.File
	if p.Line > 0 {
		s += ":" + strconv.Itoa(p.Line)
		if p.Column > 0 {
			s += ":" + strconv.Itoa(p.Column)
		}
	}
	return s
}

// Finding is one problem: where it is, what shows it, and what to do next.
type Finding struct {
	Rule     Rule     `json:"rule"`
	Severity Severity `json:"severity"`
	Stage    string   `json:"stage"`
	Message  string   `json:"message"`
	Position Position `json:"position"`
	Evidence string   `json:"evidence"`
	Fix      string   `json:"fix"`
	// BundleFix, if set, is the fix for someone who has only a bundle, and not the project that it was generated from.
	BundleFix string `json:"-"`
	// Earlier is set for a fault of a release before the one under test.
	Earlier bool `json:"earlier,omitempty"`
	// Accepted is the user's reason for living with it.
	Accepted string `json:"accepted,omitempty"`
	// Via is the way of installing under which a rehearsal found it.
	Via string `json:"via,omitempty"`
	// AlsoVia are the other ways under which it found the same.
	AlsoVia []string `json:"alsoVia,omitempty"`
	// Bundle is the directory of the version that it is about, in a package of a community repository.
	Bundle string `json:"bundle,omitempty"`
	// Object is what it is about, if that is one object.
	Object Object `json:"-"`
	Cause  Cause  `json:"-"`
}

// New returns a finding with a formatted message.
func New(severity Severity, rule Rule, format string, args ...any) Finding {
	return Finding{Rule: rule, Severity: severity, Message: nameQuotes(fmt.Sprintf(format, args...))}
}

var quotedInCurly = regexp.MustCompile(`["'][“”„‘][^“”‘’]*[“”‘’]["']`)

// nameQuotes points out what is easy to miss in a value that a message shows.
func nameQuotes(message string) string {
	const hint = " (its typographic quotes are part of the value)"
	if quotedInCurly.MatchString(message) && !strings.Contains(message, hint) {
		return message + hint
	}
	return message
}

// At returns f placed at pos.
func (f Finding) At(pos Position) Finding {
	f.Position = pos
	return f
}

// WithEvidence returns f with the given lines as its evidence. Empty lines are left out.
func (f Finding) WithEvidence(lines ...string) Finding {
	f.Evidence = strings.Join(slices.DeleteFunc(slices.Clone(lines), func(s string) bool { return s == "" }), "\n")
	return f
}

// WithFix returns f with a formatted fix.
func (f Finding) WithFix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// OrInBundle returns f with a fix for someone who has only a bundle.
func (f Finding) OrInBundle(fix string) Finding {
	f.BundleFix = fix
	return f
}

// ForBundleAlone gives findings the fixes for such a reader.
func ForBundleAlone(findings []Finding) []Finding {
	for i, f := range findings {
		findings[i].Fix = cmp.Or(f.BundleFix, f.Fix)
	}
	return findings
}

// String is the finding's first line, in the form that editors understand.
func (f Finding) String() string {
	s := fmt.Sprintf("%s: %s [%s]", f.Severity, f.Message, f.Rule)
	if f.Position.File != "" {
		s = f.Position.String() + ": " + s
	}
	return s
}

// Invalid is the error for input that cannot be used. Any other error means that slipway could not run.
type Invalid []Finding

func (e Invalid) Error() string {
	lines := make([]string, len(e))
	for i, f := range e {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// Reject returns an Invalid that holds one finding.
func Reject(rule Rule, pos Position, message, fix string) error {
	return Invalid{{Rule: rule, Severity: Error, Position: pos, Message: nameQuotes(message), Fix: fix}}
}

// From returns the findings that err carries, or nil.
func From(err error) []Finding {
	invalid, _ := errors.AsType[Invalid](err)
	return invalid
}

// Relative names a file from the working directory, if it is below that.
func Relative(file string) string {
	if dir, err := os.Getwd(); err == nil && filepath.IsAbs(file) {
		if name, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(name) {
			return name
		}
	}
	return file
}

// Errors returns an Invalid with the findings at error level, or nil if there are none.
func Errors(findings []Finding) error {
	if invalid := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Severity != Error }); len(invalid) > 0 {
		return Invalid(invalid)
	}
	return nil
}
