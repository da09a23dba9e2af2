package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// The exit codes.
const (
	exitOK         = 0
	exitFindings   = 1
	exitUsage      = 2
	exitIncomplete = 3
)

const exitCodesHelp = `Exit codes:
  0  fine
  1  findings at error level, or invalid input
  2  a mistake in the command line
  3  could not run, or incomplete`

// exitCode ends a command that has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// do runs the work of a command, and reports how it failed: invalid input as findings, and
// anything else as the reason why it could not run.
func (s streams) do(work func(*progress) error) error {
	atomicfile.TrackReads()
	p := newProgress(s.Err)
	defer p.stop()
	return p.explain(work(p))
}

func (p *progress) explain(err error) error {
	if _, told := errors.AsType[exitCode](err); told || err == nil {
		return err
	}
	if findings := finding.From(err); findings != nil {
		p.Note(findings...)
		return exitCode(exitFindings)
	}
	message := redact.Text(err.Error()) // before its lines are indented, which a value of several lines would not match
	fmt.Fprintln(p.above(p.out), "slipway:", report.Printable(strings.ReplaceAll(message, "\n", "\n    ")))
	return exitCode(exitIncomplete)
}

// judge shows findings, and fails the command if any is an error.
func (p *progress) judge(findings []finding.Finding) error {
	p.Note(findings...)
	if finding.Errors(findings) != nil {
		return exitCode(exitFindings)
	}
	return nil
}
