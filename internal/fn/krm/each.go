package krm

import (
	"cmp"
	"runtime"
	"sync"
)

// each calls do for 0 to n-1 on all processors, and returns the error of the lowest that fails.
func each(n int, do func(int) error) error {
	var workers sync.WaitGroup
	count := min(n, runtime.GOMAXPROCS(0))
	failures := make([]error, count)
	for w := range count {
		workers.Go(func() {
			for i := w * n / count; i < (w+1)*n/count && failures[w] == nil; i++ {
				failures[w] = do(i)
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures...)
}
