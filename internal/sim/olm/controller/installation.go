package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/lib/version"
	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/olm"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
	"github.com/slipway-dev/slipway/internal/sim/olm/packageserver"
)

const (
	// upstreamVersion is the release whose behaviour these controllers follow.
	upstreamVersion = "0.46.0"
	configName      = "cluster"
	enforceLabel    = "pod-security.kubernetes.io/enforce"
)

// installOLM creates what an installation of upstream OLM has. A sandbox that starts again has most of it.
func (c *controllers) installOLM(ctx context.Context) error {
	if err := c.createAll(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: olm.GlobalNamespace, Labels: map[string]string{enforceLabel: "restricted"}}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.operators, Labels: map[string]string{enforceLabel: "baseline"}}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.catalogs}},
	); err != nil {
		return err
	}
	var all errgroup.Group
	all.Go(func() error { return c.servePackages(ctx) })
	all.Go(func() error {
		if err := c.installCRDs(ctx); err != nil {
			return err
		}
		if c.sandbox.Rehearsal {
			// OLM's own pods and the copies of CSVs are there for people and their scripts.
			features := &operatorsv1.Features{DisableCopiedCSVs: new(true)}
			return c.createAll(ctx,
				&operatorsv1.OLMConfig{ObjectMeta: metav1.ObjectMeta{Name: configName}, Spec: operatorsv1.OLMConfigSpec{Features: features}},
				&operatorsv1.OperatorGroup{ObjectMeta: metav1.ObjectMeta{Namespace: c.operators, Name: "global-operators"}},
			)
		}
		return c.createAll(ctx,
			&operatorsv1.OLMConfig{ObjectMeta: metav1.ObjectMeta{Name: configName}},
			&operatorsv1.OperatorGroup{ObjectMeta: metav1.ObjectMeta{Namespace: c.operators, Name: "global-operators"}},
			&operatorsv1.OperatorGroup{ObjectMeta: ownName("olm-operators"), Spec: operatorsv1.OperatorGroupSpec{TargetNamespaces: []string{olm.GlobalNamespace}}},
			&appsv1.Deployment{ObjectMeta: ownName("olm-operator"), Spec: standIn("olm-operator")},
			&appsv1.Deployment{ObjectMeta: ownName("catalog-operator"), Spec: standIn("catalog-operator", "--namespace", c.catalogs)},
			packageServerCSV(),
		)
	})
	return all.Wait()
}

func ownName(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: olm.GlobalNamespace, Name: name, Annotations: map[string]string{node.SimulatedAnnotation: "true"}}
}

// standIn has a pod with no process, for the scripts that look for OLM's.
func standIn(name string, args ...string) appsv1.DeploymentSpec {
	labels := map[string]string{"app": name}
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: "slipway.invalid/olm:simulated", Args: args}}, AutomountServiceAccountToken: new(false)}
	restrict(&pod)
	return appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: ownName(name).Annotations}, Spec: pod},
	}
}

// packageServerCSV is where tools read OLM's version.
func packageServerCSV() *v1alpha1.ClusterServiceVersion {
	csv := &v1alpha1.ClusterServiceVersion{ObjectMeta: ownName(olm.PackageServer), Spec: v1alpha1.ClusterServiceVersionSpec{
		DisplayName: "Package Server (simulated)", Version: version.OperatorVersion{Version: semver.MustParse(upstreamVersion)},
		InstallModes: []v1alpha1.InstallMode{{Type: v1alpha1.InstallModeTypeOwnNamespace, Supported: true}},
		InstallStrategy: v1alpha1.NamedInstallStrategy{StrategyName: v1alpha1.InstallStrategyNameDeployment, StrategySpec: v1alpha1.StrategyDetailsDeployment{
			DeploymentSpecs: []v1alpha1.StrategyDeploymentSpec{{Name: olm.PackageServer, Spec: standIn(olm.PackageServer)}},
		}},
	}}
	csv.Labels = map[string]string{olm.VersionLabel: "v" + upstreamVersion}
	return csv
}

// servePackages registers the PackageManifest API. Its Service names an address outright, since no pod serves it.
func (c *controllers) servePackages(ctx context.Context) error {
	service := &corev1.Service{ObjectMeta: ownName(olm.PackageServer + "-service")}
	address, ca, err := c.sandbox.Extend(service.Name+"."+service.Namespace+".svc", packageserver.Handler(c.feeds.manifests, c.catalogs))
	if err != nil {
		return err
	}
	service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: address.Addr().String()}
	api := &apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: packageserver.Version + "." + packageserver.Group}, Spec: apiregistrationv1.APIServiceSpec{
		Group: packageserver.Group, Version: packageserver.Version, GroupPriorityMinimum: groupPriority, VersionPriority: versionPriority, CABundle: ca,
		Service: &apiregistrationv1.ServiceReference{Namespace: service.Namespace, Name: service.Name, Port: new(int32(address.Port()))},
	}}
	if err := c.putAll(ctx, service, api); err != nil {
		return err
	}
	// Until it answers, kubectl complains and namespaces cannot be deleted.
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, time.Minute, false, func(ctx context.Context) (bool, error) {
		return c.Get(ctx, client.ObjectKeyFromObject(api), api) == nil && available(api) && c.discovers(packageserver.Group, packageserver.Version, packageserver.Kind), nil
	}); err != nil {
		return fmt.Errorf("waiting for the PackageManifest API (%v): %w", api.Status.Conditions, err)
	}
	return nil
}
