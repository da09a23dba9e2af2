package project

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// defaultFetchTimeout is the time for one remote file. kustomize itself gives each git command 27 seconds.
const defaultFetchTimeout = 30 * time.Second

type fetchTimeoutKey struct{}

// WithFetchTimeout returns a context in which a kustomization that has remote bases must be built within a time.
func WithFetchTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, fetchTimeoutKey{}, timeout)
}

// remoteBase matches what kustomize fetches, once it has found no such file.
var remoteBase = regexp.MustCompile(`^([a-z]+://|[\w.-]+@[\w.-]+:|git@|git::|github\.com[/:])`)

// remotes follows what one build fetches. kustomize takes no context, has no limit on HTTP, and does not say what it waits for.
type remotes struct {
	// ctx ends when the build is given up.
	ctx    context.Context
	giveUp context.CancelCauseFunc
	// timeout is the user's, for the whole build. It is 0 if there is none.
	timeout time.Duration
	// transport makes the requests.
	transport http.RoundTripper

	mu sync.Mutex
	// listed are the remote bases of the kustomizations read so far, and current the one being fetched, if that is known.
	listed  []string
	current string
	timer   *time.Timer
}

func newRemotes(ctx context.Context) *remotes {
	r := &remotes{}
	r.ctx, r.giveUp = context.WithCancelCause(ctx)
	r.timeout, _ = ctx.Value(fetchTimeoutKey{}).(time.Duration)
	return r
}

// stop releases what the build has used.
func (r *remotes) stop() {
	r.giveUp(nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
}

// list notes the remote bases of a kustomization. The first starts the user's time limit.
func (r *remotes) list(kustomization manifest.Document) {
	var k struct {
		Resources  []string `json:"resources"`
		Bases      []string `json:"bases"`
		Components []string `json:"components"`
	}
	manifest.Unmarshal(kustomization.JSON, &k) // kustomize reports what is wrong with it
	for _, entry := range slices.Concat(k.Resources, k.Bases, k.Components) {
		if remoteBase.MatchString(entry) {
			r.add(entry)
		}
	}
}

func (r *remotes) add(base string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.listed, base) {
		r.listed = append(r.listed, base)
	}
	if r.timer == nil && r.timeout > 0 {
		r.timer = time.AfterFunc(r.timeout, func() { r.giveUp(gaveUp(r.timeout.String())) })
	}
}

// any reports whether the build has met a remote base or file.
func (r *remotes) any() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.listed) > 0
}

// fetching says which base kustomize has turned to, or with "" that it has gone on.
func (r *remotes) fetching(base string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = base
}

// lookedFor is told of a file that does not exist. kustomize looks on the disk before it runs git.
func (r *remotes) lookedFor(file string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, base := range r.listed {
		if strings.HasSuffix(file, "/"+path.Clean(base)) {
			r.current = base
		}
	}
}

func gaveUp(after string) error { return fmt.Errorf("gave up after %s", after) }

// explain adds to the reason why a build ended what it was waiting for.
func (r *remotes) explain(cause error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	awaited := cmp.Or(r.current, strings.Join(r.listed, " or "))
	if awaited == "" {
		return cause
	}
	return fmt.Errorf("waiting for the remote base %s: %w", redact.Credentials(awaited), cause)
}

// RoundTrip makes one of kustomize's requests, and reads all of the answer within the time limit.
func (r *remotes) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Context() != context.Background() { // it is another goroutine's, since kustomize sets none
		return r.transport.RoundTrip(request)
	}
	if request.Response == nil { // it is no redirect
		r.add(request.URL.String())
		r.fetching(request.URL.String())
	}
	if r.timeout == 0 {
		timer := time.AfterFunc(defaultFetchTimeout, func() { r.giveUp(gaveUp(defaultFetchTimeout.String())) })
		defer timer.Stop()
	}
	response, err := r.fetch(request.WithContext(r.ctx))
	if r.ctx.Err() != nil {
		// After an error kustomize would try the URL with git, and wait again. runKustomize recovers.
		panic(context.Cause(r.ctx))
	}
	return response, err
}

func (r *remotes) fetch(request *http.Request) (*http.Response, error) {
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := manifest.ReadAll(request.URL.Redacted(), response.Body)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// intercept has kustomize's requests come to RoundTrip, until the function that it returns is called.
// kustomize always uses the default transport. That stays an *http.Transport, which libraries assume.
func (r *remotes) intercept() (restore func()) {
	r.transport = http.DefaultTransport
	front := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSNextProto: map[string]func(string, *tls.Conn) http.RoundTripper{}}
	front.RegisterProtocol("http", r)
	front.RegisterProtocol("https", r)
	http.DefaultTransport = front
	return func() { http.DefaultTransport = r.transport }
}
