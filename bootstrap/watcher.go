package bootstrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// Watcher applies a file or a directory, and applies it again when it changes. It is a Runnable
// of controller-runtime: pass it to a manager's Add, and its Check to AddReadyzCheck.
//
// It compares content at an interval, which sees editors' renames and the swaps of a ConfigMap volume alike.
// A change is applied once two looks agree, so a file that is being written is left alone.
type Watcher struct {
	Config  *rest.Config
	Path    string
	Options Options
	// Required makes it a failure that Path is missing or has no manifest. Either way, nothing is pruned then.
	Required bool
	// Interval is the time between looks. The default is a second.
	Interval time.Duration
	// Resync is how often to repair the objects though Path is unchanged. The default is a minute, and a negative value is never.
	Resync time.Duration
	// OnApply, if set, is told of each attempt. The error is ErrAbsent if there was nothing to apply.
	OnApply func([]Result, error)

	failure   atomic.Pointer[error]
	succeeded atomic.Bool
}

// NeedLeaderElection is true if it prunes: volumes are not swapped at once, and a replica with the
// old content would delete what another has added.
func (w *Watcher) NeedLeaderElection() bool { return w.Options.Inventory != "" }

// Err returns the error of the last attempt. Finding nothing that is not Required, or a later release's objects, is none.
func (w *Watcher) Err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Check is a readiness check. It passes once an attempt has succeeded, so that a later typo does
// not take every replica out of service, and while waiting to lead.
func (w *Watcher) Check(*http.Request) error {
	if w.succeeded.Load() {
		return nil
	}
	if w.failure.Load() == nil && !w.NeedLeaderElection() {
		return fmt.Errorf("%s has not been applied yet", w.Path)
	}
	return w.Err()
}

// Start watches until ctx ends. A failure is logged, to ctx's logger or else klog's, and tried again, at growing intervals of up to a minute.
func (w *Watcher) Start(ctx context.Context) error {
	if w.Config == nil {
		return errors.New("bootstrap.Watcher needs a Config")
	}
	interval, resync := cmp.Or(w.Interval, time.Second), cmp.Or(w.Resync, time.Minute)
	seen := w.look()
	for pause := interval; ; {
		applied, wait := seen, resync
		if w.apply(ctx, applied) == nil {
			pause = interval
		} else {
			wait, pause = pause, min(2*pause, time.Minute)
		}
		for began := time.Now(); ; {
			if sleep(ctx, interval) != nil {
				return nil
			}
			before := seen
			if seen = w.look(); seen.equal(before) && (!seen.equal(applied) || wait > 0 && time.Since(began) >= wait) {
				break
			}
		}
	}
}

// sight is what one look found.
type sight struct {
	files []file
	err   error
}

func (s sight) equal(other sight) bool {
	return fmt.Sprint(s.err) == fmt.Sprint(other.err) &&
		slices.EqualFunc(s.files, other.files, func(a, b file) bool { return a.name == b.name && bytes.Equal(a.data, b.data) })
}

func (w *Watcher) look() sight {
	switch info, err := os.Stat(w.Path); {
	case errors.Is(err, fs.ErrNotExist):
		return sight{}
	case err != nil || !info.IsDir():
		f, err := readFile(w.Path)
		return sight{[]file{f}, err}
	}
	files, err := readTree(os.DirFS(w.Path), ".", 0)
	for i := range files {
		files[i].name = filepath.Join(w.Path, files[i].name)
	}
	return sight{files, err}
}

func (w *Watcher) apply(ctx context.Context, s sight) error {
	var results []Result
	objects, err := parseAll(s.files)
	if err = cmp.Or(s.err, err); err == nil {
		results, err = ApplyObjects(ctx, w.Config, objects, w.Options)
	}
	if ctx.Err() != nil {
		return nil
	}
	absent := errors.Is(err, ErrAbsent)
	if absent {
		err = Object{File: w.Path}.fail(err)
	}
	failure := err
	if absent && !w.Required || errors.Is(err, ErrDowngrade) {
		failure = nil
	}
	w.succeeded.CompareAndSwap(false, failure == nil)
	w.failure.Store(&failure)

	log := klog.FromContext(ctx).WithValues("path", w.Path)
	for _, r := range results {
		if r.Action != Unchanged {
			log.Info("Applied a manifest", "object", r.Object.String(), "action", r.Action)
		}
	}
	if failure != nil {
		log.Error(failure, "Could not apply the manifests")
	}
	if w.OnApply != nil {
		w.OnApply(results, err)
	}
	return failure
}
