package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/cluster"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// crdDeletion is how long the API server gets to remove a CRD that has no objects.
const crdDeletion = 3 * time.Second

var crdResource = schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}

// reset takes away the last trial's operator, and what an uninstall leaves behind that a new user's
// cluster would not have: CRDs, the release's own roles, and whatever the operator made without an owner.
func (s *Session) reset(ctx context.Context) (err error) {
	// The CRDs do not depend on the install mode, and have been seen to install.
	s.knowsKinds = s.stage.Name == report.StageInstallMode && s.applied == s.release
	if err := s.removeOperator(ctx); err != nil {
		return err
	}
	s.samples = nil
	if footprint := s.cluster.Footprint; footprint != nil {
		if err := footprint.StillAlone(ctx); err != nil {
			return err
		}
	}
	if err := s.deleteLeases(ctx); err != nil {
		return err
	}
	if err := s.deleteLeftovers(ctx); err != nil || s.knowsKinds {
		return err
	}
	s.client, err = s.cluster.NewClient()
	return err
}

func (s *Session) deleteLeftovers(ctx context.Context) error {
	objects, err := metadata.NewForConfig(s.cluster.Config)
	if err != nil {
		return err
	}
	noFinalizers, _ := cluster.NoFinalizers.Data(nil) // it is a constant
	deleted := map[types.UID]bool{}
	return s.await(ctx, func(now check.Input) (string, error) {
		leftovers := s.leftovers(now.All)
		if len(leftovers) == 0 {
			return "", nil
		}
		// A CRD's finalizer deletes its objects. With those gone it has nothing to do, yet can stall.
		isStalled := leftovers[0].GroupResource == crdResource && s.waited > crdDeletion && s.cluster.Sandbox
		for _, key := range leftovers {
			o := now.All.Objects[key]
			if deleted[o.UID] && !isStalled {
				continue
			}
			// The operator that would finalize the others has gone. Whatever stays is named below.
			resource := objects.Resource(key.WithVersion(o.Version)).Namespace(key.Namespace)
			if isStalled || key.GroupResource != crdResource && key.Group != v1alpha1.GroupName {
				_, _ = resource.Patch(ctx, key.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
			}
			deleted[o.UID] = client.IgnoreNotFound(resource.Delete(ctx, key.Name, metav1.DeleteOptions{})) == nil
		}
		if s.waited > s.settings.Patience {
			return "", fmt.Errorf("clearing the cluster for a fresh install: %s stays", leftovers[0])
		}
		return "what the uninstall left to be removed", nil
	})
}

// deleteLeases removes the operator's Leases, which the record's objects leave out. With one left, the next
// install would not have to create it, and on a shared cluster would have to outwait it.
func (s *Session) deleteLeases(ctx context.Context) error {
	if !s.cluster.Signals.Has(record.Audit) {
		return s.client.DeleteAllOf(ctx, &coordinationv1.Lease{}, client.InNamespace(s.settings.Namespace))
	}
	for _, r := range s.recorder.Snapshot().Requests {
		if r.GroupResource != coordinationv1.Resource("leases") || r.Name == "" || r.Code != http.StatusCreated {
			continue
		}
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name}}
		if err := s.client.Delete(ctx, lease); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("clearing the cluster for a fresh install: %w", err)
		}
	}
	return nil
}

// leftovers returns what the installer, the samples and the operator created and is still there, CRDs last.
func (s *Session) leftovers(all *record.Activity) (keys []record.Key) {
	created := map[record.Key]bool{}
	for _, r := range all.Requests {
		if r.IsCreation() && r.Resource != "namespaces" {
			created[r.Key] = true
		}
	}
	for key, object := range all.Objects {
		switch {
		case key.GroupResource == crdResource && s.knowsKinds:
		case s.isPrerequisite(key):
		case created[key], s.installer.IsLeftover(key, object), key.GroupResource.String() == record.Claims:
			keys = append(keys, key)
		}
	}
	rank := func(key record.Key) int {
		if key.GroupResource == crdResource {
			return 1
		}
		return 0
	}
	slices.SortFunc(keys, func(a, b record.Key) int { return cmp.Or(rank(a)-rank(b), a.Compare(b)) })
	return keys
}

// Vacate removes all that the session has put into a sandbox, so that another operator can be tried there.
func (s *Session) Vacate(ctx context.Context) error {
	if err := s.reset(ctx); err != nil {
		return err
	}
	reader := metav1.ObjectMeta{Name: s.settings.MetricsReader}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.settings.Namespace, Name: reader.Name}}
	return errors.Join(
		s.client.Delete(ctx, account), s.client.Delete(ctx, &rbacv1.ClusterRole{ObjectMeta: reader}), s.client.Delete(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: reader}))
}
