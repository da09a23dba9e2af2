package certmanager

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// issuedFor holds a digest of what a Secret was issued for.
const issuedFor = "slipway.dev/issued-for"

type issuerSpec struct {
	SelfSigned *struct{} `json:"selfSigned"`
	CA         *struct {
		SecretName string `json:"secretName"`
	} `json:"ca"`
}

type status struct {
	Conditions []metav1.Condition `json:"conditions"`
}

func decode(o *unstructured.Unstructured, field string, into any) error {
	content, _ := o.Object[field].(map[string]any)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, into)
}

// signer returns the authority of an issuer, or nil if its certificates sign themselves.
func (s *simulator) signer(ctx context.Context, o *unstructured.Unstructured) (*pair, error) {
	var spec issuerSpec
	if err := decode(o, "spec", &spec); err != nil || spec.SelfSigned != nil {
		return nil, err
	} else if spec.CA == nil {
		return s.outside, nil
	}
	var held corev1.Secret
	if err := s.Get(ctx, client.ObjectKey{Namespace: cmp.Or(o.GetNamespace(), clusterNamespace), Name: spec.CA.SecretName}, &held); err != nil {
		return nil, err
	}
	return pairIn(&held), nil
}

func (s *simulator) syncIssuer(ctx context.Context, o *unstructured.Unstructured) error {
	_, err := s.signer(ctx, o)
	return s.setReady(ctx, o, err)
}

func (s *simulator) syncCertificate(ctx context.Context, o *unstructured.Unstructured) error {
	return s.setReady(ctx, o, s.issue(ctx, o))
}

// issue writes a Certificate's Secret, unless that is of the same spec and authority.
func (s *simulator) issue(ctx context.Context, o *unstructured.Unstructured) error {
	var spec certificateSpec
	if err := decode(o, "spec", &spec); err != nil {
		return err
	}
	kind, key := issuer, client.ObjectKey{Namespace: o.GetNamespace(), Name: spec.IssuerRef.Name}
	if spec.IssuerRef.Kind == clusterIssuer.Kind {
		kind, key.Namespace = clusterIssuer, ""
	}
	parent := s.outside
	if cmp.Or(spec.IssuerRef.Group, Group) == Group {
		from, err := s.read(ctx, kind, key)
		if err == nil {
			parent, err = s.signer(ctx, from)
		}
		if err != nil {
			return err
		}
	}
	wanted, err := json.Marshal(spec)
	if err != nil {
		return err
	} else if parent != nil {
		wanted = append(wanted, parent.cert...)
	}
	held := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: spec.SecretName}, Type: corev1.SecretTypeTLS}
	_, err = controllerutil.CreateOrUpdate(ctx, s.Client, held, func() error {
		// Of two Certificates with one Secret, the first keeps it.
		if owner := held.Annotations[CertificateAnnotation]; owner != "" && owner != o.GetName() {
			if _, exists, _ := s.stores[certificate].GetByKey(o.GetNamespace() + "/" + owner); exists {
				return fmt.Errorf("its Secret is that of Certificate %s", owner)
			}
		}
		digest := fmt.Sprintf("%x", sha256.Sum256(wanted))
		if held.Annotations[issuedFor] == digest && len(held.Data[corev1.TLSCertKey]) > 0 {
			return nil
		}
		issued, err := sign(spec, parent, 0)
		if err != nil {
			return err
		}
		issued.storeIn(held)
		held.Labels = labels.Merge(held.Labels, spec.SecretTemplate.Labels)
		held.Annotations = labels.Merge(held.Annotations, spec.SecretTemplate.Annotations)
		maps.Copy(held.Annotations, map[string]string{
			issuedFor: digest, CertificateAnnotation: o.GetName(), Group + "/issuer-name": spec.IssuerRef.Name, Group + "/issuer-kind": kind.Kind,
		})
		return nil
	})
	return err
}

// setReady shows an error in an object's status, and returns it.
func (s *simulator) setReady(ctx context.Context, o *unstructured.Unstructured, failure error) error {
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Ready", Message: "cert-manager is simulated", ObservedGeneration: o.GetGeneration()}
	if failure != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "Pending", failure.Error()
	}
	var content struct {
		Status status `json:"status"`
	}
	if decode(o, "status", &content.Status) == nil && !meta.SetStatusCondition(&content.Status.Conditions, ready) {
		return failure
	}
	patch, err := json.Marshal(content)
	if err == nil {
		err = s.Status().Patch(ctx, o, client.RawPatch(types.MergePatchType, patch))
	}
	return errors.Join(failure, err)
}
