package controlplane

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"

	"google.golang.org/grpc/codes"
)

// History trims what etcd keeps of the past. Left alone, it keeps Events for an hour, and old
// revisions for five to ten minutes. Shorter times would not do, since one slow trial can need that much.
type History struct {
	// mark is etcd's revision at the last Trim, or 0 before the first.
	mark int64
}

// The keys of Events lie from the first of these up to the second.
const (
	firstEventKey  = "/registry/events/"
	afterEventKeys = "/registry/events0"
)

// Trim deletes all Events, as their expiry would, and compacts the revisions from before the last Trim.
// It spares the later ones, because a watch that has yet to hear of a change reads the revision before that.
func (h *History) Trim(ctx context.Context) error {
	type keyRange struct {
		Key []byte `json:"key"`
		End []byte `json:"range_end"`
	}
	type compaction struct {
		Revision int64 `json:"revision,string"`
	}
	now, err := askEtcd(ctx, "deleterange", keyRange{[]byte(firstEventKey), []byte(afterEventKeys)})
	if err != nil {
		return err
	}
	before := h.mark
	h.mark = now
	if before == 0 {
		return nil
	}
	_, err = askEtcd(ctx, "compaction", compaction{before})
	if refusal, ok := errors.AsType[etcdError](err); ok && refusal.Code == codes.OutOfRange {
		return nil // it has been compacted that far already
	}
	return err
}

// etcdError is a request's failure, as etcd tells it.
type etcdError struct {
	Code    codes.Code `json:"code"`
	Message string     `json:"message"`
}

func (e etcdError) Error() string { return "etcd: " + e.Message }

var etcdClient = &http.Client{Transport: &http.Transport{
	DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "unix", etcdSocket)
	},
}}

// askEtcd calls a method of etcd's key-value API in its JSON form, and returns the revision after that.
func askEtcd(ctx context.Context, method string, arguments any) (revision int64, err error) {
	body, err := json.Marshal(arguments)
	if err != nil {
		return 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	response, err := etcdClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var answer struct {
		etcdError
		Header struct {
			Revision int64 `json:"revision,string"`
		} `json:"header"`
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return 0, fmt.Errorf("reading etcd's answer (%s): %w", response.Status, err)
	}
	if answer.Code != codes.OK {
		return 0, answer.etcdError
	}
	return answer.Header.Revision, nil
}
