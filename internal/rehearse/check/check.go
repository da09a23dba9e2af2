// Package check reads a record of a running operator and returns findings. It needs no cluster.
package check

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Subject is one installed release, and how to point into its source.
type Subject struct {
	record.Operator
	// Rules is where its permissions are written.
	Rules finding.Position
	// Locate maps a file in a stack trace to one of the project's, or to "".
	Locate func(frame string) string
	// InSource returns where the project's Go code first has a text. It may be nil.
	InSource func(text string) finding.Position
}

// find returns the place of the first of some texts that the source has.
func (s Subject) find(texts ...string) (pos finding.Position) {
	for _, text := range texts {
		if s.InSource != nil && pos.File == "" {
			pos = s.InSource(text)
		}
	}
	return pos
}

// Faults returns what has gone wrong beyond doubt. One cause gives one finding, so the first
// check that finds anything is the last to run.
func Faults(s Subject) []finding.Finding {
	for _, check := range []func(Subject) []finding.Finding{Panic, neededRemovals, hurtingDenials, crashes} {
		if found := check(s); len(found) > 0 {
			return found
		}
	}
	return nil
}

// Warnings returns what went wrong without stopping the operator.
func Warnings(s Subject) []finding.Finding {
	return slices.Concat(shruggedDenials(s), restarts(s), probedRemovals(s))
}

const (
	tailLines = 8
	lineWidth = 400
)

// stackLine matches the frames that zap prints below each error.
var stackLine = regexp.MustCompile(`^(\s+\S+\.(go|s):\d+|[\w./-]+\.[\w()*.\[\]-]+$)`)

// Tail returns the operator's last log lines, from its latest run that wrote any.
func Tail(op record.Operator) string {
	for _, run := range slices.Backward(op.Runs) {
		if text := tail(run); text != "" {
			return text
		}
	}
	return ""
}

func tail(run record.Run) string {
	var lines []string
	for _, line := range slices.Backward(run.Log) {
		if len(lines) < tailLines && line.Text != "" && !stackLine.MatchString(line.Text) {
			lines = append(lines, "  "+shorten(line.Text))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	slices.Reverse(lines)
	return "last log lines of container " + run.Container + ":\n" + strings.Join(lines, "\n")
}

func shorten(text string) string {
	if len(text) <= lineWidth {
		return text
	}
	// Loggers put the message first and the error last.
	return strings.ToValidUTF8(text[:lineWidth*2/5]+" … "+text[len(text)-lineWidth*3/5:], "")
}

// field returns the value of a key in a structured log line, whether zap's or klog's.
func field(line string, key *regexp.Regexp) string {
	m := key.FindStringSubmatch(line)
	if m == nil {
		return ""
	}
	if value, err := strconv.Unquote(m[1]); err == nil {
		return value
	}
	return m[1]
}

func fieldPattern(names string) *regexp.Regexp {
	return regexp.MustCompile(`[\s"](?:` + names + `)"?\s*[:=]\s*("(?:[^"\\]|\\.)*")`)
}
