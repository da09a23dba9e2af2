package node

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/host/workdir"
)

const (
	simulatedClass = "simulated"
	// usualClass is the name that kind and minikube give to theirs.
	usualClass    = "standard"
	provisioner   = "slipway.dev/simulated"
	provisionedBy = "pv.kubernetes.io/provisioned-by"
	// simulatedDisks is where on the node each volume is a directory.
	simulatedDisks = "/simulated/"
)

// simulateCloud stands in for a cloud provider: claims bind and LoadBalancers get an address.
func (n *Node) simulateCloud(ctx context.Context) error {
	for _, class := range []metav1.ObjectMeta{
		{Name: simulatedClass, Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		{Name: usualClass},
	} {
		growing := &storagev1.StorageClass{ObjectMeta: class, Provisioner: provisioner, AllowVolumeExpansion: new(true)}
		_, err := n.Client.StorageV1().StorageClasses().Create(ctx, growing, metav1.CreateOptions{})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	core := n.Informers.Core().V1()
	return errors.Join(
		OnChange(core.PersistentVolumeClaims().Informer(), func(claim *corev1.PersistentVolumeClaim, gone bool) {
			if !gone {
				logUnexpected("providing a volume", n.provideVolume(ctx, claim))
				logUnexpected("expanding a volume", n.expandVolume(ctx, claim))
			}
		}),
		OnChange(n.Informers.Storage().V1().StorageClasses().Informer(), func(*storagev1.StorageClass, bool) {
			claims, _ := n.claims.List(labels.Everything())
			for _, claim := range claims {
				logUnexpected("providing a volume", n.provideVolume(ctx, claim))
			}
		}),
		OnChange(core.PersistentVolumes().Informer(), func(volume *corev1.PersistentVolume, gone bool) {
			logUnexpected("reclaiming a volume", n.reclaim(ctx, volume, gone))
		}),
		OnChange(core.Services().Informer(), func(svc *corev1.Service, gone bool) {
			if !gone && svc.Spec.Type == corev1.ServiceTypeLoadBalancer && len(svc.Status.LoadBalancer.Ingress) == 0 {
				patch := `{"metadata":{"uid":"` + string(svc.UID) + `"},"status":{"loadBalancer":{"ingress":[{"ip":"` + svc.Spec.ClusterIP + `"}]}}}`
				_, err := n.Client.CoreV1().Services(svc.Namespace).Patch(ctx, svc.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
				logUnexpected("giving a LoadBalancer its address", err)
			}
		}))
}

// provideVolume stands in for the provisioner of whichever class a claim names.
func (n *Node) provideVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Spec.VolumeName != "" || claim.DeletionTimestamp != nil {
		return nil
	}
	className, policy := ptr.Deref(claim.Spec.StorageClassName, ""), corev1.PersistentVolumeReclaimDelete
	class, err := n.Informers.Storage().V1().StorageClasses().Lister().Get(className)
	if err == nil && class.Provisioner != "kubernetes.io/no-provisioner" {
		policy = ptr.Deref(class.ReclaimPolicy, policy)
	} else if !n.AnyStorage {
		return nil // it waits for a volume that someone makes by hand
	}
	name := "pvc-" + string(claim.UID)
	_, err = n.Client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		// With this annotation, the controller manager leaves the deletion to the provisioner.
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName: className, PersistentVolumeReclaimPolicy: policy,
			ClaimRef:               &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: simulatedDisks + name}},
		},
	}, metav1.CreateOptions{})
	return err
}

// expandVolume gives a bound claim the greater size that it asks for.
func (n *Node) expandVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	wanted := claim.Spec.Resources.Requests.Storage()
	if claim.Status.Phase != corev1.ClaimBound || wanted.Cmp(*claim.Status.Capacity.Storage()) <= 0 {
		return nil
	}
	capacity := `{"capacity":{"storage":"` + wanted.String() + `"}}`
	_, err := n.Client.CoreV1().PersistentVolumes().Patch(ctx, claim.Spec.VolumeName, types.MergePatchType, []byte(`{"spec":`+capacity+`}`), metav1.PatchOptions{})
	if err == nil {
		_, err = n.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, []byte(`{"status":`+capacity+`}`), metav1.PatchOptions{}, "status")
	}
	return err
}

// reclaim deletes a volume whose claim has gone, unless it is to be retained, and its files with it.
func (n *Node) reclaim(ctx context.Context, volume *corev1.PersistentVolume, gone bool) error {
	isOurs := volume.Annotations[provisionedBy] == provisioner && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if gone || !isOurs || volume.Status.Phase != corev1.VolumeReleased {
		return nil
	}
	disk, err := n.hostPath(placeOf(volume))
	if err != nil {
		return err
	}
	return errors.Join(workdir.RemoveAll(disk), n.Client.CoreV1().PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{}))
}

// placeOf returns where on the node a volume's files are.
func placeOf(volume *corev1.PersistentVolume) corev1.HostPathVolumeSource {
	switch {
	case volume.Spec.HostPath != nil:
		return *volume.Spec.HostPath
	case volume.Spec.Local != nil:
		return corev1.HostPathVolumeSource{Path: volume.Spec.Local.Path}
	}
	return corev1.HostPathVolumeSource{Path: simulatedDisks + volume.Name}
}

// moveClaims migrates a sandbox of format version 1, which kept each claim's files under the claim's name.
func (n *Node) moveClaims(ctx context.Context) error {
	dirs, _ := fs.Glob(os.DirFS(n.Dir), "claims/*/*") // the pattern is valid
	for _, dir := range dirs {
		claim, err := n.Client.CoreV1().PersistentVolumeClaims(path.Base(path.Dir(dir))).Get(ctx, path.Base(dir), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		volume, err := n.Client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		if err != nil {
			continue // the claim is not bound, so its files stay where they are
		}
		disk, err := n.hostPath(placeOf(volume))
		if err != nil {
			return err
		}
		// This takes the place of an empty directory alone. Where two claims now share one, the second's files stay where they are.
		logUnexpected("moving a claim's files", syscall.Rename(filepath.Join(n.Dir, dir), disk))
	}
	return nil
}

func logUnexpected(doing string, err error) {
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
		slog.Error(doing, "error", err)
	}
}
