package deploy

import (
	"context"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

// transientKinds only report on other objects, or on processes.
var transientKinds = []schema.GroupKind{
	{Kind: "Event"},
	{Group: "events.k8s.io", Kind: "Event"},
	{Group: "coordination.k8s.io", Kind: "Lease"},
}

// automaticObjects are what Kubernetes and OpenShift put into every namespace.
var automaticObjects = []string{
	"ServiceAccount default", "ConfigMap kube-root-ca.crt",
	"ServiceAccount builder", "ServiceAccount deployer", "ConfigMap openshift-service-ca.crt",
	"RoleBinding system:deployers", "RoleBinding system:image-builders", "RoleBinding system:image-pullers",
}

// objectName names an object within its namespace.
type objectName struct {
	kind schema.GroupKind
	name string
}

// contents is what one namespace holds, beside what has been deleted or, in a dry run, would be.
type contents struct {
	cluster   *Client
	namespace string
	objects   map[types.UID]*metav1.PartialObjectMetadata
	// deleted has the deleted objects of this namespace and of none, and deletedKinds the kinds of the deleted CRDs.
	deleted      map[objectName]bool
	deletedKinds map[schema.GroupKind]bool
}

// othersIn names the objects that only the deletion of their namespace would take away.
func (c *Client) othersIn(ctx context.Context, namespace string, deleted []Change) (others []string, err error) {
	in := &contents{
		cluster:      c,
		namespace:    namespace,
		objects:      map[types.UID]*metav1.PartialObjectMetadata{},
		deleted:      map[objectName]bool{},
		deletedKinds: map[schema.GroupKind]bool{},
	}
	for _, change := range deleted {
		o := change.Object
		if o.GetKind() == crdKind {
			in.deletedKinds[kindOf(o)] = true
		}
		if o.GetNamespace() == namespace || o.GetNamespace() == "" {
			in.deleted[objectName{o.GroupVersionKind().GroupKind(), o.GetName()}] = true
		}
	}
	if err := in.list(ctx); err != nil {
		return nil, err
	}
	for _, o := range in.objects {
		if !in.isExpendable(ctx, o, nil) {
			others = append(others, o.Kind+" "+o.Name)
		}
	}
	slices.Sort(others)
	return others, nil
}

func (in *contents) list(ctx context.Context) error {
	served, err := in.cluster.Typed.Discovery().ServerPreferredNamespacedResources()
	if err != nil {
		return err
	}
	// What cannot be deleted is not stored in the namespace: OLM's PackageManifests, or metrics.
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served) {
		for _, resource := range group.APIResources {
			kind := schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind)
			if slices.Contains(transientKinds, kind.GroupKind()) || in.deletedKinds[kind.GroupKind()] {
				continue
			}
			var list metav1.PartialObjectMetadataList
			list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if err := in.cluster.Objects.List(ctx, &list, client.InNamespace(in.namespace)); err != nil && !isGone(err) {
				return err
			}
			for _, o := range list.Items {
				o.SetGroupVersionKind(kind)
				in.objects[o.UID] = &o
			}
		}
	}
	return nil
}

func isGone(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// isExpendable reports whether no one loses anything with an object.
// dependents are the objects whose owner references led here, so that a cycle of owners ends.
func (in *contents) isExpendable(ctx context.Context, o *metav1.PartialObjectMetadata, dependents []types.UID) bool {
	issuedFor := o.Annotations[certmanager.CertificateAnnotation]
	certificate := objectName{schema.GroupKind{Group: certmanager.Group, Kind: "Certificate"}, issuedFor}
	service := objectName{schema.GroupKind{Kind: "Service"}, o.Name}
	switch {
	case o.DeletionTimestamp != nil || in.deleted[objectName{o.GroupVersionKind().GroupKind(), o.Name}]:
		return true
	case slices.Contains(automaticObjects, o.Kind+" "+o.Name):
		return true
	case o.Labels[v1alpha1.CopiedLabelKey] != "":
		return true // OLM copies a CSV into every namespace that its operator watches
	case o.Kind == "Secret" && in.deleted[certificate]:
		return true // cert-manager does not own the Secrets that it issues
	case o.Kind == "Endpoints" && (o.Labels[endpointsManagerLabel] != "" || in.deleted[service]):
		return true // it mirrors a Service, which is judged for itself
	case len(o.OwnerReferences) == 0 || slices.Contains(dependents, o.UID):
		return false
	}
	// The garbage collector deletes an object once all its owners have gone.
	return !slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return !in.isOwnerExpendable(ctx, owner, append(dependents, o.UID))
	})
}

// endpointsManagerLabel is on the Endpoints that Kubernetes keeps for a Service, from v1.33 on.
const endpointsManagerLabel = "endpoints.kubernetes.io/managed-by"

func (in *contents) isOwnerExpendable(ctx context.Context, owner metav1.OwnerReference, dependents []types.UID) bool {
	if o := in.objects[owner.UID]; o != nil {
		return in.isExpendable(ctx, o, dependents)
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	if in.deletedKinds[kind.GroupKind()] || in.deleted[objectName{kind.GroupKind(), owner.Name}] {
		return true
	}
	// It has gone already, or it is outside every namespace.
	var found metav1.PartialObjectMetadata
	found.SetGroupVersionKind(kind)
	return isGone(in.cluster.Objects.Get(ctx, client.ObjectKey{Namespace: in.namespace, Name: owner.Name}, &found))
}
