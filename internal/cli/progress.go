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
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

const (
	frameInterval = 100 * time.Millisecond
	// logInterval is how often a log hears from a stage that takes long.
	logInterval = 15 * time.Second
)

var (
	spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	marks   = map[report.Status]struct{ sign, colour string }{
		report.Passed: {"✓", "32"}, report.Failed: {"✗", "31"}, report.Skipped: {"-", "33"},
	}
)

// progress draws stages: on a terminal as a spinner that settles into a mark, elsewhere as plain lines.
type progress struct {
	// out hides nothing, so that a finding keeps its position. All other text is redacted before it is written.
	out      io.Writer
	terminal *os.File // nil for a log
	colour   bool
	done     chan struct{}

	mu      sync.Mutex
	running []rehearse.Event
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

func (p *progress) show(e rehearse.Event) {
	e.Title, e.Detail, e.Reason = redact.Text(e.Title), redact.Text(e.Detail), redact.Text(e.Reason)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = slices.DeleteFunc(p.running, func(other rehearse.Event) bool { return other.Name == e.Name })
	if e.Status == "" {
		p.running = append(p.running, e)
		return
	}
	mark := marks[e.Status]
	if p.colour {
		mark.sign = "\x1b[" + mark.colour + "m" + mark.sign + "\x1b[0m"
	}
	if p.terminal != nil {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	line := fmt.Sprintf("%s (%.1fs)", e.Title, e.Seconds)
	if e.Status == report.Skipped {
		reason, _, _ := strings.Cut(e.Reason, "\n")
		line += ": " + reason
	}
	fmt.Fprintf(p.out, " %s %s\n", mark.sign, report.Printable(line))
	p.spoke = time.Now()
}

// Do shows one step of any other command.
func (p *progress) Do(title string, run func(detail func(string)) error) error {
	e, began := rehearse.Event{Stage: report.Stage{Name: title}, Title: title}, time.Now()
	p.show(e)
	err := run(func(detail string) { p.show(rehearse.Event{Stage: e.Stage, Title: title, Detail: detail}) })
	e.Seconds, e.Status = time.Since(began).Seconds(), report.Passed
	switch {
	case errors.Is(err, dev.ErrSaved):
		e.Status, e.Reason = report.Skipped, err.Error()
	case err != nil:
		e.Status = report.Failed
	}
	p.show(e)
	return err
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
	e := p.running[len(p.running)-1]
	line := e.Title
	if detail, _, _ := strings.Cut(e.Detail, "\n"); detail != "" {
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
