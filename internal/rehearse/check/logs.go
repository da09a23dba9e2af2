package check

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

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

// field returns the value of a key in a structured log line, as zap, klog, slog and logrus write them.
func field(line string, key *regexp.Regexp) string {
	m := key.FindStringSubmatch(line)
	if m == nil {
		return ""
	}
	if value, err := strconv.Unquote(m[1]); err == nil {
		return value
	}
	return m[1] + m[2]
}

func fieldPattern(names string) *regexp.Regexp {
	return regexp.MustCompile(`[\s"](?:` + names + `)(?:"?\s*[:=]\s*("(?:[^"\\]|\\.)*")|=([^\s"]+))`)
}

// reconcileError is an error that a reconciler returned, as controller-runtime logs it.
type reconcileError struct {
	At time.Time
	// Kind is empty in the logs of older versions.
	Kind, Name, Text string
}

var (
	errorField = fieldPattern("error|err")
	kindField  = fieldPattern("controllerKind|reconciler kind")
	nameField  = fieldPattern("name")
)

// maxErrors bounds the parsing of the log of an operator that fails in a tight loop.
const maxErrors = 200

// reconcileErrors returns the operator's latest reconcile errors, oldest first.
func reconcileErrors(op record.Operator) (found []reconcileError) {
	for _, run := range slices.Backward(op.Runs) {
		for _, line := range slices.Backward(run.Log) {
			if len(found) < maxErrors && strings.Contains(line.Text, "Reconciler error") {
				found = append(found, reconcileError{line.At, field(line.Text, kindField), field(line.Text, nameField), field(line.Text, errorField)})
			}
		}
	}
	slices.Reverse(found)
	return found
}

// errorsOf returns the reconcile errors of an object, or with no name of any of its kind.
func errorsOf(op record.Operator, kind, name string) []reconcileError {
	return slices.DeleteFunc(reconcileErrors(op), func(e reconcileError) bool {
		return name != "" && e.Name != "" && e.Name != name || e.Kind != "" && e.Kind != kind
	})
}

// LastError returns the last error that the log gives for an object, or with no name for any of its kind. It may be "".
func LastError(op record.Operator, kind, name string) string {
	errs := errorsOf(op, kind, name)
	if len(errs) == 0 {
		return ""
	}
	return shorten(errs[len(errs)-1].Text)
}

// StandingError reports whether the log has an error for an object from after changed, and whether
// that is steady: repeated, or never to be retried. Conflicts are not counted: a retry cures them.
func StandingError(op record.Operator, kind, name string, changed time.Time) (standing, steady bool) {
	errs := slices.DeleteFunc(errorsOf(op, kind, name), func(e reconcileError) bool { return words.Conflict(e.Text) })
	if len(errs) == 0 || errs[len(errs)-1].At.Before(changed.Add(-changeLag)) {
		return false, false
	}
	return true, len(errs) >= insistence || strings.HasPrefix(errs[len(errs)-1].Text, "terminal error")
}

var complaint = regexp.MustCompile(`(?i)error|fatal|panic|unable|fail|cannot|^[EF]\d{4} `)

// Complaints returns those of the operator's last log lines that tell of trouble.
func Complaints(op record.Operator) string {
	return strings.Join(slices.DeleteFunc(strings.Split(Tail(op), "\n"), func(line string) bool { return !complaint.MatchString(line) }), "\n")
}

// Unanswered returns the last error of a reconciler that keeps failing on an address for which silent holds, or "".
func Unanswered(op record.Operator, silent func(netip.Addr) bool) string {
	errs := slices.DeleteFunc(reconcileErrors(op), func(e reconcileError) bool {
		address, found := words.RefusedAddress(e.Text)
		return !found || !silent(address)
	})
	if len(errs) < insistence {
		return ""
	}
	return shorten(errs[len(errs)-1].Text)
}

// changeLag allows for a write made by the failing reconcile being seen after its error is.
const changeLag = 100 * time.Millisecond
