package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/slipway-dev/slipway/internal/rehearse"
	"github.com/slipway-dev/slipway/internal/report"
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
	out      io.Writer
	terminal *os.File // nil for a log
	colour   bool
	done     chan struct{}

	mu      sync.Mutex
	running []rehearse.Event
	spoke   time.Time
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, done: make(chan struct{}), spoke: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal, p.colour = file, os.Getenv("NO_COLOR") == ""
	}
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

// stop returns once nothing more will be drawn.
func (p *progress) stop() { p.done <- struct{}{} }

func (p *progress) show(e rehearse.Event) {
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
