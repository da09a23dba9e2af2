package proc

import (
	"context"
	"time"
)

// Sleep pauses until a time has passed or ctx ends, and reports whether the whole time passed.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
