package podlog

import (
	"strings"
	"testing"
)

func TestTheLogGoesOnPastALineThatIsTooLong(t *testing.T) {
	const stamp = "2026-01-01T00:00:01.5Z "
	var log []Line
	read(strings.NewReader(stamp+strings.Repeat("x", 2*maxLineBytes)+"\n"+stamp+"panic: last"), func(line Line) { log = append(log, line) })
	if len(log) != 2 || len(log[0].Text) > maxLineBytes || log[1].Text != "panic: last" || log[1].At.Second() != 1 {
		t.Errorf("got %d lines: %.40v", len(log), log)
	}
}
