package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/internal/image/store"
)

// This file gets images for a sandbox, which has no way out. A process on the host pulls them into the store, and the supervisor asks it over a socket.

const pullerName = "slipway-puller"

// Online says how the host reaches registries.
type Online struct{ UseHTTP, SkipTLSVerify bool }

// pullResult answers the request for an image.
type pullResult struct{ Image, Error string }

// startPuller returns the supervisor's end of the socket. The puller ends when that closes.
func startPuller(o Online) (*os.File, error) {
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "puller"), os.NewFile(uintptr(ends[1]), "supervisor")
	defer theirs.Close()
	cmd := &exec.Cmd{Args: []string{pullerName}, Stdin: theirs, Stdout: theirs, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if cmd.Path, err = os.Executable(); err == nil {
		err = errors.Join(json.NewEncoder(ours).Encode(o), cmd.Start())
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go func() { _ = cmd.Wait() }()
	return ours, nil
}

// servePulls is the work of the puller.
func servePulls() int {
	requests, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var o Online
	if requests.Decode(&o) != nil {
		return 1
	}
	remote := store.Remote{UseHTTP: o.UseHTTP, SkipTLSVerify: o.SkipTLSVerify}
	var writing sync.Mutex
	for {
		var result pullResult
		if requests.Decode(&result.Image) != nil {
			return 0
		}
		go func() {
			if _, err := remote.Base(context.Background(), result.Image, store.DefaultPlatform()); err != nil {
				result.Error = err.Error()
			}
			writing.Lock()
			defer writing.Unlock()
			_ = results.Encode(result) // if the supervisor has gone, the next read fails
		}()
	}
}

// pullBackOff is how long a failure answers for an image, before its registry is asked again.
const pullBackOff = 30 * time.Second

// puller is the supervisor's side.
type puller struct {
	requests *json.Encoder

	mu    sync.Mutex
	pulls map[string]*pull
}

// pull is one that is under way until done closes.
type pull struct {
	done  chan struct{}
	ended time.Time
	err   error
}

// newPuller calls died if the puller has gone.
func newPuller(conn net.Conn, died func(error)) *puller {
	p := &puller{requests: json.NewEncoder(conn), pulls: map[string]*pull{}}
	go func() {
		for results := json.NewDecoder(conn); ; {
			var result pullResult
			if err := results.Decode(&result); err != nil {
				died(errors.New("the process that pulls its images has ended"))
				return
			}
			p.finish(result)
		}
	}()
	return p
}

func (p *puller) finish(result pullResult) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asked := p.pulls[result.Image]
	if asked.ended = time.Now(); result.Error != "" {
		asked.err = errors.New(result.Error)
	}
	close(asked.done)
}

// pull returns once an image is in the store. However many pods ask at once, it is pulled once.
func (p *puller) pull(ctx context.Context, image string) error {
	p.mu.Lock()
	asked := p.pulls[image]
	if asked == nil || !asked.ended.IsZero() && time.Since(asked.ended) > pullBackOff {
		asked = &pull{done: make(chan struct{})}
		p.pulls[image] = asked
		_ = p.requests.Encode(image) // if it has gone, the sandbox ends
	}
	p.mu.Unlock()
	select {
	case <-asked.done:
		return asked.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
