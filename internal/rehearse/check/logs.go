package check

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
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

// SteadyError returns the error that the reconciler of an object has kept returning, the last
// time after changed, and since when. Conflicts are not counted: a retry cures them.
func SteadyError(op record.Operator, kind, name string, changed time.Time) (text string, since time.Time) {
	errs := slices.DeleteFunc(reconcileErrors(op), func(e reconcileError) bool {
		return e.Name != name || e.Kind != "" && e.Kind != kind || strings.Contains(e.Text, "the object has been modified")
	})
	if len(errs) == 0 {
		return "", since
	}
	last := errs[len(errs)-1]
	if last.At.Before(changed.Add(-changeLag)) || len(errs) < insistence && !strings.HasPrefix(last.Text, "terminal error") {
		return "", since
	}
	return shorten(last.Text), errs[0].At
}

// Unanswered returns the last error of a reconciler that keeps failing on an address for which silent holds, or "".
func Unanswered(op record.Operator, silent func(netip.Addr) bool) string {
	errs := slices.DeleteFunc(reconcileErrors(op), func(e reconcileError) bool {
		m := refusedAddress.FindStringSubmatch(e.Text)
		if m == nil {
			return true
		}
		address, err := netip.ParseAddr(m[1])
		return err != nil || !silent(address)
	})
	if len(errs) < insistence {
		return ""
	}
	return shorten(errs[len(errs)-1].Text)
}

var refusedAddress = regexp.MustCompile(`dial tcp ([\d.]+):\d+: connect: connection refused`)

// changeLag allows for a write made by the failing reconcile being seen after its error is.
const changeLag = 100 * time.Millisecond

var (
	noMatchForKind  = regexp.MustCompile(`no matches for kind \\*"([\w.]+)\\*" in (?:version|group) \\*"([\w./-]+)`)
	noMatchForGroup = regexp.MustCompile(`(?:complete list of server APIs|API group resources|no matches for):? ([a-z][\w.-]*/v\d\w*)`)
)

// unmatchedAPI returns the API that an error says the cluster lacks, or "".
func unmatchedAPI(text string) string {
	if m := noMatchForKind.FindStringSubmatch(text); m != nil {
		return fmt.Sprintf("%s (%s)", m[1], m[2])
	} else if m := noMatchForGroup.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

// MissingAPI names an API that the operator's log says the cluster lacks. It is needed if the
// operator cannot start without it; otherwise it may only have been probed for.
func MissingAPI(op record.Operator) (api string, needed bool) {
	for _, run := range op.Runs {
		for i, line := range run.Log {
			if !strings.Contains(line.Text, "no matches for") && !strings.Contains(line.Text, "list of server APIs") {
				continue
			}
			named := unmatchedAPI(line.Text)
			if named == "" {
				continue
			}
			api = named
			lastWords := run.Exit != nil && !run.Ordered && !slices.ContainsFunc(run.Log[i+1:], func(l record.Line) bool { return l.At.Sub(line.At) > changeLag })
			if lastWords && run.Ended.Sub(line.At) < time.Second || strings.Contains(line.Text, "if kind is a CRD") || strings.Contains(line.Text, "failed to get informer from cache") {
				return api, true
			}
		}
	}
	return api, false
}
