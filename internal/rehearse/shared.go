package rehearse

import (
	"context"
	"errors"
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
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/kubeapi/target"
	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// checkTimeout bounds the questions to a cluster and its registry before anything is made.
const checkTimeout = 2 * time.Minute

// unaudited are the checks that need the audit stream.
var unaudited = []report.Check{
	{Check: string(finding.RBAC), Reason: "with no audit stream, a denied request is seen only if the operator logs it"},
	{Check: string(finding.NotReconciled), Reason: "with no audit stream, it is not known which kinds the operator watches"},
	{Check: string(finding.OperandImmutable), Reason: "with no audit stream, a refused update shows only as a failing reconcile"},
	{Check: string(finding.HotLoop), Reason: "with no audit stream, it is not known who changes an object, so a loop shows only as unsettled"},
	{Check: string(finding.WatchScope), Reason: "with no audit stream, it is not known where the operator watches"},
	{Check: string(finding.Memory), Reason: "with no audit stream, it is not known what the operator caches"},
	{Check: "leftovers", Reason: "with no audit stream, what the operator makes without an owner is not cleared between installs, nor at all outside the rehearsal's namespaces"},
}

// sharedCluster is one that the user names. Others may be using it, and it has no audit stream.
type sharedCluster struct {
	target *target.Cluster
	remote store.Remote
}

func (c sharedCluster) Config() *rest.Config { return c.target.Config }

func (c sharedCluster) Isolated() bool { return c.target.Sandbox == nil || c.target.Sandbox.Isolated() }

func (c sharedCluster) Push(ctx context.Context, ref name.Tag, img v1.Image) error {
	return notTheReleasesFault(c.remote.Push(ctx, ref, img))
}

func (c sharedCluster) PushAsAnyTag(_ context.Context, repo name.Repository, _ v1.Image) error {
	return fmt.Errorf("only a sandbox's registry can answer for every tag of %s", repo)
}

func (c sharedCluster) Audit(ctx context.Context, _ func(*auditv1.Event)) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

// notTheReleasesFault keeps a registry's refusal from failing the release.
func notTheReleasesFault(err error) error {
	if found := finding.From(err); found != nil {
		found[0].Severity = finding.Warning
		return obstacle(found[0])
	}
	return err
}

// onSharedCluster runs the stages on the user's cluster, and removes what they made however they end.
func (r *rehearsal) onSharedCluster(ctx context.Context) error {
	var cluster sharedCluster
	var platform v1.Platform
	if err := r.stage(ctx, step{name: stageCluster, title: "Checking the cluster and the registry"}, func(ctx context.Context) (err error) {
		checking, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		if cluster, err = r.connect(checking, ctx); err == nil {
			platform, err = r.checkCluster(checking, cluster)
		}
		return err
	}); err != nil {
		return err
	}
	r.Builder.Release = cluster.target.Sandbox == nil // compressed, since they may cross a network
	if err := r.build(ctx, platform); err != nil {
		return err
	}
	r.report.Skipped = append(r.report.Skipped, unaudited...)
	err := r.runIn(ctx, cluster)
	return errors.Join(err, r.cleanUp(context.WithoutCancel(ctx)))
}

func (r *rehearsal) cleanUp(ctx context.Context) error {
	tidy := step{name: stageCleanup, title: "Removing what the rehearsal made", optional: true}
	return r.stage(ctx, tidy, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
		defer cancel()
		left, err := r.footprint.remove(ctx, func(detail string) { r.emit(tidy, report.Stage{}, detail) })
		if err == nil {
			return nil
		}
		if len(left) > 0 && !slices.ContainsFunc(left, func(h *handle) bool { return h.Kind != "Namespace" || h.DeletionTimestamp == nil }) {
			return obstacle(finding.New(finding.Warning, finding.Cluster, "%s is deleted, but still Terminating %s", describe(left[0]), after(cleanupTimeout)).
				WithEvidence(err.Error()).WithFix("if it stays, `kubectl describe namespace %s` says why", left[0].Name))
		}
		// As a finding too, since a rehearsal that has failed gives no reason.
		r.report.Add(stageCleanup, finding.New(finding.Warning, finding.Cluster, "not everything that the rehearsal made was removed").
			WithEvidence(err.Error()).WithFix("delete what is named with kubectl"))
		return err
	})
}

// connect reaches the user's cluster within ctx. command lasts as long as the rehearsal, and its end cuts every later silence short.
func (r *rehearsal) connect(ctx, command context.Context) (c sharedCluster, err error) {
	c.remote = r.Remote
	if c.target, err = r.Target.Resolve(); err != nil {
		return c, err
	}
	c.target = c.target.Bounded(command)
	r.report.Cluster, r.kubeconfig = c.target.Config.Host, r.Target.Kubeconfig
	if err := c.target.Reach(ctx); err != nil {
		return c, err
	}
	config := rest.CopyConfig(c.target.Config)
	config.Timeout = requestTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return c, err
	}
	version, err := server.ServerVersion()
	if err != nil {
		return c, err
	}
	r.report.Kubernetes = version.GitVersion
	r.footprint = &footprint{namespace: r.setup.namespace}
	r.footprint.client, err = client.New(config, client.Options{Scheme: olm.Scheme()})
	return c, err
}

// checkCluster sees that the rehearsal can run and would overwrite nothing, and returns the platform to build for.
func (r *rehearsal) checkCluster(ctx context.Context, c sharedCluster) (platform v1.Platform, err error) {
	api := r.footprint.client
	if err := api.List(ctx, &v1alpha1.SubscriptionList{}, client.Limit(1)); meta.IsNoMatchError(err) {
		return platform, obstacle(finding.New(finding.Warning, finding.Cluster, "%s has no OLM", c.target).WithFix("install it with `slipway olm install`"))
	} else if err != nil {
		return platform, err
	}
	if _, err := r.footprint.vacancies(ctx, r.plan.Bundles()); err != nil {
		return platform, err
	}
	if err := c.remote.CheckPush(ctx, r.plan.Newest().ManagerImage); err != nil {
		return platform, notTheReleasesFault(err)
	}
	var nodes corev1.NodeList
	if err := api.List(ctx, &nodes, client.MatchingLabels{corev1.LabelOSStable: "linux"}); err != nil {
		return platform, err
	}
	count := map[string]int{runtime.GOARCH: 0}
	for _, node := range nodes.Items {
		count[node.Labels[corev1.LabelArchStable]]++
	}
	commonest := slices.MaxFunc(slices.Sorted(maps.Keys(count)), func(a, b string) int { return count[a] - count[b] })
	if count[commonest] < len(nodes.Items) {
		return platform, obstacle(finding.New(finding.Warning, finding.Cluster, "the nodes of %s have different processors, and a rehearsal builds for one", c.target).
			WithFix("use a cluster whose Linux nodes are all %s", commonest))
	}
	return v1.Platform{OS: "linux", Architecture: commonest}, nil
}
