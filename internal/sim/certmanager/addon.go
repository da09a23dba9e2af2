package certmanager

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/sandbox"
)

// AddOn simulates cert-manager in a sandbox that asks for it, for as long as that lives.
var AddOn = sandbox.AddOn{Name: "cert-manager", OnRequest: true, Start: func(ctx context.Context, inside sandbox.Inside) error {
	api, err := client.New(inside.Config, client.Options{})
	if err != nil {
		return err
	}
	for _, crd := range CRDs() {
		if err := api.Create(ctx, crd.Unstructured); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	for _, kind := range []schema.GroupVersionKind{certificate, issuer, clusterIssuer} {
		if err := wait.PollUntilContextCancel(ctx, 30*time.Millisecond, true, func(context.Context) (bool, error) {
			_, unknown := api.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
			return unknown == nil, nil
		}); err != nil {
			return err
		}
	}
	return Start(ctx, inside.Config)
}}
