package installer

import (
	"cmp"
	"context"
	"fmt"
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

// Uninstall deletes upstream OLM. Every operator that it installed goes with it, so while there are any it needs force.
// It returns what was there, and what it deleted.
func (i *Installer) Uninstall(ctx context.Context, source Source, force bool) (found olm.Installation, changes []deploy.Change, err error) {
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
	} else if operators != nil && !force {
		return found, nil, finding.Reject(finding.Install, finding.Position{}, "removing OLM would also remove the operators that it installed: "+strings.Join(operators, ", "),
			"remove them first with `slipway cleanup`, or pass --force")
	}
	// What OLM makes for its package server. While an APIService does not answer, no namespace can be deleted.
	made := []manifest.Object{
		reference("apiregistration.k8s.io/v1", "APIService", "", "v1."+olm.PackagesGroup),
		reference("rbac.authorization.k8s.io/v1", "RoleBinding", metav1.NamespaceSystem, "packageserver-service-auth-reader"),
		reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "packageserver-service-system:auth-delegator"),
	}
	err = i.report.Do("Deleting OLM", func(detail func(string)) error {
		// CSVs go first, while OLM is there to remove their finalizers and what they own.
		for _, batch := range [][]manifest.Object{csvs, made, objects} {
			deleted, err := i.cluster.Delete(ctx, batch, false, i.timeout, detail)
			changes = append(changes, deleted...)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return found, changes, err
}

// toDelete takes the record, or the user's manifests, or those of the installed release. With no trace of OLM it returns nil.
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
	return i.read(ctx, source)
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
