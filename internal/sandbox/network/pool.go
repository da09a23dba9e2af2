package network

import (
	"fmt"
	"net/netip"
	"sync"
)

// Pool hands out the addresses of a range in turn, so that one is reused as late as can be.
type Pool struct {
	Range netip.Prefix

	mu    sync.Mutex
	last  netip.Addr
	taken map[netip.Addr]bool
}

// Take returns a free address. The first of the range is the node's.
func (p *Pool) Take() (netip.Addr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken == nil {
		p.taken = map[netip.Addr]bool{}
	}
	for range 1 << (32 - p.Range.Bits()) {
		if p.last = p.last.Next(); !p.Range.Contains(p.last.Next()) {
			p.last = p.Range.Addr().Next().Next()
		}
		if !p.taken[p.last] {
			p.taken[p.last] = true
			return p.last, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("no address left in %s", p.Range)
}

// Free gives an address back.
func (p *Pool) Free(ip netip.Addr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.taken, ip)
}
