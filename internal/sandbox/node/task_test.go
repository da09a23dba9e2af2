package node

import (
	"testing"
	"time"
)

func TestRestartDelay(t *testing.T) {
	for _, c := range []struct {
		name            string
		last, ran, want time.Duration
	}{
		{"the first exit", 0, time.Second, 500 * time.Millisecond},
		{"a crash loop", 2 * time.Second, time.Second, 4 * time.Second},
		{"the longest delay", 4 * time.Minute, 9 * time.Minute, 5 * time.Minute},
		{"an exit after a long run", 5 * time.Minute, 11 * time.Minute, 500 * time.Millisecond},
	} {
		if got := restartDelay(c.last, c.ran); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
