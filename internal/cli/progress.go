package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/slipway-dev/slipway/internal/deploy/dev"
	"github.com/slipway-dev/slipway/internal/finding"
	steps "github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

const (
	frameInterval = 100 * time.Millisecond
	// logInterval is how often a log hears from a stage that takes long.
	logInterval = 15 * time.Second
)

var (
	spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
)

// runningStep is one that has not ended.
type runningStep struct{ title, detail string }

// progress draws stages: on a terminal as a spinner that settles into a mark, elsewhere as plain lines.
type progress struct {
	// out hides nothing, so that a finding keeps its position. All other text is redacted before it is written.
	out      io.Writer
	terminal *os.File // nil for a log
	colour   bool
	done     chan struct{}

	mu      sync.Mutex
	running []*runningStep
	spoke   time.Time
}

func newProgress(out io.Writer) *progress {
	if redacting, ok := out.(redact.Writer); ok {
		out = redacting.To
	}
	p := &progress{out: out, done: make(chan struct{}), spoke: time.Now()}
	p.terminal = terminalOf(out)
	p.colour = p.terminal != nil && os.Getenv("NO_COLOR") == ""
	go func() {
		for frame := 0; ; frame++ {
			select {
			case <-p.done:
				return
			case <-time.After(frameInterval):
				p.tick(frame)
			}
		}
	}()
	return p
}

// terminalOf returns nil for a pipe, a file or a terminal that cannot be drawn on.
func terminalOf(out io.Writer) *os.File {
	if redacting, ok := out.(redact.Writer); ok {
		out = redacting.To
	}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return file
	}
	return nil
}

// stop returns once nothing more will be drawn.
func (p *progress) stop() { p.done <- struct{}{} }

// Do shows one step.
func (p *progress) Do(title string, run func(detail func(string)) error) error {
	step, began := &runningStep{title: redact.Text(title)}, time.Now()
	p.mu.Lock()
	p.running = append(p.running, step)
	p.mu.Unlock()
	err := run(func(detail string) {
		detail = redact.Text(detail)
		p.mu.Lock()
		defer p.mu.Unlock()
		step.detail = detail
	})
	end := steps.EndOf(err, time.Since(began))
	if errors.Is(err, dev.ErrSaved) {
		end.Failed, end.Skipped = false, err.Error()
	}
	p.settle(step, end)
	return err
}

// settle puts a mark in the place of a step's spinner.
func (p *progress) settle(step *runningStep, end steps.Ended) {
	line := fmt.Sprintf("%s (%.1fs)", step.title, end.Took.Seconds())
	sign, colour := "✓", "32"
	if end.Failed {
		sign, colour = "✗", "31"
	} else if end.Skipped != "" {
		sign, colour = "-", "33"
		reason, _, _ := strings.Cut(redact.Text(end.Skipped), "\n")
		line += ": " + reason
	}
	if p.colour {
		sign = "\x1b[" + colour + "m" + sign + "\x1b[0m"
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other *runningStep) bool { return other == step })
	if p.terminal != nil {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	fmt.Fprintf(p.out, " %s %s\n", sign, report.Printable(line))
	p.spoke = time.Now()
}

// Note shows findings, with the paths of files below the working directory relative to it.
func (p *progress) Note(findings ...finding.Finding) {
	for _, f := range findings {
		f.Position.File = finding.Relative(f.Position.File)
		fmt.Fprint(lineWriter{p, p.out}, report.Text(report.RedactFinding(f, redact.Text)))
	}
}

// above returns a writer for whole lines that hides their secrets, and keeps them clear of the spinner.
func (p *progress) above(out io.Writer) io.Writer { return redact.Writer{To: lineWriter{p, out}} }

type lineWriter struct {
	*progress
	to io.Writer
}

func (w lineWriter) Write(lines []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.terminal != nil {
		fmt.Fprint(w.out, "\r\x1b[K")
	}
	return w.to.Write(lines)
}

func (p *progress) tick(frame int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.running) == 0 {
		return
	}
	step := p.running[len(p.running)-1]
	line := step.title
	if detail, _, _ := strings.Cut(step.detail, "\n"); detail != "" {
		line += ": " + report.Printable(detail)
	}
	if p.terminal == nil {
		if time.Since(p.spoke) > logInterval {
			fmt.Fprintf(p.out, " … %s\n", line)
			p.spoke = time.Now()
		}
		return
	}
	// A line that wraps could not be drawn over.
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 4 && len([]rune(line)) > width-4 {
		line = string([]rune(line)[:width-5]) + "…"
	}
	fmt.Fprintf(p.out, "\r\x1b[K %c %s", spinner[frame%len(spinner)], line)
}
