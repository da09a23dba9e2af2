// Package parallel spreads work that only computes over the machine's cores.
package parallel

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Map returns what f gives for each item, in the items' order.
func Map[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, item := range items {
		workers.Go(func() error {
			results[i] = f(item)
			return nil
		})
	}
	_ = workers.Wait() // none returns an error
	return results
}
