package openshift

import (
	"context"
	"fmt"
	"hash/crc32"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	uidRangeAnnotation = "openshift.io/sa.scc.uid-range"
	groupsAnnotation   = "openshift.io/sa.scc.supplemental-groups"
	// serviceCAConfigMap is in every namespace.
	serviceCAConfigMap = "openshift-service-ca.crt"
)

type idRange struct{ first, size int64 }

func (r idRange) has(id int64) bool { return id >= r.first && id < r.first+r.size }

// rangeOf is the annotation's, or else follows from the name, so that a pod need not wait for the annotation.
func rangeOf(namespace metav1.Object) (r idRange) {
	if _, err := fmt.Sscanf(namespace.GetAnnotations()[uidRangeAnnotation], "%d/%d", &r.first, &r.size); err == nil {
		return r
	}
	const size = 10_000
	return idRange{1_000_000_000 + size*int64(crc32.ChecksumIEEE([]byte(namespace.GetName()))%100_000), size}
}

func (s *simulator) watchNamespaces(mgr manager.Manager) error {
	kind := corev1.SchemeGroupVersion.WithKind("Namespace")
	return controllerFor(mgr, kind, func(client.Object) bool { return true }).
		Watches(metadataOf(configMapKind), handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
			if o.GetName() != serviceCAConfigMap {
				return nil
			}
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: o.GetNamespace()}}}
		})).Complete(s.onEach(kind, s.furnish))
}

// furnish gives a namespace its ranges and the service CA.
func (s *simulator) furnish(ctx context.Context, namespace *unstructured.Unstructured) error {
	if r := rangeOf(namespace); namespace.GetAnnotations()[uidRangeAnnotation] == "" {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%d/%d",%q:"%[2]d/%[3]d"}}}`, uidRangeAnnotation, r.first, r.size, groupsAnnotation)
		if err := s.Patch(ctx, namespace, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
	}
	return client.IgnoreAlreadyExists(s.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace.GetName(), Name: serviceCAConfigMap, Annotations: map[string]string{betaPrefix + injectAnnotation: "true"}},
		Data:       map[string]string{serviceCAKey: string(s.serviceCA.Cert)},
	}))
}
