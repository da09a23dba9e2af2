package deploy

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

// Undeploy deletes those of the objects that slipway applied, and says why any other stays.
// Before it deletes anything, it has the loss of custom resources confirmed.
func (c *Client) Undeploy(ctx context.Context, objects []manifest.Object, dryRun bool, timeout time.Duration, report progress.Reporter) ([]Change, error) {
	own, err := c.selectOwn(ctx, append(certificateSecrets(objects), objects...), report.Note)
	if err != nil {
		return nil, err
	}
	var crds []string
	for _, crd := range manifest.OfKind(own, crdKind) {
		crds = append(crds, crd.GetName())
	}
	if err := c.ConfirmLoss(ctx, c.ResourcesOf(ctx, crds...)); err != nil {
		return nil, err
	}
	var changes []Change
	err = report.Do("Deleting", func(detail func(string)) error {
		changes, err = c.DeleteSparingNamespaces(ctx, own, dryRun, timeout, detail, report.Note)
		return err
	})
	return changes, err
}

// selectOwn returns those of the objects that exist and that slipway may delete.
func (c *Client) selectOwn(ctx context.Context, objects []manifest.Object, note func(...finding.Finding)) (own []manifest.Object, err error) {
	whose := owners{cluster: c}
	for _, o := range objects {
		o = o.Copy()
		live, err := c.live(ctx, o)
		if IsWebhookFailure(err) {
			continue // a custom resource that cannot be read now; if its CRD is slipway's, it goes with that
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", o, err)
		}
		if live == nil || isIssuedByCertManager(live) {
			continue
		}
		owner, err := whose.of(ctx, live)
		if err != nil {
			return nil, err
		}
		switch {
		case o.GetKind() == namespaceKind && !isCreatedBySlipway(live):
			note(Stays(o, "slipway did not create it"))
		case owner != ownedBySlipway:
			note(Stays(o, owner.reason()))
		default:
			own = append(own, o)
		}
	}
	return own, nil
}

// Stays says why an object is not deleted.
func Stays(o manifest.Object, reason string) finding.Finding {
	return finding.New(finding.Warning, finding.Ownership, "%s stays, since %s", o, reason)
}

// certificateSecrets names the Secrets that certmanager.SelfSign puts in place of the Certificates among the objects.
func certificateSecrets(objects []manifest.Object) (secrets []manifest.Object) {
	for _, o := range objects {
		key, isCertificate := certmanager.SecretOf(o.Unstructured)
		if !isCertificate || key.Name == "" {
			continue
		}
		secret := manifest.Object{Unstructured: &unstructured.Unstructured{}, Source: o.Source}
		secret.SetAPIVersion("v1")
		secret.SetKind("Secret")
		secret.SetNamespace(key.Namespace)
		secret.SetName(key.Name)
		secrets = append(secrets, secret)
	}
	return secrets
}

func isIssuedByCertManager(live *unstructured.Unstructured) bool {
	return live.GetKind() == "Secret" && live.GetAnnotations()[certmanager.CertificateAnnotation] != ""
}
