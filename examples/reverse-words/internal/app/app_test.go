package app

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestEndpoints(t *testing.T) {
	handler := Handler(Info{Release: "r", Version: "1.2.3", BuildTime: "t", Commit: "c", Hostname: "h"})
	// In order: the counters at the end depend on the requests before them.
	for _, tc := range []struct {
		method, path, body string
		code               int
		want               string
	}{
		{"POST", "/", `{"word":"abc"}`, 200, `{"reverse_word":"cba"}` + "\n"},
		{"POST", "/", `{"word":"añ😀"}`, 200, `{"reverse_word":"😀ña"}` + "\n"},
		{"POST", "/", ``, 200, `{"reverse_word":"detceted drow oN"}` + "\n"},
		{"POST", "/", `{"word":`, 400, "must be JSON"},
		{"GET", "/", ``, 200, "Reverse Words Release: r. App version: 1.2.3. Build Time: t. Git Commit: c\n"},
		{"GET", "/health", ``, 200, "Healthy\n"},
		{"GET", "/hostname", ``, 200, "Hostname: h\n"},
		{"GET", "/other", ``, 404, "not found"},
		{"GET", "/metrics", ``, 200, "reversewords_reversed_words_total 3\n"},
		{"GET", "/metrics", ``, 200, `reversewords_endpoints_accessed_total{accessed_endpoint="reverseword"} 4`},
		{"GET", "/fullmetrics", ``, 200, "go_goroutines"},
	} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(tc.method, tc.path, strings.NewReader(tc.body)))
		if response.Code != tc.code || !strings.Contains(response.Body.String(), tc.want) {
			t.Errorf("%s %s %s = %d %q, want %d %q", tc.method, tc.path, tc.body, response.Code, response.Body, tc.code, tc.want)
		}
	}
}
