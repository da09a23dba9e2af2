// Package limits bounds the time and the memory of a process that runs a user's script.
package limits

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// What a script gets unless its user says otherwise.
const (
	DefaultTimeout = time.Minute
	DefaultMemory  = 2 << 30
)

// Excess is the limit that a script has passed.
type Excess int

// The limits. Depth is that of the stack.
const (
	None Excess = iota
	Time
	Memory
	Depth
)

// Environment is that of the process. It collects no garbage until its heap is worth it, and has few threads, each of which takes address space.
var Environment = []string{"TZ=UTC", "GOGC=off", "GOMAXPROCS=4", "MALLOC_ARENA_MAX=1", "GOTRACEBACK=none"}

// Confine sets the hard limits of this process, for a script that may use so many bytes.
func Confine(memory int64) {
	// The collector works harder near the limit, so that garbage does not count against a script.
	debug.SetMemoryLimit(memory / 10 * 9)
	debug.SetMaxStack(256 << 20)
	limitAddressSpace(2*uint64(memory) + 512<<20)
}

// limitAddressSpace has Linux refuse one vast allocation, which might be filled before Watch can look.
func limitAddressSpace(more uint64) {
	var pages uint64
	sizes, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(sizes), &pages); err == nil {
		limit := pages*uint64(os.Getpagesize()) + more
		_ = syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}) // it fails if the limit is lower already
	}
}

const (
	watchInterval = 10 * time.Millisecond
	// smallHeap is the size below which collecting garbage is not worth its time.
	smallHeap = 64 << 20
)

// Watch returns once this process has passed a limit. The time for which waiting is set does not count.
func Watch(timeout time.Duration, memory int64, waiting *atomic.Bool) Excess {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"}}
	collect := sync.OnceFunc(func() { debug.SetGCPercent(200) })
	var spent time.Duration
	for {
		began := time.Now()
		time.Sleep(watchInterval)
		if !waiting.Load() {
			spent += time.Since(began)
		}
		metrics.Read(samples)
		switch used := int64(samples[0].Value.Uint64() - samples[1].Value.Uint64() - samples[2].Value.Uint64()); {
		case used > memory:
			return Memory
		case spent > timeout:
			return Time
		case used > smallHeap:
			collect()
		}
	}
}

// OfCrash returns the limit at which Go's runtime has ended a process, going by its last words.
func OfCrash(stderr string) Excess {
	switch {
	case strings.Contains(stderr, "stack overflow"):
		return Depth
	case strings.Contains(stderr, "out of memory"), strings.Contains(stderr, "cannot allocate memory"):
		return Memory
	}
	return None
}
