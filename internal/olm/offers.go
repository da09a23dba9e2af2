package olm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog"
)

// PackagesGroup is the API group of PackageManifests.
const PackagesGroup = "packages.operators.coreos.com"

// Offer is a package as one catalog has it: the status of a PackageManifest.
type Offer struct {
	Package          string         `json:"packageName"`
	Catalog          string         `json:"catalogSource"`
	CatalogNamespace string         `json:"catalogSourceNamespace"`
	DefaultChannel   string         `json:"defaultChannel"`
	Channels         []OfferChannel `json:"channels"`
}

// OfferChannel is a channel. Only its head is described, and no edges are.
type OfferChannel struct {
	Name        string `json:"name"`
	Head        string `json:"currentCSV"`
	Description struct {
		Version      string                             `json:"version"`
		InstallModes []v1alpha1.InstallMode             `json:"installModes"`
		CRDs         v1alpha1.CustomResourceDefinitions `json:"customresourcedefinitions"`
		APIServices  v1alpha1.APIServiceDefinitions     `json:"apiservicedefinitions"`
	} `json:"currentCSVDesc"`
	Entries []OfferEntry `json:"entries"`
}

// OfferEntry is a bundle in a channel.
type OfferEntry struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Offers returns what the catalogs that a namespace sees have of a package, or with no name of all.
func Offers(ctx context.Context, c client.Client, namespace, pkg string) ([]Offer, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: PackagesGroup, Version: "v1", Kind: "PackageManifestList"})
	options := []client.ListOption{client.InNamespace(namespace)}
	if pkg != "" {
		options = append(options, client.MatchingFields{"metadata.name": pkg})
	}
	if err := c.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("listing PackageManifests: %w", err)
	}
	offers := make([]Offer, len(list.Items))
	for i, item := range list.Items {
		status, _ := item.Object["status"].(map[string]any)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(status, &offers[i]); err != nil {
			return nil, fmt.Errorf("reading PackageManifest %s: %w", item.GetName(), err)
		}
	}
	return offers, nil
}

// Channel finds a channel. With no name, it is the default one.
func (o Offer) Channel(name string) (OfferChannel, bool) {
	i := slices.IndexFunc(o.Channels, func(c OfferChannel) bool { return c.Name == name || name == "" && c.Name == o.DefaultChannel })
	if i < 0 {
		return OfferChannel{}, false
	}
	return o.Channels[i], true
}

// ChannelNames lists the channels for a message.
func (o Offer) ChannelNames() string {
	var names []string
	for _, c := range o.Channels {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}

// APIs returns what the channel's head owns and requires.
func (c OfferChannel) APIs() (owned, required []catalog.GVK) {
	return APIsOf(c.Description.CRDs, c.Description.APIServices)
}

// APIsOf returns what a CSV with these definitions owns and requires.
func APIsOf(crds v1alpha1.CustomResourceDefinitions, services v1alpha1.APIServiceDefinitions) (owned, required []catalog.GVK) {
	list := func(crds []v1alpha1.CRDDescription, services []v1alpha1.APIServiceDescription) (apis []catalog.GVK) {
		for _, crd := range crds {
			apis = append(apis, catalog.CRDAPI(crd))
		}
		for _, service := range services {
			apis = append(apis, catalog.ServiceAPI(service))
		}
		return apis
	}
	return list(crds.Owned, services.Owned), list(crds.Required, services.Required)
}
