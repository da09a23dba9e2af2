package openshift

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// admitOwners has the rules of the admission plugin OwnerReferencesPermissionEnforcement, which OpenShift turns on.
// A refusal has that plugin's words, and then the permission that is missing, in RBAC's.
func (s *simulator) admitOwners(ctx context.Context, request admission.Request) admission.Response {
	var next, old metav1.PartialObjectMetadata
	if err := json.Unmarshal(request.Object.Raw, &next); err != nil {
		return failed(err)
	}
	type need struct {
		authorizationv1.ResourceAttributes
		refusal string
	}
	var needs []need
	if request.Operation == admissionv1.Update {
		_ = json.Unmarshal(request.OldObject.Raw, &old) // the API server has stored it
		needs = append(needs, need{
			authorizationv1.ResourceAttributes{Verb: "delete", Group: request.Resource.Group, Resource: request.Resource.Resource, Namespace: request.Namespace, Name: request.Name},
			"cannot set an ownerRef on a resource you can't delete",
		})
	}
	for _, owner := range next.OwnerReferences {
		blocks := func(r metav1.OwnerReference) bool {
			return r.UID == owner.UID && ptr.Deref(r.BlockOwnerDeletion, false)
		}
		if !blocks(owner) || slices.ContainsFunc(old.OwnerReferences, blocks) {
			continue
		}
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		mapping, err := s.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return admission.Denied(fmt.Sprintf("cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion %s Kind %s: %v", owner.APIVersion, owner.Kind, err))
		}
		finalizers := authorizationv1.ResourceAttributes{Verb: "update", Group: kind.Group, Resource: mapping.Resource.Resource, Subresource: "finalizers", Name: owner.Name}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			finalizers.Namespace = request.Namespace
		}
		needs = append(needs, need{finalizers, "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on"})
	}
	for _, n := range needs {
		if allowed, err := s.may(ctx, request.UserInfo, n.ResourceAttributes); err != nil {
			return failed(err)
		} else if !allowed {
			return admission.Denied(fmt.Sprintf("%s: User %q cannot %s resource %q in API group %q", n.refusal, request.UserInfo.Username, n.Verb, path.Join(n.Resource, n.Subresource), n.Group))
		}
	}
	return admission.Allowed("")
}
