package node

import (
	"bytes"
	"strings"
	"sync"
	"time"
)

const (
	// maxLogBytes is how much of a container's output is kept; a kubelet rotates at the same size.
	maxLogBytes  = 10 << 20
	maxLineBytes = 1 << 20
)

type logLine struct {
	at   time.Time
	text string
}

// logBuffer holds the output of one run of a container.
type logBuffer struct {
	mu      sync.Mutex
	lines   []logLine
	dropped int // lines that no longer fit
	size    int
	partial []byte
	closed  bool
	grew    chan struct{}
}

func newLogBuffer() *logBuffer { return &logBuffer{grew: make(chan struct{})} }

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for piece := range bytes.Lines(p) {
		text, whole := bytes.CutSuffix(piece, []byte("\n"))
		if b.partial = append(b.partial, text...); whole || len(b.partial) > maxLineBytes {
			b.endLine()
		}
	}
	b.wake()
	return len(p), nil
}

// Close marks the end of the output.
func (b *logBuffer) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.partial) > 0 {
		b.endLine()
	}
	b.closed = true
	b.wake()
}

func (b *logBuffer) endLine() {
	b.lines = append(b.lines, logLine{time.Now(), string(b.partial)})
	b.size += len(b.partial) + 1
	b.partial = b.partial[:0]
	for ; b.size > maxLogBytes; b.dropped++ {
		b.size -= len(b.lines[0].text) + 1
		b.lines = b.lines[1:]
	}
}

func (b *logBuffer) wake() {
	close(b.grew)
	b.grew = make(chan struct{})
}

// read returns the lines from number from on, the number of the next one, and a channel that
// closes when there may be more. That channel is nil at the end of the output.
func (b *logBuffer) read(from int) (lines []logLine, next int, more <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		more = b.grew
	}
	return b.lines[max(0, from-b.dropped):], b.dropped + len(b.lines), more
}

// tail returns the last lines of the output, as they were written.
func (b *logBuffer) tail(count int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var text strings.Builder
	for _, line := range b.lines[max(0, len(b.lines)-count):] {
		text.WriteString(line.text + "\n")
	}
	return text.String() + string(b.partial)
}
