package chart

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

var (
	// templatePlace is how Go's templates and Helm name a place: chart/templates/file.yaml:12:3.
	templatePlace = regexp.MustCompile(`([\w.-]+/(?:[\w.-]+/)*templates/[\w./-]+):(\d+)(?::\d+)?`)
	// unclosed is what Go says of an action, a comment or a string that has no end.
	unclosed = regexp.MustCompile(`(unclosed|unterminated) [a-z ]*?(action|comment|string|paren|constant)`)
	// schemaCause is one of the reasons for which values.schema.json refuses the values.
	schemaCause = regexp.MustCompile(`(?m)^\s*- at '/?([^']*)': (.*)$`)
	// unknownValue is such a reason, for a key that the schema does not have.
	unknownValue = regexp.MustCompile(`^additional properties '([^']+)'`)
	// noValue is how a template fails that reads below a value which is not set.
	noValue = regexp.MustCompile(`at <\$?\.(Values[\w.]*)>:\s+nil pointer`)
)

// Explain turns Helm's refusal to render the chart into a finding.Invalid, at the line that causes it.
func (c *Chart) Explain(err error, values Values) error {
	said := strings.TrimSpace(err.Error())
	if causes := schemaCause.FindAllStringSubmatch(said, -1); causes != nil {
		var faults finding.Invalid
		for _, cause := range causes {
			field := strings.FieldsFunc(cause[1], func(r rune) bool { return r == '/' })
			if unknown := unknownValue.FindStringSubmatch(cause[2]); unknown != nil {
				field = append(field, unknown[1])
			}
			f := finding.New(finding.Error, finding.Chart, "the chart's schema refuses value %s: %s", strings.Join(field, "."), cause[2])
			faults = append(faults, f.At(values.at(c, field)).WithFix("correct the value, or %s", c.Path(schemaFile)))
		}
		return faults
	}

	at := finding.Position{File: c.Origin}
	fix := "correct the template, or give it the value that it needs with --set or --values"
	if places := templatePlace.FindAllStringSubmatch(said, -1); places != nil {
		innermost := places[len(places)-1]
		// An action that is not closed is noticed at the end of the file, and Go then says where it started.
		if m := unclosed.FindString(said); m != "" {
			said = innermost[0] + ": " + m
		}
		at.File = c.Path(relative(innermost[1]))
		at.Line, _ = strconv.Atoi(innermost[2]) // the pattern has only digits there
		said = strings.TrimLeft(said[strings.LastIndex(said, innermost[0])+len(innermost[0]):], "): \n")
	}
	if m := noValue.FindStringSubmatch(said); m != nil {
		said = "." + m[1] + " is read, but the value above it is not set (nil pointer)"
	}
	return finding.Reject(finding.Chart, at, "Helm cannot render the chart: "+strings.Join(strings.Fields(said), " "), fix)
}
