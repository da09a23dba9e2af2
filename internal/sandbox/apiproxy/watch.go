package apiproxy

import (
	"errors"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// This file holds back the events of watches, for the faults Delay and Merge.

// watchID is the same for a watch and for the one that a client opens in its place.
type watchID struct{ podIP, path, labels, fields string }

func idOf(r *http.Request) watchID {
	query := r.URL.Query()
	return watchID{senderOf(r), r.URL.Path, query.Get("labelSelector"), query.Get("fieldSelector")}
}

// heldWatch is the answer to a watch. Each one is wrapped, since a fault is set long after the watch has begun.
type heldWatch struct {
	http.ResponseWriter
	faults  *Faults
	request *http.Request
	group   string
}

func (f *Faults) wrapWatch(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) http.ResponseWriter {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.broken, idOf(r))
	return heldWatch{w, f, r, info.APIGroup}
}

// Unwrap lets the reverse proxy flush.
func (w heldWatch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

var errMerged = errors.New("the watch is broken off, so that its client lists again")

func (w heldWatch) Write(events []byte) (int, error) {
	kind, lifted := w.faults.hold(idOf(w.request), w.group)
	if kind != "" {
		select {
		case <-lifted:
		case <-w.request.Context().Done():
		}
	}
	if kind == Merge {
		return 0, errMerged
	}
	return w.ResponseWriter.Write(events)
}

// hold returns the kind of fault that keeps a watch's events back, if one does.
func (f *Faults) hold(id watchID, group string) (kind FaultKind, lifted <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	isHeld := f.fault.Kind == Merge || f.fault.Kind == Delay && group != f.fault.Group
	if !isHeld || !f.fault.isFor(id.podIP) {
		return "", nil
	}
	if f.fault.Kind == Merge {
		f.broken[id] = true
	}
	f.hasStruck = true
	return f.fault.Kind, f.lifted
}

// reopening is how long a client gets to watch again. client-go waits up to half a minute after several failures.
const reopening = 10 * time.Second

// awaitReopened waits until each watch that was broken off has a successor.
func (f *Faults) awaitReopened() {
	for began := time.Now(); time.Since(began) < reopening; time.Sleep(10 * time.Millisecond) {
		f.mu.Lock()
		left := len(f.broken)
		f.mu.Unlock()
		if left == 0 {
			return
		}
	}
}
