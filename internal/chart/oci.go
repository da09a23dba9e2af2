package chart

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"helm.sh/helm/v4/pkg/registry"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// This file has charts in OCI registries. They go through package store, with its logins and its limits on whom to ask.

// Scheme begins the reference of a chart in a registry.
const Scheme = "oci://"

// Tag is a chart's version as a registry has it.
func Tag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// Pull reads a chart from a registry. A reference with no tag stands for the highest stable version.
func Pull(ctx context.Context, remote store.Remote, reference string) (c *Chart, err error) {
	text := strings.TrimPrefix(reference, Scheme)
	if !strings.ContainsAny(text[strings.LastIndex(text, "/")+1:], ":@") {
		return pullBest(ctx, remote, reference, "")
	}
	ref, err := name.ParseReference(Tag(text))
	if err != nil {
		return nil, finding.Reject(finding.Chart, finding.Position{}, fmt.Sprintf("%q is no reference to a chart", reference), "write it as oci://registry/repository:version")
	}
	err = remote.Read(ctx, ref, func(img v1.Image) error {
		archive, err := archiveIn(img)
		if err != nil {
			return finding.Reject(finding.Chart, finding.Position{}, reference+" is no chart: "+err.Error(), "name what `helm push` or `slipway release` has pushed")
		}
		c, err = unpack(reference, archive)
		return err
	})
	return c, err
}

// pullBest reads the highest version of a repository that is in a range.
func pullBest(ctx context.Context, remote store.Remote, repository, versions string) (*Chart, error) {
	ref, err := name.NewRepository(strings.TrimPrefix(repository, Scheme))
	if err != nil {
		return nil, err
	}
	tags, err := remote.Tags(ctx, ref)
	if err != nil {
		return nil, err
	}
	var known []*semver.Version
	for _, tag := range tags {
		if version, err := semver.NewVersion(strings.ReplaceAll(tag, "_", "+")); err == nil {
			known = append(known, version)
		}
	}
	slices.SortFunc(known, (*semver.Version).Compare)
	wanted, err := semver.NewConstraint(cmp.Or(versions, "*"))
	if err != nil {
		return nil, err
	}
	for _, version := range slices.Backward(known) {
		if wanted.Check(version) {
			return Pull(ctx, remote, repository+":"+version.Original())
		}
	}
	return nil, fmt.Errorf("%s has no such version", repository)
}

func archiveIn(img v1.Image) ([]byte, error) {
	described, err := img.Manifest()
	if err != nil {
		return nil, err
	}
	for _, descriptor := range described.Layers {
		if descriptor.MediaType != registry.ChartLayerMediaType {
			continue
		}
		layer, err := img.LayerByDigest(descriptor.Digest)
		if err != nil {
			return nil, err
		}
		content, err := layer.Compressed()
		if err != nil {
			return nil, err
		}
		defer content.Close()
		return io.ReadAll(io.LimitReader(content, manifest.MaxFileSize))
	}
	return nil, errors.New("none of its layers is a chart's archive")
}

// Archive packs the chart as `helm package` does, but with no times, so that the same files give the same bytes.
func (c *Chart) Archive() ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if err := files.WriteHeader(&tar.Header{Name: c.Name + "/" + name, Mode: 0o644, Size: int64(len(c.files[name]))}); err != nil {
			return nil, err
		}
		if _, err := files.Write(c.files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(files.Close(), zipped.Close())
	return packed.Bytes(), err
}

// Artifact returns the chart as `helm push` would push it.
func (c *Chart) Artifact() (store.Artifact, error) {
	archive, err := c.Archive()
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(c.Metadata)
	if err != nil {
		return nil, err
	}
	return partial.CompressedToImage(artifact{config: config, content: static.NewLayer(archive, registry.ChartLayerMediaType)})
}

// artifact is a partial.CompressedImageCore whose configuration is not an image's.
type artifact struct {
	config  []byte
	content v1.Layer
}

func (a artifact) RawConfigFile() ([]byte, error) { return a.config, nil }

func (artifact) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (a artifact) configLayer() v1.Layer { return static.NewLayer(a.config, registry.ConfigMediaType) }

func (a artifact) RawManifest() ([]byte, error) {
	config, err := partial.Descriptor(a.configLayer())
	if err != nil {
		return nil, err
	}
	content, err := partial.Descriptor(a.content)
	if err != nil {
		return nil, err
	}
	return json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: *config, Layers: []v1.Descriptor{*content}})
}

func (a artifact) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	if own, err := a.content.Digest(); err != nil || own == digest {
		return a.content, err
	}
	return a.configLayer(), nil
}
