// Package target decides which cluster a command works on.
package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

const reachTimeout = 10 * time.Second

// Choice is what the user has said about the cluster.
type Choice struct{ Kubeconfig, Context string }

// Cluster is one that has been chosen.
type Cluster struct {
	Config *rest.Config
	// Sandbox is nil for any other cluster.
	Sandbox *sandbox.Handle
	// Timeout, if set, shortens how long the API server may stay silent.
	Timeout time.Duration

	raw clientcmdapi.Config
}

// ErrNone means that nothing names a cluster.
var ErrNone = finding.WithFix(errors.New("no cluster is selected"),
	"start one with `slipway cluster up`, or name one with --kubeconfig or KUBECONFIG")

// Implied returns the kubeconfig of the default sandbox, if there is one and the user has named no other cluster.
// A sandbox that has stopped is still implied, so that what was meant for it never reaches another cluster.
func (c Choice) Implied() string {
	if c != (Choice{}) || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return ""
	}
	return sandbox.KubeconfigOf(sandbox.DefaultName)
}

// CheckImplied fails if the default sandbox is implied, and does not run.
func (c Choice) CheckImplied() error {
	if c.Implied() == "" {
		return nil
	}
	_, err := running(sandbox.DefaultName)
	if err != nil {
		return fmt.Errorf("%w\nto use another cluster, name it with --context or KUBECONFIG, or delete this one with `slipway cluster down --delete`", err)
	}
	return nil
}

func running(name string) (*sandbox.Handle, error) {
	n, err := sandbox.Open(name)
	if err == nil && !n.Running {
		err = finding.WithFix(fmt.Errorf("cluster %s is stopped", name),
			"start it with `slipway cluster up --name %s`", name)
	}
	return n.Handle, err
}

// Resolve takes the flags, then KUBECONFIG, then the default sandbox if there is one, and last
// ~/.kube/config. It contacts nothing.
func (c Choice) Resolve() (*Cluster, error) {
	if err := c.CheckImplied(); err != nil {
		return nil, err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // which would write to the user's home
	rules.ExplicitPath = cmp.Or(c.Kubeconfig, c.Implied())
	raw, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	name, isSandboxContext := strings.CutPrefix(c.Context, sandbox.ContextPrefix)
	if isSandboxContext && raw.Contexts[c.Context] == nil && sandbox.KubeconfigOf(name) != "" {
		box, err := running(name)
		if err != nil {
			return nil, err
		}
		return Of(box)
	}
	if c.Context != "" && raw.Contexts[c.Context] == nil {
		return nil, finding.WithFix(fmt.Errorf("the kubeconfig has no context %s", c.Context),
			"`slipway kubectl config get-contexts` lists them")
	} else if c.Context != "" {
		raw.CurrentContext = c.Context
	}
	if raw.CurrentContext == "" {
		return nil, ErrNone
	}
	cluster := &Cluster{raw: *raw}
	if cluster.Config, err = clientcmd.NewDefaultClientConfig(*raw, nil).ClientConfig(); err != nil {
		return nil, fmt.Errorf("reading context %s of the kubeconfig: %w", raw.CurrentContext, err)
	}
	cluster.Config.QPS, cluster.Config.Burst, cluster.Config.WarningHandler = 100, 200, rest.NoWarnings{}
	named, _ := sandbox.List() // a damaged one is not the one in use
	for _, n := range named {
		if n.Running && n.Config().Host == cluster.Config.Host && string(n.Config().CAData) == string(cluster.Config.CAData) {
			cluster.Sandbox = n.Handle
		}
	}
	return cluster, nil
}

// Of returns a sandbox as a cluster.
func Of(box *sandbox.Handle) (*Cluster, error) {
	cluster, err := Choice{Kubeconfig: box.Kubeconfig()}.Resolve()
	if err == nil {
		cluster.Sandbox = box
	}
	return cluster, err
}

func (c *Cluster) String() string {
	kind := "cluster"
	if c.Sandbox != nil {
		kind = "sandbox"
	}
	return fmt.Sprintf("%s %s (%s)", kind, c.raw.CurrentContext, c.Config.Host)
}

// Reach fails, in seconds, if the API server does not answer.
func (c *Cluster) Reach(ctx context.Context) error {
	server, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err == nil {
		timed, cancel := context.WithTimeout(ctx, min(cmp.Or(c.Timeout, reachTimeout), reachTimeout))
		defer cancel()
		err = server.RESTClient().Get().AbsPath("/api").MaxRetries(0).Do(timed).Error()
	}
	if err != nil {
		return finding.WithFix(fmt.Errorf("cannot reach %s: %w", c, err),
			"start it (a sandbox, with `slipway cluster up`), or choose another with --kubeconfig or --context")
	}
	return nil
}

// WriteKubeconfig writes a kubeconfig that has this cluster and no other.
func (c *Cluster) WriteKubeconfig(path string) error {
	config := c.raw.DeepCopy()
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return err
	}
	return clientcmd.WriteToFile(*config, path)
}

// Namespace is the one that kubectl would use.
func (c *Cluster) Namespace() string {
	return cmp.Or(c.raw.Contexts[c.raw.CurrentContext].Namespace, metav1.NamespaceDefault)
}
