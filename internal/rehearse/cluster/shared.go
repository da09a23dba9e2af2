package cluster

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// checkTimeout bounds the questions to a cluster and its registry before anything is made.
const checkTimeout = 2 * time.Minute

// Shared is a cluster that the user names. Others may be using it, and it has no audit stream.
type Shared struct {
	Cluster
	// Host is its API server, and Version that of its Kubernetes.
	Host, Version string
	// Platform is the one to build for.
	Platform v1.Platform
	// IsRemote is set unless it is a sandbox on this machine, so that images may cross a network.
	IsRemote bool

	target *target.Cluster
}

// Connect reaches the user's cluster, and sees that a plan can be rehearsed there and would overwrite nothing.
// The end of ctx also cuts every later silence of the cluster short. With an error, the result has what was learnt before it.
func Connect(ctx context.Context, choice target.Choice, remote store.Remote, p *plan.Plan) (*Shared, error) {
	s := &Shared{}
	resolved, err := choice.Resolve()
	if err != nil {
		return s, err
	}
	s.target = resolved.Bounded(ctx)
	s.Host = s.target.Config.Host
	s.IsRemote = s.target.Sandbox == nil
	s.Cluster = Cluster{
		Cluster:    record.Cluster{Isolated: s.IsRemote || s.target.Sandbox.Isolated()},
		Config:     s.target.Config,
		Kubeconfig: choice.Kubeconfig,
		Context:    choice.Context,
		Images:     registry{remote},
		Footprint:  &Footprint{namespace: p.Settings.Namespace, plan: p},
	}

	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := s.reach(ctx); err != nil {
		return s, err
	}
	if err := s.Footprint.client.List(ctx, &v1alpha1.SubscriptionList{}, client.Limit(1)); meta.IsNoMatchError(err) {
		return s, check.Blocked(finding.New(finding.Warning, finding.Cluster, "%s has no OLM", s.target).WithFix("install it with `slipway olm install`"))
	} else if err != nil {
		return s, err
	}
	if _, err := s.Footprint.vacancies(ctx); err != nil {
		return s, err
	}
	if err := remote.CheckPush(ctx, p.Newest().ManagerImage); err != nil {
		return s, notTheReleasesFault(err)
	}
	s.Platform, err = s.nodePlatform(ctx)
	return s, err
}

func (s *Shared) reach(ctx context.Context) error {
	if err := s.target.Reach(ctx); err != nil {
		return err
	}
	config := rest.CopyConfig(s.Config)
	config.Timeout = requestTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	version, err := server.ServerVersion()
	if err != nil {
		return err
	}
	s.Version = version.GitVersion
	s.Footprint.client, err = client.New(config, client.Options{Scheme: olm.Scheme()})
	return err
}

// nodePlatform returns that of the Linux nodes, which must all have the same.
func (s *Shared) nodePlatform(ctx context.Context) (v1.Platform, error) {
	var nodes corev1.NodeList
	if err := s.Footprint.client.List(ctx, &nodes, client.MatchingLabels{corev1.LabelOSStable: "linux"}); err != nil {
		return v1.Platform{}, err
	}
	count := map[string]int{runtime.GOARCH: 0}
	for _, node := range nodes.Items {
		count[node.Labels[corev1.LabelArchStable]]++
	}
	commonest := slices.MaxFunc(slices.Sorted(maps.Keys(count)), func(a, b string) int { return count[a] - count[b] })
	if count[commonest] < len(nodes.Items) {
		f := finding.New(finding.Warning, finding.Cluster, "the nodes of %s have different CPU architectures, and a rehearsal builds for one", s.target)
		return v1.Platform{}, check.Blocked(f.WithFix("use a cluster whose Linux nodes are all %s", commonest))
	}
	return v1.Platform{OS: "linux", Architecture: commonest}, nil
}

// registry is the one that the user names for a shared cluster.
type registry struct{ remote store.Remote }

func (r registry) Push(ctx context.Context, ref name.Tag, img v1.Image) error {
	return notTheReleasesFault(r.remote.Push(ctx, ref, img))
}

func (r registry) PushAsAnyTag(_ context.Context, repo name.Repository, _ v1.Image) error {
	return fmt.Errorf("only a sandbox's registry can answer for every tag of %s", repo)
}

// notTheReleasesFault keeps a registry's refusal from failing the release.
func notTheReleasesFault(err error) error {
	if found := finding.From(err); found != nil {
		found[0].Severity = finding.Warning
		return check.Blocked(found[0])
	}
	return err
}
