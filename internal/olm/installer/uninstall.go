package installer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
)

// Removal says how to uninstall OLM.
type Removal struct {
	// Force removes OLM even while it has operators, which go with it.
	Force bool
	// DryRun deletes nothing, and returns what would go.
	DryRun bool
}

// Uninstall deletes upstream OLM. Every operator that it installed goes with it, so while there are any it needs Force.
// It returns what was there, and what it deleted.
func (i *Installer) Uninstall(ctx context.Context, source Source, r Removal) (found olm.Installation, changes []deploy.Change, err error) {
	if found, err = olm.FindInstallation(ctx, i.typed); err != nil || found.Origin == olm.Simulated {
		return found, nil, err
	} else if found.Origin == olm.Distribution {
		return found, nil, finding.Reject(finding.Install, finding.Position{}, "this OLM is managed by "+found.Manager+", so slipway leaves it alone", "remove it in the way that it was installed")
	} else if err := CheckVersion(found, source.Version, "leave --version out"); err != nil {
		return found, nil, err
	}
	objects, err := i.toDelete(ctx, found, source)
	if err != nil || objects == nil {
		return found, nil, err
	}
	csvs, operators, err := i.operators(ctx)
	if err != nil {
		return found, nil, err
	} else if operators != nil && !r.Force {
		return found, nil, finding.Reject(finding.Install, finding.Position{}, "removing OLM would also remove the operators that it installed: "+strings.Join(operators, ", "),
			"remove them first with `slipway cleanup`, or pass --force")
	}
	if err := i.cluster.ConfirmLoss(ctx, i.usersResources(ctx, objects)); err != nil {
		return found, nil, err
	}
	// What OLM makes for its package server. While an APIService does not answer, no namespace can be deleted.
	made := []manifest.Object{
		reference("apiregistration.k8s.io/v1", "APIService", "", "v1."+olm.PackagesGroup),
		reference("rbac.authorization.k8s.io/v1", "RoleBinding", metav1.NamespaceSystem, "packageserver-service-auth-reader"),
		reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "packageserver-service-system:auth-delegator"),
	}
	err = i.report.Do("Deleting OLM", func(detail func(string)) error {
		// CSVs go first, while OLM is there to remove their finalizers and what they own.
		for _, batch := range [][]manifest.Object{csvs, made} {
			deleted, err := i.cluster.Delete(ctx, batch, r.DryRun, i.timeout, detail)
			changes = append(changes, deleted...)
			if err != nil {
				return err
			}
		}
		deleted, err := i.cluster.DeleteSparingNamespaces(ctx, objects, r.DryRun, i.timeout, detail, i.report.Note)
		changes = append(changes, deleted...)
		return err
	})
	return found, changes, err
}

// usersResources returns the objects of OLM's API that users write, but for those among OLM's own objects.
func (i *Installer) usersResources(ctx context.Context, own []manifest.Object) []deploy.Resource {
	const group = "." + v1alpha1.GroupName
	all := i.cluster.ResourcesOf(ctx, "catalogsources"+group, "operatorgroups"+group, "subscriptions"+group)
	return slices.DeleteFunc(all, func(r deploy.Resource) bool {
		return slices.ContainsFunc(own, func(o manifest.Object) bool {
			return o.GetKind() == r.Kind && o.GetNamespace() == r.Namespace && o.GetName() == r.Name
		})
	})
}

// toDelete takes the record, or else the user's manifests or those of the installed release, without their namespaces.
// With no trace of OLM it returns nil.
func (i *Installer) toDelete(ctx context.Context, found olm.Installation, source Source) ([]manifest.Object, error) {
	if objects, err := i.recorded(ctx, cmp.Or(found.Namespace, olm.GlobalNamespace)); err != nil || objects != nil {
		return objects, err
	}
	if found.Origin == olm.NotInstalled { // its namespaces have common names
		crd := reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "subscriptions."+v1alpha1.GroupName)
		if err := i.typed.Get(ctx, client.ObjectKeyFromObject(crd), crd.Unstructured); err != nil || source.Dir+source.Version == "" {
			return nil, client.IgnoreNotFound(err)
		}
	}
	if source.Version = cmp.Or(found.Version, source.Version); source.Dir+source.Version == "" {
		return nil, finding.Reject(finding.Version, finding.Position{}, "the cluster does not say which version of OLM it has", "name it with --version, or its manifests with --manifests")
	}
	objects, err := i.read(ctx, source)
	for _, namespace := range manifest.OfKind(objects, "Namespace") {
		i.report.Note(deploy.Stays(namespace, "slipway did not create it"))
	}
	return slices.DeleteFunc(objects, func(o manifest.Object) bool { return o.GetKind() == "Namespace" }), err
}

// operators returns every Subscription and CSV but the copies, and the names of the CSVs that are not OLM's own.
func (i *Installer) operators(ctx context.Context) (objects []manifest.Object, names []string, err error) {
	// Deleted in reverse, so that no Subscription is left to act on a CSV.
	for _, kind := range []string{v1alpha1.ClusterServiceVersionKind, v1alpha1.SubscriptionKind} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind(kind + "List"))
		if err := i.typed.List(ctx, &list); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return nil, nil, fmt.Errorf("looking for installed operators: %w", err)
		}
		for _, o := range list.Items {
			if o.Labels[v1alpha1.CopiedLabelKey] != "" {
				continue
			}
			objects = append(objects, reference(v1alpha1.SchemeGroupVersion.String(), kind, o.Namespace, o.Name))
			if kind == v1alpha1.ClusterServiceVersionKind && o.Name != olm.PackageServer {
				names = append(names, o.Namespace+"/"+o.Name)
			}
		}
	}
	return objects, names, nil
}
