package project

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Samples are the objects to try the operator on without a bundle: those that slipway.yaml chooses, or the project's.
func (p *Project) Samples(ctx context.Context) (objects []manifest.Object, err error) {
	if files := p.Config.Samples.Files; len(files) > 0 {
		objects, err = p.ReadObjects(ctx, files)
	} else {
		objects, err = p.samples(ctx)
	}
	return slices.DeleteFunc(objects, p.Config.Samples.Excludes), err
}

// samples are those that config/samples lists, or all its files where it has no list.
func (p *Project) samples(ctx context.Context) ([]manifest.Object, error) {
	const dir = "config/samples"
	if !p.IsKustomization(dir) {
		if !p.Has(dir) {
			return nil, nil
		}
		return p.ReadObjects(ctx, []string{dir})
	}
	objects, err := p.kustomize(ctx, dir)
	if err != nil && strings.Contains(err.Error(), "is empty") { // a scaffold with no API yet
		return nil, nil
	}
	return objects, err
}

// ReadObjects reads the objects of files, kustomize directories and plain directories, in order.
func (p *Project) ReadObjects(ctx context.Context, names []string) (objects []manifest.Object, err error) {
	for _, name := range names {
		var found []manifest.Object
		entries, notDir := os.ReadDir(p.Path(name))
		switch {
		case notDir != nil:
			found, err = manifest.ReadObjects(p.Path(name))
		case p.IsKustomization(name):
			found, err = p.kustomize(ctx, name)
		default:
			var files []string
			for _, e := range entries {
				if file := path.Join(name, e.Name()); !e.IsDir() && manifest.HasExtension(file) && !p.isEditorLock(file) {
					files = append(files, file)
				}
			}
			found, err = p.ReadObjects(ctx, files)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// isEditorLock reports whether an entry of a directory is a hidden link that leads nowhere.
func (p *Project) isEditorLock(name string) bool {
	return strings.HasPrefix(path.Base(name), ".") && !p.Has(name)
}
