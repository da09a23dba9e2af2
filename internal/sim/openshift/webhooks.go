package openshift

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// registerWebhooks puts admission in place, and waits until the API server calls it.
func (s *simulator) registerWebhooks(ctx context.Context) error {
	mux := http.NewServeMux()
	url, ca, err := s.Admit(mux)
	if err != nil {
		return err
	}
	webhook := func(name string, handler admission.HandlerFunc, group, resource string, operations ...admissionv1.OperationType) admissionv1.MutatingWebhook {
		mux.Handle("/"+name, &admission.Webhook{Handler: handler})
		return admissionv1.MutatingWebhook{
			Name: name + ".simulated-openshift.slipway.dev", ClientConfig: admissionv1.WebhookClientConfig{URL: new(url + "/" + name), CABundle: ca},
			AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			Rules: []admissionv1.RuleWithOperations{{Operations: operations, Rule: admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}}}},
		}
	}
	pods := webhook("pods", s.admitPod, "", "pods", admissionv1.Create)
	pods.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{metav1.NamespaceSystem, "olm"}},
	}}
	// The API server's own plugin for this learns of a CRD up to 30 seconds late, and refuses its objects as owners until then.
	owners := webhook("owners", s.admitOwners, "*", "*", admissionv1.Create, admissionv1.Update)
	owners.MatchConditions = []admissionv1.MatchCondition{{Name: "owners-change", Expression: `!('system:masters' in request.userInfo.groups) &&
		object.?metadata.?ownerReferences.orValue([]) != (oldObject == null ? [] : oldObject.?metadata.?ownerReferences.orValue([]))`}}
	routes := webhook("routes", s.admitRoute, routeKind.Group, "routes", admissionv1.Create, admissionv1.Update)

	config := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "simulated-openshift"}}
	if _, err := controllerutil.CreateOrUpdate(ctx, s.Client, config, func() error {
		config.Webhooks = []admissionv1.MutatingWebhook{pods, owners, routes}
		return nil
	}); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		empty := &unstructured.Unstructured{}
		empty.SetGroupVersionKind(routeKind)
		empty.SetNamespace(metav1.NamespaceDefault)
		empty.SetName("trial")
		return apierrors.IsInvalid(s.Create(ctx, empty, client.DryRunAll)), nil
	})
}

func invalid(message string) admission.Response {
	response := admission.Denied(message)
	response.Result.Code, response.Result.Reason = http.StatusUnprocessableEntity, metav1.StatusReasonInvalid
	return response
}

func failed(err error) admission.Response {
	return admission.Errored(http.StatusInternalServerError, err)
}

func patched(request admission.Request, changed any) admission.Response {
	data, err := json.Marshal(changed)
	if err != nil {
		return failed(err)
	}
	return admission.PatchResponseFromRaw(request.Object.Raw, data)
}

// may asks the API server's authorizer.
func (s *simulator) may(ctx context.Context, user authenticationv1.UserInfo, what authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user.Username, Groups: user.Groups, ResourceAttributes: &what}}
	err := s.Create(ctx, review)
	return review.Status.Allowed, err
}
