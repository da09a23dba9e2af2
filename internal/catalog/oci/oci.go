// Package oci puts catalogs into images, and finds them there.
package oci

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/server"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/image/runtimebin"
	"github.com/slipway-dev/slipway/internal/image/store"
)

const (
	// Dir is where an image holds its catalog.
	Dir = "/configs"
	// Label names that directory, for OLM v0 and v1 alike.
	Label = "operators.operatorframework.io.index.configs.v1"

	// user is that of opm's image. It is a number, as restricted pod security demands.
	user = "1001"
)

func inDir(files catalog.Files) map[string][]byte {
	moved := map[string][]byte{}
	for name, data := range files {
		moved[path.Join(Dir, name)] = data
	}
	return moved
}

// Bare returns an image for a sandbox that holds the catalog and no server, for a CatalogSource with extractContent.
func Bare(c catalog.Catalog) (v1.Image, error) {
	files, err := c.Files(catalog.JSON)
	if err != nil {
		return nil, err
	}
	return image.FromFiles(inDir(files), map[string]string{Label: Dir})
}

// Options say what kind of image to publish.
type Options struct {
	// Platforms are Linux on this processor, if none are given.
	Platforms []v1.Platform
	Labels    map[string]string
	// NoServer leaves the server out.
	NoServer bool
}

// Build returns an image to publish, which serves the files.
func Build(ctx context.Context, files catalog.Files, o Options, progress func(string)) (store.Artifact, error) {
	labels := map[string]string{}
	maps.Copy(labels, o.Labels)
	labels[Label] = Dir
	if o.NoServer {
		return image.Publishable(inDir(files), labels)
	}
	return image.ForPlatforms(o.Platforms, func(platform v1.Platform) (v1.Image, error) {
		program, err := runtimebin.Load(ctx, platform, progress)
		if err != nil {
			return nil, err
		}
		return image.WithProgram(platform, program, []string{"opm", "grpc_health_probe"}, inDir(files), v1.Config{
			Entrypoint: []string{"/bin/opm"}, Cmd: []string{"serve", Dir}, User: user, Labels: labels,
			Env: []string{"PATH=/bin", server.HostVariable + "=0.0.0.0"}, ExposedPorts: map[string]struct{}{fmt.Sprint(server.Port, "/tcp"): {}},
		})
	})
}

// Open returns the catalog in an image. name stands for the image in findings.
func Open(name string, img v1.Image) (catalog.Tree, error) {
	config, err := img.ConfigFile()
	if err != nil {
		return catalog.Tree{}, err
	}
	dir := config.Config.Labels[Label]
	if dir == "" {
		return catalog.Tree{}, errors.New("not a file-based catalog: the image has no label " + Label)
	}
	files, err := image.ReadFiles(img, dir)
	return catalog.Files(files).Tree(path.Join(name, dir)), err
}
