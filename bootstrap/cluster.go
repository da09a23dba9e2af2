package bootstrap

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// inFlight bounds the requests that are made at once.
const inFlight = 8

// cluster asks discovery only about the groups that are needed, so that a broken aggregated API is no obstacle.
type cluster struct {
	dynamic.Interface
	rest rest.Interface
}

func connect(config *rest.Config) (cluster, error) {
	config = dynamic.ConfigFor(config)
	if config.QPS == 0 { // inFlight is the limit then, and not client-go's five a second
		config.QPS = -1
	}
	config.GroupVersion = nil
	client, err := rest.UnversionedRESTClientFor(config)
	return cluster{dynamic.New(client), client}, err
}

// discover decodes a discovery document, and leaves into alone if there is none.
func (c cluster) discover(ctx context.Context, url string, into any) error {
	data, err := c.rest.Get().AbsPath(url).SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", url, err)
	}
	return json.Unmarshal(data, into)
}

// kinds returns what a group and version serves, by kind.
func (c cluster) kinds(ctx context.Context, gv schema.GroupVersion) (map[string]metav1.APIResource, error) {
	url := path.Join("/apis", gv.Group, gv.Version)
	if gv.Group == "" {
		url = path.Join("/api", gv.Version)
	}
	var list metav1.APIResourceList
	err := c.discover(ctx, url, &list)
	kinds := map[string]metav1.APIResource{}
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			kinds[r.Kind] = r
		}
	}
	return kinds, err
}

// anyVersion returns the resource of a kind in some version that is served.
func (c cluster) anyVersion(ctx context.Context, kind schema.GroupKind) (resource schema.GroupVersionResource, err error) {
	var group metav1.APIGroup
	if kind.Group == "" {
		group.Versions = []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	} else if err := c.discover(ctx, path.Join("/apis", kind.Group), &group); err != nil {
		return resource, err
	}
	for _, v := range group.Versions {
		gv := kind.WithVersion(v.Version).GroupVersion()
		kinds, err := c.kinds(ctx, gv)
		if r, ok := kinds[kind.Kind]; ok || err != nil {
			return gv.WithResource(r.Name), err
		}
	}
	return resource, ErrUnknownKind
}

// find returns nil for an object that does not exist.
func find(ctx context.Context, resource dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	live, err := resource.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}
