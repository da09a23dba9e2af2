package controller

import (
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// quickLists spares lists a wait. To prove its watch cache current, the API server asks etcd, but
// only every 100 ms. Our triggers come from that same cache, so the proof is needed only for a
// resource that we have written since the last one.
type quickLists struct {
	mu sync.Mutex
	// written counts the writes to each resource, and proven is that count at its last full read.
	written, proven map[string]int
}

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newQuickLists() *quickLists {
	return &quickLists{written: map[string]int{}, proven: map[string]int{}}
}

func (q *quickLists) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		info, err := requests.NewRequestInfo(r)
		if err != nil || r.Method == http.MethodGet && info.Verb != "list" {
			return next.RoundTrip(r)
		}
		resource := info.Resource + "." + info.APIGroup
		q.mu.Lock()
		written := q.written[resource]
		current := q.proven[resource] == written
		q.mu.Unlock()
		if r.Method == http.MethodGet && current {
			r = r.Clone(r.Context())
			query := r.URL.Query()
			query.Set("resourceVersion", "0")
			r.URL.RawQuery = query.Encode()
		}
		response, err := next.RoundTrip(r)
		q.mu.Lock()
		defer q.mu.Unlock()
		if r.Method != http.MethodGet {
			q.written[resource]++
		} else if err == nil && response.StatusCode == http.StatusOK {
			q.proven[resource] = max(q.proven[resource], written)
		}
		return response, err
	})
}
