// Package app is the Reverse Words web service.
package app

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const maxRequestBytes = 1 << 20

// Info is what the service says about itself.
type Info struct {
	Release, Version, BuildTime, Commit, Hostname string
}

// Handler serves the app's endpoints.
func Handler(info Info) http.Handler {
	metrics := prometheus.NewRegistry()
	reversed := promauto.With(metrics).NewCounter(prometheus.CounterOpts{Name: "reversewords_reversed_words_total", Help: "Words reversed."})
	accessed := promauto.With(metrics).NewCounterVec(
		prometheus.CounterOpts{Name: "reversewords_endpoints_accessed_total", Help: "Requests, by endpoint."}, []string{"accessed_endpoint"})

	mux := http.NewServeMux()
	handle := func(pattern, endpoint string, h http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			accessed.WithLabelValues(endpoint).Inc()
			h(w, r)
		})
	}
	handle("GET /{$}", "release", text("Reverse Words Release: %s. App version: %s. Build Time: %s. Git Commit: %s", info.Release, info.Version, info.BuildTime, info.Commit))
	handle("GET /health", "health", text("Healthy"))
	handle("GET /hostname", "hostname", text("Hostname: %s", info.Hostname))
	handle("POST /{$}", "reverseword", func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Word string `json:"word"`
		}
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil && !errors.Is(err, io.EOF) {
			http.Error(w, `the body must be JSON such as {"word":"abc"}`, http.StatusBadRequest)
			return
		}
		reversed.Inc()
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(struct {
			ReverseWord string `json:"reverse_word"`
		}{reverse(cmp.Or(request.Word, "No word detected"))})
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.Handle("GET /fullmetrics", promhttp.HandlerFor(prometheus.Gatherers{metrics, prometheus.DefaultGatherer}, promhttp.HandlerOpts{}))
	return mux
}

func text(format string, args ...any) http.HandlerFunc {
	body := fmt.Sprintf(format, args...)
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, body) }
}

func reverse(word string) string {
	runes := []rune(word)
	slices.Reverse(runes)
	return string(runes)
}
