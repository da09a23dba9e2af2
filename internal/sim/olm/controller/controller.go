// Package controller is the sandbox's OLM: controllers for the v0 API on upstream's CRDs, with
// upstream's phases and reasons. docs/conformance.md lists what upstream does and they do not.
//
// Watches only trigger. Every decision rests on a read from the API server, which has all that the controllers wrote.
package controller

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/blang/semver/v4"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

// AddOn installs OLM in a sandbox, and runs its controllers for as long as that lives.
var AddOn = sandbox.AddOn{Name: "olm", Prepare: func() { definitions() }, Start: start}

type controllers struct {
	writer
	sandbox sandbox.Inside
	// cached has the metadata of what is watched. It only ever spares a write that changes nothing.
	cached      client.Reader
	discovery   discovery.DiscoveryInterface
	events      record.EventRecorder
	kubeVersion semver.Version
	feeds       *feeds
	// catalogs is the namespace of the global catalogs, and operators that of the global OperatorGroup.
	catalogs, operators string
	// claiming is held while a group claims an API, since its rivals are in other namespaces.
	claiming sync.Mutex
}

func start(ctx context.Context, inside sandbox.Inside) error {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	scheme := olm.Scheme()
	if err := apiregistrationv1.AddToScheme(scheme); err != nil {
		return err
	}
	watching := inside.Config
	inside.Config = rest.CopyConfig(watching)
	inside.Config.Wrap(newQuickLists().wrap)
	live, err := client.New(inside.Config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	core, err := kubernetes.NewForConfig(inside.Config)
	if err != nil {
		return err
	}
	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.CoreV1().Events("")})
	c := &controllers{
		writer: writer{live}, sandbox: inside, discovery: core.Discovery(), feeds: newFeeds(ctx),
		events: events.NewRecorder(scheme, corev1.EventSource{Component: "operator-lifecycle-manager"}),
	}
	c.catalogs, c.operators = olm.GlobalNamespace, "operators"
	if inside.Profile == sandbox.OpenShift {
		c.catalogs, c.operators = olm.OpenShiftCatalogs, "openshift-operators"
	}
	info, err := c.discovery.ServerVersion()
	if err == nil {
		c.kubeVersion, err = semver.ParseTolerant(info.GitVersion)
	}
	if err == nil {
		err = c.installOLM(ctx)
	}
	if err != nil {
		return fmt.Errorf("installing OLM: %w", err)
	}
	mgr, err := manager.New(watching, manager.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	c.cached = mgr.GetCache()
	if err := c.watch(mgr); err != nil {
		return err
	}
	go func() {
		if err := mgr.Start(ctx); err != nil {
			inside.Died(fmt.Errorf("OLM stopped: %w", err))
		}
	}()
	return nil
}

// actingAs returns a writer with the rights of an OperatorGroup's account, or with OLM's own if it has none.
func (c *controllers) actingAs(account *corev1.ObjectReference) (writer, error) {
	if account == nil {
		return c.writer, nil
	}
	cfg := rest.CopyConfig(c.sandbox.Config)
	cfg.Impersonate.UserName = serviceaccount.MakeUsername(account.Namespace, account.Name)
	scoped, err := client.New(cfg, client.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper()})
	return writer{scoped}, err
}

func now() *metav1.Time { return new(metav1.Now()) }
