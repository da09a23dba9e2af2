package e2e

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/slipway-dev/slipway/internal/testenv"
)

// faultyRegistry is an open registry on loopback, in which a test can make requests fail.
type faultyRegistry struct {
	host string
	next http.Handler

	mu    sync.Mutex
	fault func(http.ResponseWriter, *http.Request) (handled bool)
	// puts are the manifests that were pushed, in order.
	puts []string
}

func newFaultyRegistry(t testing.TB) *faultyRegistry {
	f := &faultyRegistry{}
	f.empty()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.fault != nil && f.fault(w, r) {
			return
		}
		if f.next.ServeHTTP(w, r); r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
			f.puts = append(f.puts, r.URL.Path)
		}
	}))
	t.Cleanup(server.Close)
	f.host = server.Listener.Addr().String()
	return f
}

func (f *faultyRegistry) empty() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next = registry.New(registry.Logger(log.New(io.Discard, "", 0)))
}

// each has a function see every request from now on, before it is answered.
func (f *faultyRegistry) each(see func(*http.Request)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = func(_ http.ResponseWriter, r *http.Request) bool {
		see(r)
		return false
	}
}

// fail has the next requests that match a pattern, as "METHOD PATH", answered with a status, or with none dropped midway.
func (f *faultyRegistry) fail(pattern string, times, status int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = func(w http.ResponseWriter, r *http.Request) bool {
		if times == 0 || !regexp.MustCompile(pattern).MatchString(r.Method+" "+r.URL.Path) {
			return false
		}
		if times--; status != 0 {
			w.WriteHeader(status)
			return true
		}
		_, _ = io.CopyN(io.Discard, r.Body, 100)
		if r.Method == http.MethodGet {
			whole := httptest.NewRecorder()
			f.next.ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2))
			w.(http.Flusher).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}

func (f *faultyRegistry) pushed() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	puts := f.puts
	f.puts = nil
	return puts
}

const always = -1

func TestRegistriesThatMisbehave(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pattern       string
		times, status int
		// says is empty where a retry gets through.
		says string
	}{
		"429 twice":            {"PUT .*/manifests/", 2, http.StatusTooManyRequests, ""},
		"503 twice":            {"POST .*/uploads/", 2, http.StatusServiceUnavailable, ""},
		"502 on a download":    {"GET .*/manifests/", 2, http.StatusBadGateway, ""},
		"a dropped upload":     {"PATCH ", 2, 0, ""},
		"a dropped download":   {"GET .*/blobs/", 1, 0, ""},
		"429 for good":         {"PUT .*/manifests/", always, http.StatusTooManyRequests, "the registry limits requests"},
		"500 for good":         {"PUT .*/manifests/", always, http.StatusInternalServerError, "the registry failed"},
		"every upload dropped": {"PATCH ", always, 0, "the connection broke"},
		"a login wanted":       {"POST ", always, http.StatusUnauthorized, "fix: log in to"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, u := newFaultyRegistry(t), newUser(t, testenv.Files(t, smallBundle).Path)
			ref := r.host + "/a-bundle:v1"
			u.run(0, "bundle build --image "+ref)
			if r.fail(c.pattern, c.times, c.status); c.says != "" {
				u.fails(3, "bundle push "+ref, c.says, "fix: ")
				return
			}
			u.run(0, "bundle push "+ref)
			u.run(0, "catalog render --pull "+ref).prints("a.v1.0.0")
		})
	}
}
