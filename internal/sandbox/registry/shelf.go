package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
)

const (
	keptBuilds   = 3
	manifestSize = 4 << 20
)

// shelf is the library's registry, which keeps manifests only in memory, with a journal of them on disk.
type shelf struct {
	next    http.Handler
	blobs   blobs
	journal string

	mu      sync.Mutex
	entries []entry
}

// entry is a request that changed the manifests.
type entry struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Type   string `json:"type"`
	Body   []byte `json:"body"`
}

func openShelf(dir string) (*shelf, error) {
	s := &shelf{blobs: newBlobs(dir), journal: filepath.Join(dir, "manifests.json")}
	s.next = registry.New(registry.WithBlobHandler(s.blobs), registry.Logger(log.New(io.Discard, "", 0)))
	data, err := os.ReadFile(s.journal)
	if errors.Is(err, fs.ErrNotExist) {
		return s, os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = json.Unmarshal(data, &s.entries)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", s.journal, err)
	}
	for _, e := range s.entries {
		s.play(e)
	}
	return s, nil
}

func (s *shelf) play(e entry) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(e.Method, e.Path, bytes.NewReader(e.Body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", e.Type)
	s.next.ServeHTTP(answer, request)
	return answer
}

func (s *shelf) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path.Base(path.Dir(r.URL.Path)) != "manifests" || r.Method != http.MethodPut && r.Method != http.MethodDelete {
		s.next.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, manifestSize))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e := entry{r.Method, r.URL.EscapedPath(), r.Header.Get("Content-Type"), body}
	answer := s.play(e)
	if answer.Code < http.StatusMultipleChoices {
		if err := s.record(r.Context(), e); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (s *shelf) record(ctx context.Context, e entry) error {
	s.entries = append(s.entries, e)
	var builds []int
	for i, other := range s.entries {
		if other.Path == e.Path && path.Base(e.Path) == buildTag {
			builds = append(builds, i)
		}
	}
	if len(builds) > keptBuilds {
		oldest := s.entries[builds[0]]
		s.entries = slices.Delete(s.entries, builds[0], builds[0]+1)
		s.discard(ctx, oldest)
	}
	data, err := json.Marshal(s.entries)
	if err != nil {
		return err
	}
	return atomicfile.Write(s.journal, data, 0o600)
}

// discard deletes a manifest and its blobs, as far as nothing else has them.
func (s *shelf) discard(ctx context.Context, e entry) {
	manifest, err := v1.ParseManifest(bytes.NewReader(e.Body))
	if err != nil || slices.ContainsFunc(s.entries, func(other entry) bool { return bytes.Equal(other.Body, e.Body) }) {
		return
	}
	digest, _, _ := v1.SHA256(bytes.NewReader(e.Body))
	s.play(entry{Method: http.MethodDelete, Path: path.Join(path.Dir(e.Path), digest.String())})
	for _, blob := range append(manifest.Layers, manifest.Config) {
		if !slices.ContainsFunc(s.entries, func(other entry) bool { return bytes.Contains(other.Body, []byte(blob.Digest.Hex)) }) {
			_ = s.blobs.Delete(ctx, "", blob.Digest) // it only takes room
		}
	}
}
