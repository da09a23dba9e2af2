package engine

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dop251/goja"

	"github.com/slipway-dev/slipway/internal/finding"
)

const childName = "slipway-script"

// The child collects no garbage until its heap is worth it, and has few threads, each of which takes address space.
var childEnvironment = []string{"TZ=UTC", "GOGC=off", "GOMAXPROCS=4", "MALLOC_ARENA_MAX=1", "GOTRACEBACK=none"}

// The child does its work here and not in main, so that it never pays for starting the packages
// that come later, such as Kubernetes' clients. Any program that can call Run can thus be its child.
func init() {
	if len(os.Args) == 1 && os.Args[0] == childName {
		childMain()
		os.Exit(0)
	}
}

// parent is the child's end of the two pipes.
type parent struct {
	mu      sync.Mutex
	events  *gob.Encoder
	answers chan answer
}

func (p *parent) tell(e event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.events.Encode(e) != nil {
		os.Exit(1)
	}
}

// listen ends the process when the parent has gone.
func (p *parent) listen(orders *gob.Decoder) {
	for {
		var a answer
		if orders.Decode(&a) != nil {
			os.Exit(1)
		}
		p.answers <- a
	}
}

func childMain() {
	signal.Ignore(os.Interrupt) // the parent hears it too, and says why the run ended
	var j job
	orders := gob.NewDecoder(os.NewFile(3, "orders"))
	if orders.Decode(&j) != nil {
		os.Exit(1)
	}
	p := &parent{events: gob.NewEncoder(os.Stdout), answers: make(chan answer)}
	go p.listen(orders)
	// The collector works harder near the limit, so that garbage does not count against a script.
	debug.SetMemoryLimit(j.Memory / 10 * 9)
	debug.SetMaxStack(256 << 20)
	limitAddressSpace(2*uint64(j.Memory) + 512<<20)

	h := newHost(j, p)
	done := make(chan outcome, 1)
	go func() { done <- h.execute() }()
	result := watch(j, h.vm, &h.waiting, done)
	p.tell(event{Outcome: &result})
}

// limitAddressSpace has Linux refuse one vast allocation, which might be filled before watch can look.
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
	// grace is how long a script has to stop and show where it was. One inside a built-in, such as a regular expression, cannot.
	grace = 250 * time.Millisecond
	// smallHeap is the size below which collecting garbage is not worth its time.
	smallHeap = 64 << 20
)

// watch returns the script's outcome, or stops it at a limit.
func watch(j job, vm *goja.Runtime, waiting *atomic.Bool, done <-chan outcome) outcome {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"}}
	collect := sync.OnceFunc(func() { debug.SetGCPercent(200) })
	var spent time.Duration
	for {
		began := time.Now()
		select {
		case result := <-done:
			return result
		case <-time.After(watchInterval):
		}
		if !waiting.Load() {
			spent += time.Since(began)
		}
		metrics.Read(samples)
		used := int64(samples[0].Value.Uint64() - samples[1].Value.Uint64() - samples[2].Value.Uint64())
		var reason finding.Finding
		switch {
		case used > j.Memory:
			reason = j.tooLarge()
		case spent > j.Timeout:
			reason = j.tooSlow()
		default:
			if used > smallHeap {
				collect()
			}
			continue
		}
		vm.Interrupt(reason)
		select {
		case result := <-done:
			return result
		case <-time.After(grace):
			return failed(j.place(reason, ""))
		}
	}
}
