package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

// cacheLag is how long the API server may take to act on a CRD that it has stored.
const cacheLag = 2 * time.Second

// lagging marks an error that the lag may have caused.
type lagging struct{ error }

func (l lagging) Unwrap() error { return l.error }

// retry repeats an attempt while its errors may pass. It never gives up a race with another writer.
func retry(ctx context.Context, patience time.Duration, attempt func() error) error {
	var failing, lag time.Time
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := attempt()
		if err == nil {
			return nil
		}
		if failing.IsZero() {
			failing = time.Now()
		}
		_, isLag := errors.AsType[lagging](err)
		if isLag && lag.IsZero() {
			lag = time.Now()
		}
		if !lostRace(err) && (!isLag || time.Since(lag) > cacheLag) && (!mayPass(err) || time.Since(failing) > patience) {
			return err
		}
		if sleep(ctx, wait.Jitter(pause, 0.5)) != nil {
			return fmt.Errorf("%w; then gave up: %w", err, ctx.Err())
		}
	}
}

func lostRace(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

func mayPass(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		return code == http.StatusNotFound || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError && !isMalformed(err)
	}
	return errors.Is(err, ErrUnknownKind) || utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err)
}

// isMalformed reports whether the API server objects to the manifest itself. It gives a field that the schema lacks code 500.
func isMalformed(err error) bool {
	return err != nil && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || strings.Contains(err.Error(), "typed patch object"))
}

// poll calls check until it has nothing to wait for. A timeout says what that was.
func poll(ctx context.Context, check func() (waitingFor string, err error)) error {
	for began, last := time.Now(), ""; ; {
		waitingFor, err := check()
		if waitingFor == "" && (err == nil || ctx.Err() == nil || last == "") {
			return err
		}
		if err == nil {
			last = waitingFor
		}
		if err := sleep(ctx, min(10*time.Millisecond+time.Since(began)/10, time.Second)); err != nil {
			return fmt.Errorf("waiting for %s: %w", last, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
