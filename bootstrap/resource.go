package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// KubeResourceObject is satisfied by a pointer to any Kubernetes object.
type KubeResourceObject interface {
	metav1.Object
	runtime.Object
}

// ResourceFromFile applies every document of a file to one resource, unless the file's hash is lastHash.
// It returns the hash to pass next time: the xxHash64 of the file, 0 if the path is empty or there is
// no such file, and lastHash with an error. Each document must fit O, and is sent as it was written.
//
// For several kinds, pruning or a report, see [Apply] and [Watcher].
func ResourceFromFile[O KubeResourceObject](ctx context.Context, fieldManager string, gvr schema.GroupVersionResource, dclient dynamic.Interface, configPath string, lastHash uint64) (uint64, error) {
	f, err := readFile(configPath)
	if errors.Is(err, fs.ErrNotExist) {
		logr.FromContextOrDiscard(ctx).V(4).Info("There is no file to bootstrap from", "path", configPath)
		return 0, nil
	} else if err != nil {
		return lastHash, err
	}
	hash := xxhash.Sum64(f.data)
	if hash == lastHash {
		return hash, nil
	}
	objects, err := f.parse()
	if err != nil {
		return lastHash, err
	}
	for _, o := range objects {
		if err := fits[O](o, objects[0], gvr); err != nil {
			return lastHash, o.invalid(err)
		}
	}
	defaults := Options{}.withDefaults()
	ctx, cancel := context.WithTimeout(ctx, defaults.Timeout)
	defer cancel()
	for _, o := range objects {
		if err := retry(ctx, defaults.RetryFor, func() error {
			return force(ctx, dclient.Resource(gvr).Namespace(o.GetNamespace()), stripped(o), fieldManager)
		}); err != nil {
			return lastHash, o.fail(err)
		}
	}
	return hash, nil
}

func readFile(path string) (file, error) {
	f, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	defer f.Close()
	data, err := readLimited(f)
	return file{path, data}, Object{File: path}.fail(err)
}

func fits[O KubeResourceObject](o, first Object, gvr schema.GroupVersionResource) error {
	if err := o.validate(); err != nil {
		return err
	}
	if o.GroupVersionKind().GroupVersion() != gvr.GroupVersion() || o.GetKind() != first.GetKind() {
		return fmt.Errorf("this file is only for %s of %s: use Apply for several kinds", gvr.Resource, gvr.GroupVersion())
	}
	data, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, new(O))
}

// force is a server-side apply. client-go's fake client has none, so there it creates or merges.
func force(ctx context.Context, client dynamic.ResourceInterface, o *unstructured.Unstructured, manager string) error {
	data, err := o.MarshalJSON()
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, o.GetName(), types.ApplyPatchType, data, metav1.PatchOptions{FieldManager: manager, Force: new(true), FieldValidation: metav1.FieldValidationStrict})
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == o.GetName() {
		_, err = client.Create(ctx, o, metav1.CreateOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict})
	} else if err != nil && strings.Contains(err.Error(), "in struct Unstructured") {
		_, err = client.Patch(ctx, o.GetName(), types.MergePatchType, data, metav1.PatchOptions{FieldManager: manager})
	}
	return err
}
