package target

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/internal/host/stall"
)

// maxSilence is a little more than the minute after which an API server ends a request itself.
const maxSilence = 70 * time.Second

// Bounded returns the cluster with a Config whose requests end when the API server falls silent, and soon after ctx has ended.
// That includes those of discovery, which client-go makes without a context.
func (c *Cluster) Bounded(ctx context.Context) *Cluster {
	limit := min(cmp.Or(c.Timeout, maxSilence), maxSilence)
	bounded := *c
	bounded.Config = rest.CopyConfig(c.Config)
	bounded.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return exceptStreams{streams: next, others: stall.Transport(ctx, next, limit)}
	})
	return &bounded
}

// exceptStreams lets a watch, a followed log or an upgraded connection be silent for as long as nothing happens.
type exceptStreams struct{ streams, others http.RoundTripper }

func (t exceptStreams) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	if query.Get("watch") == "true" || query.Get("follow") == "true" || request.Header.Get("Upgrade") != "" {
		return t.streams.RoundTrip(request)
	}
	return t.others.RoundTrip(request)
}
