package engine

import (
	"encoding/gob"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dop251/goja"

	"github.com/slipway-dev/slipway/internal/fn/script/limits"
)

const childName = "slipway-script"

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
	limits.Confine(j.Memory)

	h := newHost(j, p)
	done := make(chan outcome, 1)
	go func() { done <- h.execute() }()
	result := watch(j, h.vm, &h.waiting, done)
	p.tell(event{Outcome: &result})
}

// grace is how long a script has to stop and show where it was. One inside a built-in, such as a regular expression, cannot.
const grace = 250 * time.Millisecond

// watch returns the script's outcome, or stops it at a limit.
func watch(j job, vm *goja.Runtime, waiting *atomic.Bool, done <-chan outcome) outcome {
	passed := make(chan limits.Excess, 1)
	go func() { passed <- limits.Watch(j.Timeout, j.Memory, waiting) }()
	reason := j.tooSlow()
	select {
	case result := <-done:
		return result
	case excess := <-passed:
		if excess == limits.Memory {
			reason = j.tooLarge()
		}
	}
	vm.Interrupt(reason)
	select {
	case result := <-done:
		return result
	case <-time.After(grace):
		return failed(j.place(reason, ""))
	}
}
