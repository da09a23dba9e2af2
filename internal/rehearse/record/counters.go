package record

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Counters is what controller-runtime's metrics say, by controller name.
type Counters map[string]Tally

// Tally is what one controller has counted, and what it is doing.
type Tally struct {
	// Succeeded and Failed count the reconciles that have returned. One that asks to be called again has succeeded.
	Succeeded, Failed int
	// Deferred counts those of the successes that asked to be called again.
	Deferred int
	// Timed counts those of the deferred that named a delay.
	Timed int
	// Busy is the number of reconciles under way, and Queued of those that wait for a worker.
	Busy, Queued int
	// Longest is how long the oldest of the busy ones has taken so far.
	Longest time.Duration
}

// Total is the number of reconciles that have returned.
func (t Tally) Total() int { return t.Succeeded + t.Failed }

// Plus adds the tally of another controller, or of another pod.
func (t Tally) Plus(other Tally) Tally {
	return Tally{
		Succeeded: t.Succeeded + other.Succeeded,
		Failed:    t.Failed + other.Failed,
		Deferred:  t.Deferred + other.Deferred,
		Timed:     t.Timed + other.Timed,
		Busy:      t.Busy + other.Busy,
		Queued:    t.Queued + other.Queued,
		Longest:   max(t.Longest, other.Longest),
	}
}

// Since returns what was counted after an earlier reading. Counts that have fallen are of a process that started since.
func (t Tally) Since(earlier Tally) Tally {
	if t.Succeeded >= earlier.Succeeded && t.Failed >= earlier.Failed {
		t.Succeeded -= earlier.Succeeded
		t.Failed -= earlier.Failed
		t.Deferred -= earlier.Deferred
		t.Timed -= earlier.Timed
	}
	return t
}

// Sum adds up some controllers.
func (c Counters) Sum(controllers []string) (sum Tally) {
	for _, name := range controllers {
		sum = sum.Plus(c[name])
	}
	return sum
}

// All adds up every controller.
func (c Counters) All() Tally { return c.Sum(slices.Collect(maps.Keys(c))) }

func parseCounters(text io.Reader) (_ Counters, err error) {
	// The parser panics on some malformed text, and any program may answer on the port.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("malformed metrics: %v", r)
		}
	}()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return nil, err
	}
	c := Counters{}
	for _, m := range families["controller_runtime_reconcile_total"].GetMetric() {
		name, n := label(m, "controller"), count(m.GetCounter().GetValue())
		switch label(m, "result") {
		case "error":
			c[name] = c[name].Plus(Tally{Failed: n})
		case "requeue":
			c[name] = c[name].Plus(Tally{Succeeded: n, Deferred: n})
		case "requeue_after":
			c[name] = c[name].Plus(Tally{Succeeded: n, Deferred: n, Timed: n})
		default:
			c[name] = c[name].Plus(Tally{Succeeded: n})
		}
	}
	if len(c) == 0 {
		return nil, errors.New("no reconcile counters")
	}
	// A queue has its controller's name. Any other queue is none of a controller's.
	gauge := func(family, key string, tally func(value int) Tally) {
		for _, m := range families[family].GetMetric() {
			name := label(m, key)
			if before, known := c[name]; known {
				c[name] = before.Plus(tally(count(m.GetGauge().GetValue())))
			}
		}
	}
	gauge("controller_runtime_active_workers", "controller", func(n int) Tally { return Tally{Busy: n} })
	gauge("workqueue_depth", "name", func(n int) Tally { return Tally{Queued: n} })
	gauge("workqueue_longest_running_processor_seconds", "name", func(n int) Tally { return Tally{Longest: time.Duration(n) * time.Second} })
	return c, nil
}

func label(m *dto.Metric, name string) string {
	for _, pair := range m.GetLabel() {
		if pair.GetName() == name {
			return pair.GetValue()
		}
	}
	return ""
}

// count makes a sample a number that is safe to add up: the format also allows NaN and infinities.
func count(value float64) int {
	if value > 0 {
		return int(min(value, math.MaxInt32))
	}
	return 0
}
