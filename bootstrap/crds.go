package bootstrap

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"k8s.io/client-go/rest"
)

// CRD is [CRDs] with no context.
//
// Deprecated: use CRDs.
func CRD(restConfig *rest.Config, crdFS fs.ReadDirFS, dir string) error {
	return CRDs(context.Background(), restConfig, crdFS, dir)
}

// CRDs installs or updates the CRDs that [Load] finds in dir, as [Apply] does, and waits until they are served.
// It needs permission to get and create CRDs, and to patch or update them. An empty dir is no error.
func CRDs(ctx context.Context, restConfig *rest.Config, crdFS fs.ReadDirFS, dir string) error {
	dir = path.Clean(dir)
	if entries, err := crdFS.ReadDir(dir); err != nil || len(entries) == 0 {
		return err
	}
	objects, err := Load(crdFS, dir)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return Object{File: dir}.fail(ErrAbsent)
	}
	for _, o := range objects {
		if o.kind() != crdKind {
			return o.invalid(errors.New("this is not a CustomResourceDefinition: move it out of the directory, or use Apply"))
		}
	}
	_, err = ApplyObjects(ctx, restConfig, objects, Options{orUpdate: true})
	return err
}
