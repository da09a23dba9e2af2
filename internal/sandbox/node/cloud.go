package node

import (
	"context"
	"errors"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const simulatedClass = "simulated"

// simulateCloud stands in for a cloud provider: claims bind and LoadBalancers get an address.
func (n *Node) simulateCloud(ctx context.Context) error {
	_, err := n.Client.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: simulatedClass, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: "slipway.dev/simulated",
	}, metav1.CreateOptions{})
	core := n.Informers.Core().V1()
	return errors.Join(client.IgnoreAlreadyExists(err),
		OnChange(core.PersistentVolumeClaims().Informer(), func(claim *corev1.PersistentVolumeClaim, gone bool) {
			logUnexpected("providing a volume", n.provideVolume(ctx, claim, gone))
		}),
		OnChange(core.Services().Informer(), func(svc *corev1.Service, gone bool) {
			if !gone && svc.Spec.Type == corev1.ServiceTypeLoadBalancer && len(svc.Status.LoadBalancer.Ingress) == 0 {
				patch := `{"metadata":{"uid":"` + string(svc.UID) + `"},"status":{"loadBalancer":{"ingress":[{"ip":"` + svc.Spec.ClusterIP + `"}]}}}`
				_, err := n.Client.CoreV1().Services(svc.Namespace).Patch(ctx, svc.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
				logUnexpected("giving a LoadBalancer its address", err)
			}
		}))
}

func (n *Node) provideVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim, gone bool) error {
	volumes, name := n.Client.CoreV1().PersistentVolumes(), "pvc-"+string(claim.UID)
	if gone {
		return volumes.Delete(ctx, name, metav1.DeleteOptions{})
	}
	if claim.Spec.VolumeName != "" {
		return nil
	}
	_, err := volumes.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName:       ptr.Deref(claim.Spec.StorageClassName, ""),
			ClaimRef:               &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/simulated/" + name}},
		},
	}, metav1.CreateOptions{})
	return err
}

func logUnexpected(doing string, err error) {
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
		slog.Error(doing, "error", err)
	}
}
