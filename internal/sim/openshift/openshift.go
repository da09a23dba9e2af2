// Package openshift simulates, in a sandbox, what operators most often meet on OpenShift. docs/openshift.md says how far.
package openshift

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/sandbox"
	"github.com/slipway-dev/slipway/internal/sim/openshift/mco"
)

// AddOn is the profile.
var AddOn = sandbox.AddOn{Only: sandbox.OpenShift, Start: func(ctx context.Context, inside sandbox.Inside) error {
	if err := start(ctx, inside); err != nil {
		return fmt.Errorf("simulating OpenShift: %w", err)
	}
	return nil
}}

// simulator reads from the API server. Its watches hold only metadata, and only trigger.
type simulator struct {
	client.Client
	sandbox.Inside
	serviceCA *pki.Pair
}

func start(ctx context.Context, inside sandbox.Inside) (err error) {
	scheme, s := runtime.NewScheme(), &simulator{Inside: inside}
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)); err != nil {
		return err
	}
	if s.Client, err = client.New(inside.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{s.installAPIs, s.seed, s.loadServiceCA, s.registerWebhooks} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	mgr, err := manager.New(inside.Config, manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	machines := &mco.Simulator{Client: s.Client}
	if err := errors.Join(machines.Settle(ctx), machines.Watch(mgr), s.watchNamespaces(mgr), s.watchRoutes(mgr), s.watchCertificates(mgr)); err != nil {
		return err
	}
	go func() {
		if err := mgr.Start(ctx); err != nil {
			inside.Died(fmt.Errorf("the simulation of OpenShift stopped: %w", err))
		}
	}()
	return nil
}
