package stall_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/internal/host/stall"
)

const limit = time.Minute

// slowServer takes an upload and sends it back, a byte at a time. It runs on synctest's clock, which sockets cannot.
type slowServer struct{ perUploadedByte, beforeHeaders, perDownloadedByte time.Duration }

func (s slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	data, err := io.ReadAll(slowReader{r.Context(), r.Body, s.perUploadedByte})
	if err != nil {
		return nil, err
	}
	if err := sleep(r.Context(), s.beforeHeaders); err != nil {
		return nil, err
	}
	body := slowReader{r.Context(), strings.NewReader(string(data)), s.perDownloadedByte}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
}

type slowReader struct {
	ctx     context.Context
	source  io.Reader
	perByte time.Duration
}

func (s slowReader) Read(p []byte) (int, error) {
	if err := sleep(s.ctx, s.perByte); err != nil {
		return 0, err
	}
	return iotest.OneByteReader(s.source).Read(p)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func TestOnlySilenceEndsARequest(t *testing.T) {
	const slow, tooLong = limit - time.Second, limit + time.Second
	for name, c := range map[string]struct {
		server      slowServer
		interrupted bool
		stalls      bool
	}{
		"slow but steady":               {server: slowServer{slow, slow, slow}},
		"silent in the upload":          {server: slowServer{perUploadedByte: tooLong}, stalls: true},
		"silent before the headers":     {server: slowServer{beforeHeaders: tooLong}, stalls: true},
		"silent in the download":        {server: slowServer{perDownloadedByte: tooLong}, stalls: true},
		"slow, after an interrupt":      {server: slowServer{beforeHeaders: slow}, interrupted: true, stalls: true},
		"answering, after an interrupt": {server: slowServer{beforeHeaders: time.Second}, interrupted: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				if c.interrupted {
					interrupt()
				}
				got, err := echo(stall.Transport(ctx, c.server, limit), "payload")
				_, stalled := errors.AsType[*stall.Error](err)
				if c.interrupted {
					stalled = errors.Is(err, context.Canceled)
				}
				if stalled != c.stalls || !stalled && got != "payload" {
					t.Errorf("got %q, %v", got, err)
				}
			})
		})
	}
}

func echo(transport http.RoundTripper, text string) (string, error) {
	client := http.Client{Transport: transport}
	response, err := client.Post("http://server.invalid", "text/plain", strings.NewReader(text))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	return string(got), err
}
