package gotool

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

var (
	diagnostic = regexp.MustCompile(`^(?:go: )?(\S.*?\.go|(?:\S.*?)?go\.mod):(\d+)(?::(\d+))?: (.+)$`)
	// The go command reports a failed download at the import that needed it.
	environmental = regexp.MustCompile(`dial tcp|reading https?://|Get "https?://|GOPROXY=off|no space left on device`)
	// Faults of the source that have no line.
	unplaced = regexp.MustCompile(`(?m)^.*(import cycle not allowed|no Go files in|build constraints exclude all Go files|function main is undeclared|found packages ).*`)
	untidy   = regexp.MustCompile(`updates to go\.mod needed|inconsistent vendoring|missing go\.sum entry`)
)

// IsEnvironmental reports whether the go command failed for want of the network or disk, and not over the source.
func IsEnvironmental(output string) bool { return environmental.MatchString(output) }

// sourceErrors picks the faults of the module's own files out of the go command's output.
func sourceErrors(dir, output string) finding.Invalid {
	if IsEnvironmental(output) {
		return nil
	}
	var found finding.Invalid
	for line := range strings.Lines(output) {
		line = strings.TrimRight(line, "\r\n")
		m := diagnostic.FindStringSubmatch(line)
		if m == nil {
			if n := len(found); n > 0 && strings.HasPrefix(line, "\t") {
				found[n-1].Evidence = strings.TrimSpace(found[n-1].Evidence + "\n" + line[1:])
			}
			continue
		}
		pos := finding.Position{File: m[1]}
		if !filepath.IsAbs(pos.File) {
			pos.File = filepath.Join(dir, pos.File)
		}
		pos.Line, _ = strconv.Atoi(m[2])
		pos.Column, _ = strconv.Atoi(m[3])
		found = append(found, finding.New(finding.Error, finding.Compile, "%s", m[4]).At(pos).
			WithFix("correct this until `go build ./...` passes"))
	}
	if len(found) == 0 && untidy.MatchString(output) {
		found = append(found, finding.New(finding.Error, finding.Compile, "go.mod, go.sum or vendor/ is out of date").
			At(finding.Position{File: filepath.Join(dir, "go.mod")}).WithEvidence(strings.TrimSpace(output)).
			WithFix("run `go mod tidy`, and `go mod vendor` if the project vendors"))
	}
	if cause := unplaced.FindString(output); len(found) == 0 && cause != "" {
		found = append(found, finding.New(finding.Error, finding.Compile, "%s", strings.TrimSpace(cause)).At(finding.Position{File: dir}).
			WithEvidence(strings.TrimSpace(output)).WithFix("correct this until `go build ./...` passes"))
	}
	return found
}
