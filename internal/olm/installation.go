package olm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Origin is who put OLM into a cluster.
type Origin string

// The origins.
const (
	NotInstalled Origin = "none"
	Upstream     Origin = "upstream"
	// Distribution means that something else keeps it up to date, and would undo a change.
	Distribution Origin = "distribution"
	Simulated    Origin = "sandbox"
)

const (
	// PackageServer names the CSV and the Deployment behind the PackageManifest API.
	PackageServer = "packageserver"
	// TrialLabel holds the package for which slipway made a CatalogSource or an OperatorGroup.
	TrialLabel = "slipway.dev/package"

	olmOperator, catalogOperator = "olm-operator", "catalog-operator"
	openShiftNamespace           = "openshift-operator-lifecycle-manager"
	// OpenShiftCatalogs takes the place of GlobalNamespace on OpenShift.
	OpenShiftCatalogs = "openshift-marketplace"
)

// Installation is a cluster's OLM.
type Installation struct {
	Origin Origin `json:"origin"`
	// Manager names the distribution.
	Manager   string `json:"manager"`
	Version   string `json:"version"`
	Namespace string `json:"namespace"`
	// CatalogNamespace holds the catalogs that every namespace sees.
	CatalogNamespace string      `json:"catalogNamespace"`
	Components       []Component `json:"components"`
}

// Component is one part of OLM.
type Component struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Ready  bool   `json:"ready"`
	Status string `json:"status"`
}

func (c Component) String() string { return fmt.Sprintf("%s %s is %s", c.Kind, c.Name, c.Status) }

// Unready returns the first component that does not work.
func (i Installation) Unready() (Component, bool) {
	for _, c := range i.Components {
		if !c.Ready {
			return c, true
		}
	}
	return Component{}, false
}

// FindInstallation looks for OLM in every namespace. What it returns with an error has upstream's defaults.
func FindInstallation(ctx context.Context, c client.Client) (Installation, error) {
	found := Installation{Origin: NotInstalled, CatalogNamespace: GlobalNamespace, Components: []Component{}}
	var list appsv1.DeploymentList
	if err := c.List(ctx, &list, client.MatchingFields{"metadata.name": olmOperator}); err != nil {
		return found, fmt.Errorf("looking for OLM: %w", err)
	}
	if len(list.Items) == 0 {
		err := found.addHosted(ctx, c)
		return found, err
	}
	main := list.Items[max(0, slices.IndexFunc(list.Items, func(d appsv1.Deployment) bool { return managerOf(&d) != "" }))]
	found.Origin, found.Namespace, found.Manager = Upstream, main.Namespace, managerOf(&main)
	if main.Annotations["slipway.dev/simulated"] == "true" {
		found.Origin, found.Manager = Simulated, ""
	} else if found.Manager != "" {
		found.Origin = Distribution
	}
	for _, name := range []string{olmOperator, catalogOperator, PackageServer} {
		var d appsv1.Deployment
		if err := c.Get(ctx, client.ObjectKey{Namespace: found.Namespace, Name: name}, &d); client.IgnoreNotFound(err) != nil {
			return found, fmt.Errorf("looking for OLM: %w", err)
		}
		found.add("Deployment", name, d.Name != "", d.Status.AvailableReplicas > 0, "not available")
		if name == catalogOperator {
			found.CatalogNamespace = cmp.Or(namespaceArgument(&d), found.Namespace)
		}
	}
	var csv v1alpha1.ClusterServiceVersion
	if err := c.Get(ctx, client.ObjectKey{Namespace: found.Namespace, Name: PackageServer}, &csv); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return found, fmt.Errorf("looking for OLM: %w", err)
	}
	found.Version = csv.Labels[VersionLabel]
	found.add(v1alpha1.ClusterServiceVersionKind, PackageServer, csv.Name != "", csv.Status.Phase == v1alpha1.CSVPhaseSucceeded,
		strings.TrimSuffix(fmt.Sprintf("%s: %s", cmp.Or(csv.Status.Phase, "new"), csv.Status.Message), ": "))
	return found, nil
}

// addHosted recognises an OpenShift whose OLM runs with its control plane, out of sight.
func (i *Installation) addHosted(ctx context.Context, c client.Client) error {
	if err := c.Get(ctx, client.ObjectKey{Name: openShiftNamespace}, &corev1.Namespace{}); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := c.List(ctx, &v1alpha1.SubscriptionList{}, client.InNamespace(openShiftNamespace)); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return err
	}
	i.Origin, i.Manager, i.Namespace, i.CatalogNamespace = Distribution, "OpenShift", openShiftNamespace, OpenShiftCatalogs
	return nil
}

func (i *Installation) add(kind, name string, exists, ready bool, otherwise string) {
	c := Component{Kind: kind, Name: name, Ready: ready, Status: otherwise}
	if ready {
		c.Status = "ready"
	} else if !exists {
		c.Status = "missing"
	}
	i.Components = append(i.Components, c)
}

func managerOf(d *appsv1.Deployment) string {
	switch {
	case d.Namespace == openShiftNamespace:
		return "OpenShift"
	case d.Labels["addonmanager.kubernetes.io/mode"] != "":
		return "the cluster's add-on manager"
	case d.Annotations["meta.helm.sh/release-name"] != "":
		return "Helm release " + d.Annotations["meta.helm.sh/release-name"]
	case len(d.OwnerReferences) > 0:
		return d.OwnerReferences[0].Kind + " " + d.OwnerReferences[0].Name
	}
	return ""
}

// namespaceArgument returns the namespace in which catalog-operator looks for global catalogs.
func namespaceArgument(d *appsv1.Deployment) string {
	for _, container := range d.Spec.Template.Spec.Containers {
		words := strings.Fields(strings.ReplaceAll(strings.Join(slices.Concat(container.Command, container.Args), " "), "=", " "))
		if i := slices.IndexFunc(words, func(word string) bool { return word == "--namespace" || word == "-namespace" }); i >= 0 && i+1 < len(words) && !strings.HasPrefix(words[i+1], "$") {
			return words[i+1]
		}
	}
	return ""
}
