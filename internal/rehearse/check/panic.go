package check

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

const (
	// stackLines is how far below a panic's first line its stack is looked for.
	stackLines = 200
	maxFrames  = 5
)

var (
	panicField = fieldPattern("panic")
	// The other forms in which Go, net/http and the Kubernetes libraries state a panic's value.
	panicValue = regexp.MustCompile(`^(?:panic|fatal error): (.*)|(?:panic serving \S+ |Observed a panic(?: in reconciler)?: )"?([^\t"]*)`)
	frame      = regexp.MustCompile(`(?m)^\s+(\S+\.go):(\d+)`)
	unescape   = strings.NewReplacer(`\n`, "\n", `\t`, "\t")
)

// Panic finds the first panic, whether it ended the process or was recovered.
func Panic(s Subject) []finding.Finding {
	for _, run := range s.Runs {
		for i, line := range run.Log {
			fatal := strings.HasPrefix(line.Text, "panic: ") || strings.HasPrefix(line.Text, "fatal error: ")
			// A line that merely starts so is no panic unless the process died.
			if fatal && run.Exit != nil && !run.Ordered || strings.Contains(line.Text, "Observed a panic") || strings.Contains(line.Text, "http: panic serving") {
				return []finding.Finding{describePanic(s, run, run.Log[i:min(len(run.Log), i+stackLines)])}
			}
		}
	}
	return nil
}

func describePanic(s Subject, run record.Run, lines []record.Line) finding.Finding {
	first := lines[0].Text
	value := field(first, panicField)
	if m := panicValue.FindStringSubmatch(first); value == "" && m != nil {
		value = strings.TrimSpace(m[1] + m[2])
	}
	where := "the operator panics"
	reconciled := finding.Object{Kind: field(first, kindField), Name: field(first, nameField)}
	if reconciled.Kind != "" && reconciled.Name != "" {
		where += " while reconciling " + reconciled.Kind + " " + reconciled.Name
	}
	// A panic states its own cause, so the lines before it are not quoted as that.
	f := finding.New(finding.Error, finding.Panic, "%s: %s", where, shorten(cmp.Or(value, first))).
		About(reconciled).Quoting(cmp.Or(value, first)).
		WithFix("handle this case; objects that an earlier release stored lack any field that is newer")

	var text strings.Builder
	for _, line := range lines {
		text.WriteString(unescape.Replace(line.Text) + "\n")
	}
	var evidence []string
	at, frames := projectFrames(s, text.String())
	if at.File != "" {
		f.Position, evidence = at, append([]string{"stack, within the project:"}, frames...)
	}
	return f.WithEvidence(append(evidence, tail(run))...)
}
