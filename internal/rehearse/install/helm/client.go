package helm

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// This file connects Helm to one cluster, and to no kubeconfig of the user's.

// fieldManager is the name under which the helm command applies. The library would use that of this program.
const fieldManager = "helm"

func init() { kube.ManagedFieldsManager = fieldManager }

// configure returns what one helm command has, with nothing known of the cluster yet. op learns how it gets on.
func configure(ctx context.Context, config *rest.Config, namespace string, op *operation) (*action.Configuration, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{next, op} })
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	c := connection{config: config, namespace: namespace, discovery: memory.NewMemCacheClient(server)}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(c.discovery)

	helm := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := helm.Init(c, namespace, "secret"); err != nil {
		return nil, err
	}
	inner := kube.New(c)
	inner.SetLogger(slog.DiscardHandler)
	helm.KubeClient = kubeClient{inner, op, kube.WithWaitContext(ctx)}
	return helm, nil
}

// connection is a genericclioptions.RESTClientGetter.
type connection struct {
	config    *rest.Config
	namespace string
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func (c connection) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c connection) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c connection) ToRESTMapper() (meta.RESTMapper, error) { return c.mapper, nil }

// ToRawKubeConfigLoader is asked only for the namespace.
func (c connection) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: c.namespace}})
}

// counter counts an operation's requests, which show that it is getting somewhere.
type counter struct {
	next http.RoundTripper
	op   *operation
}

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	c.op.requests.Add(1)
	return c.next.RoundTrip(request)
}

// kubeClient is Helm's own, and tells its operation which hook it waits for.
type kubeClient struct {
	*kube.Client
	op *operation
	// cancellable ends a wait with the operation's context.
	cancellable kube.WaitOption
}

// Build never validates. Helm would fetch the cluster's whole OpenAPI, only to learn that the server checks fields itself, which it is asked to in any case.
func (c kubeClient) Build(manifest io.Reader, _ bool) (kube.ResourceList, error) {
	return c.Client.Build(manifest, false)
}

func (c kubeClient) GetWaiterWithOptions(strategy kube.WaitStrategy, options ...kube.WaitOption) (kube.Waiter, error) {
	waiter, err := c.Client.GetWaiterWithOptions(strategy, append(options, c.cancellable)...)
	return hookWaiter{waiter, c.op}, err
}

type hookWaiter struct {
	kube.Waiter
	op *operation
}

// WatchUntilReady is called for each hook, and waits for a Job or a Pod to end.
func (w hookWaiter) WatchUntilReady(hook kube.ResourceList, timeout time.Duration) error {
	if len(hook) == 0 || !slices.Contains([]string{"Job", "Pod"}, hook[0].Mapping.GroupVersionKind.Kind) {
		return nil // Helm takes any other to be ready, once it has listed and watched its kind
	}
	w.op.hook.Store(&hook[0].Name)
	err := w.Waiter.WatchUntilReady(hook, timeout)
	if err == nil {
		w.op.hook.Store(nil)
	}
	return err
}
