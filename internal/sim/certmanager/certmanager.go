// Package certmanager simulates cert-manager: it issues Certificates and injects their authorities.
// Start does so for as long as it runs, through the Kubernetes API. SelfSign does so once, in manifests.
package certmanager

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Group is the API group that is simulated.
const Group = "cert-manager.io"

// clusterNamespace holds the Secrets of ClusterIssuers.
const clusterNamespace = "cert-manager"

var (
	version       = schema.GroupVersion{Group: Group, Version: "v1"}
	certificate   = version.WithKind("Certificate")
	issuer        = version.WithKind("Issuer")
	clusterIssuer = version.WithKind("ClusterIssuer")
	secret        = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
	injectable    = []schema.GroupVersionKind{
		{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "MutatingWebhookConfiguration"},
		{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingWebhookConfiguration"},
		{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	}
)

// CRDs are those that Start needs, and CertificateRequest's, which is only stored. They take any content.
func CRDs() []manifest.Object {
	return []manifest.Object{
		manifest.OpenCRD(certificate, "Namespaced"), manifest.OpenCRD(issuer, "Namespaced"), manifest.OpenCRD(clusterIssuer, "Cluster"),
		manifest.OpenCRD(version.WithKind("CertificateRequest"), "Namespaced"),
	}
}

type simulator struct {
	client.Client
	// stores hold the metadata of every object of a kind.
	stores map[schema.GroupVersionKind]cache.Store
	// outside stands for every authority that is reached over a network.
	outside *pair
}

// retry is the pause after a failed pass.
const retry = 250 * time.Millisecond

// Start simulates cert-manager until ctx ends.
func Start(ctx context.Context, config *rest.Config) (err error) {
	s := &simulator{stores: map[schema.GroupVersionKind]cache.Store{}}
	if s.Client, err = client.New(config, client.Options{FieldOwner: "cert-manager"}); err != nil {
		return err
	}
	if s.outside, err = sign(certificateSpec{CommonName: "cert-manager (simulated)", IsCA: true, PrivateKey: keySpec{Algorithm: "ECDSA"}}, nil, 0); err != nil {
		return err
	}
	objects, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	wake := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	informers := metadatainformer.NewSharedInformerFactory(objects, 0)
	for _, kind := range append([]schema.GroupVersionKind{certificate, issuer, clusterIssuer, secret}, injectable...) {
		informer := informers.ForResource(kind.GroupVersion().WithResource(strings.ToLower(kind.Kind) + "s")).Informer()
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, o any) { wake(o) }}); err != nil {
			return fmt.Errorf("simulating cert-manager: %w", err)
		}
		s.stores[kind] = informer.GetStore()
	}
	informers.Start(ctx.Done())
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
				if s.pass(ctx) != nil {
					time.AfterFunc(retry, func() { wake(nil) })
				}
			}
		}
	}()
	return nil
}

// pass brings every object up to date. A rehearsal has few.
func (s *simulator) pass(ctx context.Context) error {
	all := func(metav1.Object) bool { return true }
	err := errors.Join(s.each(ctx, issuer, all, s.syncIssuer), s.each(ctx, clusterIssuer, all, s.syncIssuer), s.each(ctx, certificate, all, s.syncCertificate))
	for _, kind := range injectable {
		err = errors.Join(err, s.each(ctx, kind, wantsAuthority, s.inject))
	}
	return err
}

func (s *simulator) each(ctx context.Context, kind schema.GroupVersionKind, wanted func(metav1.Object) bool, sync func(context.Context, *unstructured.Unstructured) error) (all error) {
	for _, item := range s.stores[kind].List() {
		if o, ok := item.(*metav1.PartialObjectMetadata); ok && o.DeletionTimestamp == nil && wanted(o) {
			live, err := s.read(ctx, kind, client.ObjectKeyFromObject(o))
			if err == nil {
				err = sync(ctx, live)
			}
			all = errors.Join(all, client.IgnoreNotFound(err))
		}
	}
	return all
}

func (s *simulator) read(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	return o, s.Get(ctx, key, o)
}
