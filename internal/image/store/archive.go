package store

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/workdir"
)

// containerdName is where containerd and Docker look for an image's full name.
const containerdName = "io.containerd.image.name"

// Export writes an artifact as a tar file that is both an OCI layout and, for one platform, what `docker save` writes.
func Export(ctx context.Context, file string, ref name.Tag, artifact Artifact) error {
	dir, err := workdir.New(ctx, "export")
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }()
	if err := (Store{dir.Path}).put(ref, artifact); err != nil {
		return err
	}
	entry, err := describe(ref, artifact)
	if err != nil {
		return err
	}
	fullName := withDockerIO(ref.Name())
	entry.Annotations[refAnnotation] = fullName
	entry.Annotations[containerdName] = fullName
	extra, err := layoutFiles(entry)
	if img, ok := artifact.(v1.Image); ok && err == nil {
		extra["manifest.json"], err = dockerManifest(fullName, img)
	}
	for name, data := range extra {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir.Path, name), data, 0o644))
	}
	if err != nil {
		return err
	}
	return atomicfile.Stream(file, 0o644, func(out io.Writer) error { return pack(out, os.DirFS(dir.Path)) })
}

func dockerManifest(fullName string, img v1.Image) ([]byte, error) {
	manifest, err := img.Manifest()
	if err != nil {
		return nil, err
	}
	blob := func(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }
	entry := tarball.Descriptor{Config: blob(manifest.Config), RepoTags: []string{fullName}}
	for _, layer := range manifest.Layers {
		entry.Layers = append(entry.Layers, blob(layer))
	}
	return json.Marshal(tarball.Manifest{entry})
}

// pack leaves out times and owners, so that the same image gives the same bytes.
func pack(out io.Writer, files fs.FS) error {
	archive := tar.NewWriter(out)
	return errors.Join(fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))})
		}
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}), archive.Close())
}

// Import reads the one image of a file from `docker save`, or of an OCI archive, which it unpacks into scratch.
// ref is its name there, if it has one.
func Import(file, scratch string) (artifact Artifact, ref string, err error) {
	if err := unpack(file, scratch); err != nil {
		return nil, "", err
	}
	entries, _ := Store{scratch}.entries()
	// Only the layout keeps the digest, but an index from `docker save` may list platforms that it left out.
	open := func() (io.ReadCloser, error) { return os.Open(file) }
	if saved, err := tarball.LoadManifest(open); err == nil && (len(entries) != 1 || entries[0].MediaType.IsIndex()) {
		if len(saved) != 1 {
			return nil, "", fmt.Errorf("it holds %d images, not one", len(saved))
		}
		img, err := tarball.Image(open, nil)
		return img, slices.Concat(saved[0].RepoTags, []string{""})[0], err
	}
	if len(entries) != 1 {
		return nil, "", fmt.Errorf("it holds %d images, not one", len(entries))
	}
	if ref = entries[0].Annotations[containerdName]; ref == "" && path.Dir(entries[0].Annotations[refAnnotation]) != "." {
		ref = entries[0].Annotations[refAnnotation] // which may be only a tag
	}
	artifact, err = Store{scratch}.open(entries[0])
	return artifact, ref, err
}

func unpack(file, dir string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	for archive := NewLimitedTar(in); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if errors.Is(err, ErrTooLarge) {
			return err
		} else if err != nil {
			return fmt.Errorf("it is not an uncompressed tar file: %w", err)
		}
		if header.Typeflag == tar.TypeReg && filepath.IsLocal(header.Name) {
			if err := atomicfile.Stream(filepath.Join(dir, header.Name), 0o600, func(out io.Writer) error {
				_, err := io.Copy(out, archive)
				return err
			}); err != nil {
				return err
			}
		}
	}
}
