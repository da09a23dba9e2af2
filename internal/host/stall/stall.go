// Package stall ends HTTP requests whose server has fallen silent. It limits each silence and not the
// whole request, so a large transfer over a slow link takes as long as it needs.
package stall

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// afterInterrupt is the limit once the command has been interrupted. It is not zero, because a command
// still sends requests then, to remove what it made.
const afterInterrupt = 3 * time.Second

// Error means that a server has fallen silent.
type Error struct {
	Host string
}

func (e *Error) Error() string { return e.Host + " did not answer in time" }

// Transport returns next, with a limit on how long a server may neither send nor take a byte.
// ctx is the command's. Its end also ends the requests that a library makes without a context.
func Transport(ctx context.Context, next http.RoundTripper, limit time.Duration) http.RoundTripper {
	return &transport{command: ctx, next: next, limit: limit}
}

type transport struct {
	command context.Context
	next    http.RoundTripper
	limit   time.Duration
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	w := t.watch(request)
	request = request.WithContext(w.ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &upload{request.Body, w}
	}
	w.start()
	response, err := t.next.RoundTrip(request)
	w.stop()
	if err != nil {
		err = w.explain(err)
		w.release()
		return nil, err
	}
	response.Body = &download{response.Body, w}
	return response, nil
}

// watchdog cancels one request when a wait for its server lasts too long.
type watchdog struct {
	// ctx is the request's, and command the whole command's.
	ctx, command context.Context
	cancel       context.CancelCauseFunc
	silence      *Error
	// unsubscribe ends the watch for an interrupt.
	unsubscribe func() bool

	mu    sync.Mutex
	limit time.Duration
	// timer is nil while the request is not waiting for the server.
	timer *time.Timer
}

func (t *transport) watch(request *http.Request) *watchdog {
	w := &watchdog{command: t.command, limit: t.limit, silence: &Error{Host: request.URL.Host}}
	w.ctx, w.cancel = context.WithCancelCause(request.Context())
	w.unsubscribe = context.AfterFunc(t.command, w.hurry)
	return w
}

// start begins a wait for the server.
func (w *watchdog) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.timer = time.AfterFunc(w.limit, func() { w.cancel(w.silence) })
	}
}

// stop ends a wait for the server.
func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
}

// hurry shortens the limit after an interrupt.
func (w *watchdog) hurry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit = min(w.limit, afterInterrupt)
	if w.timer != nil {
		w.timer.Reset(w.limit)
	}
}

func (w *watchdog) release() {
	w.stop()
	w.unsubscribe()
	w.cancel(nil)
}

// explain replaces the error of a request that the watchdog has cancelled.
func (w *watchdog) explain(err error) error {
	if !errors.Is(context.Cause(w.ctx), w.silence) {
		return err
	}
	if interrupt := context.Cause(w.command); interrupt != nil {
		return interrupt
	}
	return w.silence
}

// upload is a request's body. Each read shows that the server has taken the bytes before it.
type upload struct {
	io.ReadCloser
	watchdog *watchdog
}

func (u *upload) Read(p []byte) (int, error) {
	u.watchdog.stop() // a slow source is no fault of the server
	defer u.watchdog.start()
	return u.ReadCloser.Read(p)
}

// download is a response's body. Only the time inside a read is spent waiting for the server.
type download struct {
	io.ReadCloser
	watchdog *watchdog
}

func (d *download) Read(p []byte) (int, error) {
	d.watchdog.start()
	defer d.watchdog.stop()
	n, err := d.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.watchdog.explain(err)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.watchdog.release()
	return d.ReadCloser.Close()
}
