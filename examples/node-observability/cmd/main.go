// Command manager is the node observability operator.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha1"
	"github.com/slipway-dev/slipway/examples/node-observability/api/v1alpha2"
	"github.com/slipway-dev/slipway/examples/node-observability/machineconfigcontroller"
)

func main() {
	options := ctrl.Options{LeaderElectionID: "nodeobservability.olm.openshift.io", LeaderElectionReleaseOnCancel: true}
	flag.BoolVar(&options.LeaderElection, "leader-elect", false, "work only while holding a lease, so that several replicas can run")
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "127.0.0.1:8080", "where to serve metrics; 0 turns them off")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "where to serve the probes; 0 turns them off")
	webhooks := webhook.Options{}
	flag.IntVar(&webhooks.Port, "webhook-port", webhook.DefaultPort, "where to serve the conversion webhook")
	flag.StringVar(&webhooks.CertDir, "webhook-cert-path", "", "the directory of its certificate")
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))

	options.WebhookServer = webhook.NewServer(webhooks)
	if err := run(options); err != nil {
		ctrl.Log.Error(err, "The manager stopped")
		os.Exit(1)
	}
}

func run(options ctrl.Options) error {
	options.Scheme, options.Cache.DefaultTransform = runtime.NewScheme(), cache.TransformStripManagedFields()
	if err := errors.Join(v1alpha1.AddToScheme(options.Scheme), machineconfigcontroller.AddToScheme(options.Scheme)); err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	ready := healthz.Ping
	if os.Getenv("ENABLE_WEBHOOKS") != "false" {
		err, ready = ctrl.NewWebhookManagedBy(mgr, &v1alpha2.NodeObservabilityMachineConfig{}).Complete(), mgr.GetWebhookServer().StartedChecker()
	}
	if err := errors.Join(err, machineconfigcontroller.New(mgr).SetupWithManager(mgr), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ready", ready)); err != nil {
		return fmt.Errorf("setting up the manager: %w", err)
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
