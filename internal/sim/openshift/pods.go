package openshift

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// admitPod holds a pod to the first SecurityContextConstraints that allows it, of those that its creator or its account may use.
func (s *simulator) admitPod(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	var namespace corev1.Namespace
	constraints, err := s.constraints(ctx)
	if err := cmp.Or(err, json.Unmarshal(request.Object.Raw, &pod), s.Get(ctx, client.ObjectKey{Name: request.Namespace}, &namespace)); err != nil {
		return failed(err)
	}
	users := []authenticationv1.UserInfo{{
		Username: serviceaccount.MakeUsername(namespace.Name, pod.Spec.ServiceAccountName), Groups: append(serviceaccount.MakeGroupNames(namespace.Name), user.AllAuthenticated),
	}}
	// The sandbox's controller manager is an administrator, and OpenShift's is not.
	if owner := metav1.GetControllerOf(&pod); owner == nil || !slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, owner.APIVersion) || !slices.Contains(request.UserInfo.Groups, user.SystemPrivilegedGroup) {
		users = append(users, request.UserInfo)
	}
	var objections []string
	for _, c := range constraints {
		if usable, err := s.usable(ctx, c, namespace.Name, users); err != nil {
			return failed(err)
		} else if !usable {
			continue
		}
		if objection := c.objection(&pod.Spec, rangeOf(&namespace)); objection != "" {
			objections = append(objections, fmt.Sprintf("provider %s: %s", c.Name, objection))
			continue
		}
		c.impose(&pod.Spec, rangeOf(&namespace))
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "openshift.io/scc", c.Name)
		projectServiceCA(&pod.Spec)
		return patched(request, &pod)
	}
	return admission.Denied(fmt.Sprintf("unable to validate against any security context constraint: [%s]", strings.Join(objections, ", ")))
}

func (s *simulator) usable(ctx context.Context, c constraint, namespace string, users []authenticationv1.UserInfo) (bool, error) {
	for _, u := range users {
		if slices.Contains(c.Users, u.Username) || slices.ContainsFunc(c.Groups, func(group string) bool { return slices.Contains(u.Groups, group) }) {
			return true, nil
		}
		if allowed, err := s.may(ctx, u, authorizationv1.ResourceAttributes{Verb: "use", Group: constraintKind.Group, Resource: constraintResource, Name: c.Name, Namespace: namespace}); allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

// projectServiceCA puts service-ca.crt beside the account's token.
func projectServiceCA(pod *corev1.PodSpec) {
	has := func(p corev1.VolumeProjection) bool {
		return p.ConfigMap != nil && p.ConfigMap.Name == serviceCAConfigMap
	}
	for _, v := range pod.Volumes {
		if strings.HasPrefix(v.Name, "kube-api-access-") && v.Projected != nil && !slices.ContainsFunc(v.Projected.Sources, has) {
			v.Projected.Sources = append(v.Projected.Sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
				LocalObjectReference: corev1.LocalObjectReference{Name: serviceCAConfigMap}, Items: []corev1.KeyToPath{{Key: serviceCAKey, Path: serviceCAKey}},
			}})
		}
	}
}
