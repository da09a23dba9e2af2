package script

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/store"
)

const libraryModules = "/jk/modules"

// Library returns a directory, below cache, with the modules of an image. Unless remote.Pull is set,
// it asks a registry only about a name that it has not seen before.
func Library(ctx context.Context, remote store.Remote, ref name.Reference, cache string) (dir string, err error) {
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock, err := workdir.Lock(ctx, cache, func() {})
	if err != nil {
		return "", err
	}
	defer lock.Close()
	note := filepath.Join(cache, "names", fmt.Sprintf("%x", sha256.Sum256([]byte(ref.Name()))))
	if seen, err := os.ReadFile(note); err == nil && !remote.Pull && !isStored(ref) {
		if dir = filepath.Join(cache, string(seen)); workdir.Intact(dir) {
			return dir, nil
		}
	}
	err = remote.Read(ctx, ref, func(img v1.Image) error {
		digest, err := img.Digest()
		if dir = filepath.Join(cache, digest.Hex); err != nil || workdir.Intact(dir) {
			return err
		}
		return unpack(img, ref, dir)
	})
	if err != nil {
		return "", err
	}
	return dir, atomicfile.WriteAll(map[string][]byte{note: []byte(filepath.Base(dir))}, 0o644)
}

func isStored(ref name.Reference) bool {
	images, err := store.Default()
	if err == nil {
		_, err = images.Get(ref)
	}
	return err == nil
}

func unpack(img v1.Image, ref name.Reference, dir string) error {
	files, err := image.ReadFiles(img, libraryModules)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return finding.Reject(finding.Script, finding.Position{}, fmt.Sprintf("%s has no files in %s", ref, libraryModules), "name an image of jk modules")
	}
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.RemoveAll(dir)); err != nil {
		return err
	}
	for name, data := range files {
		file := filepath.Join(partial, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, data, 0o644); err != nil {
			return err
		}
	}
	if err := os.Rename(partial, dir); err != nil {
		return err
	}
	return workdir.Seal(dir)
}
