package controller

import (
	"context"
	"crypto/rand"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-dev/slipway/examples/guestbook/api/v1alpha1"
)

const (
	volumeName = "data"
	volumeSize = "1Gi"
	port       = 8080
)

// ManagedBy marks the objects that this operator makes.
var ManagedBy = labels.Set{"app.kubernetes.io/managed-by": "guestbook"}

func labelsOf(book *v1alpha1.Guestbook) labels.Set {
	return labels.Merge(ManagedBy, labels.Set{"app.kubernetes.io/instance": book.Name})
}

// ensure creates or patches an object that has a guestbook's name. mutate sets the fields that the guestbook decides.
func (r *Reconciler) ensure(ctx context.Context, book *v1alpha1.Guestbook, o client.Object, mutate func()) error {
	o.SetNamespace(book.Namespace)
	o.SetName(book.Name)
	_, err := controllerutil.CreateOrPatch(ctx, r.Client, o, func() error {
		o.SetLabels(labels.Merge(o.GetLabels(), labelsOf(book)))
		mutate()
		return controllerutil.SetControllerReference(book, o, r.Scheme())
	})
	if err != nil {
		return fmt.Errorf("ensuring %T %s: %w", o, o.GetName(), err)
	}
	return nil
}

func (r *Reconciler) ensureSecret(ctx context.Context, book *v1alpha1.Guestbook) error {
	secret := &corev1.Secret{}
	return r.ensure(ctx, book, secret, func() {
		if len(secret.Data["password"]) == 0 {
			secret.Data = map[string][]byte{"password": []byte(rand.Text())}
		}
	})
}

func (r *Reconciler) ensureService(ctx context.Context, book *v1alpha1.Guestbook) error {
	service := &corev1.Service{}
	return r.ensure(ctx, book, service, func() {
		service.Spec.Selector = labelsOf(book)
		service.Spec.Ports = []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(port)}}
	})
}

func (r *Reconciler) ensureStatefulSet(ctx context.Context, book *v1alpha1.Guestbook) (*appsv1.StatefulSet, error) {
	set, wanted := &appsv1.StatefulSet{}, statefulSetSpec(book)
	err := r.ensure(ctx, book, set, func() {
		if set.CreationTimestamp.IsZero() {
			set.Spec = wanted
		}
		server := &set.Spec.Template.Spec.Containers[0]
		server.Image = r.Image
		server.Args = []string{"--title=" + book.Spec.Title}
	})
	// A claim template cannot change, so the set is made anew. Its claims stay, and the new set finds them by name.
	if err == nil && !equality.Semantic.DeepDerivative(wanted.VolumeClaimTemplates, set.Spec.VolumeClaimTemplates) {
		err = client.IgnoreNotFound(r.Delete(ctx, set, client.Preconditions{UID: &set.UID}))
	}
	return set, err
}

func statefulSetSpec(book *v1alpha1.Guestbook) appsv1.StatefulSetSpec {
	password := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: book.Name}, Key: "password"}
	pod := corev1.PodSpec{
		AutomountServiceAccountToken: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			FSGroup:        new(int64(65532)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:           "server",
			Env:            []corev1.EnvVar{{Name: "PASSWORD", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: password}}},
			VolumeMounts:   []corev1.VolumeMount{{Name: volumeName, MountPath: "/data"}},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(port)}}},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
	return appsv1.StatefulSetSpec{
		ServiceName: book.Name,
		Selector:    &metav1.LabelSelector{MatchLabels: labelsOf(book)},
		Template:    corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(book)}, Spec: pod},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: volumeName},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(volumeSize)}},
			},
		}},
	}
}
