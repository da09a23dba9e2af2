package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

var missingCertificate = regexp.MustCompile(`(?:open|stat) (\S+\.(?:crt|key|pem)): no such file`)

func (d *driver) servesWebhooks() bool {
	return len(d.step.release.Bundle.CSV.Spec.WebhookDefinitions) > 0
}

// certificateFault returns f as a fault in where the manager has its certificate from.
func (d *driver) certificateFault(f finding.Finding, message string) finding.Finding {
	if m := missingCertificate.FindStringSubmatch(f.Message + f.Evidence); m != nil {
		f.Position = cmp.Or(f.Position, d.inSource(path.Dir(m[1])), d.inSource(`"`+path.Base(m[1])+`"`))
	}
	f.Rule, f.Message, f.Position = finding.WebhookCert, message, cmp.Or(f.Position, d.step.release.Bundle.Position("spec", "webhookdefinitions"))
	return f.WithFix("serve with tls.crt and tls.key from %s, the only files that OLM puts there", static.CertificateDir)
}

// awaitWebhook gives a webhook time to come up, since a pod is often Ready before it listens.
func (d *driver) awaitWebhook(now moment, o manifest.Object, failure error) (string, error) {
	if now.waited < d.setup.patience {
		return "the webhook of " + o.String(), nil
	}
	f := finding.New(finding.Error, finding.Webhook, "a webhook for %s does not work: %v", o, failure).At(d.step.release.Bundle.Position("spec", "webhookdefinitions")).
		WithFix("serve it on the definition's targetPort and path, with the certificate that OLM mounts at %s", static.CertificateDir)
	declared := slices.ContainsFunc(d.step.release.Bundle.CSV.Spec.WebhookDefinitions, func(w v1alpha1.WebhookDescription) bool { return w.Type == v1alpha1.ConversionWebhook })
	if !declared && strings.Contains(failure.Error(), "conversion webhook") {
		f.Rule, f.Message = finding.Conversion, fmt.Sprintf("%s cannot be converted, as OLM does not know of the webhook: %v", o, failure)
		f = f.WithFix("declare it in the ClusterServiceVersion, as a webhookdefinition of type ConversionWebhook")
	} else if strings.Contains(failure.Error(), "x509: ") || strings.Contains(failure.Error(), "tls: ") {
		f = d.certificateFault(f, f.Message)
	}
	return "", d.stalled(now.op, f)
}

// unmountedCertificate explains a pod that waits for a Secret which cert-manager would have made.
func (d *driver) unmountedCertificate(now moment, cause string) (finding.Finding, bool) {
	for _, f := range d.foresee(d.step.release) {
		if f.Rule != finding.WebhookCert {
			continue
		}
		_, rest, _ := strings.Cut(f.Message, "Secret ")
		secret, _, _ := strings.Cut(rest, " ")
		names := func(text string) bool { return strings.Contains(text, `"`+secret+`" not found`) }
		if i := slices.IndexFunc(now.Events, func(e corev1.Event) bool { return names(e.Message) }); i >= 0 || names(cause) {
			if f.Severity = finding.Error; i >= 0 {
				cause = now.Events[i].Message
			}
			return f.WithEvidence("the pod never starts: " + cause), true
		}
	}
	return finding.Finding{}, false
}

// judgeConversions finds a CRD that still calls the operator's webhook once the operator has gone.
func (d *driver) judgeConversions(ctx context.Context) error {
	r := d.step.release
	for _, crd := range d.setup.crds[r] {
		if len(crd.Spec.Versions) < 2 {
			continue
		}
		if err := d.await(ctx, func(now moment) (string, error) {
			var live apiextensionsv1.CustomResourceDefinition
			if err := d.client.Get(ctx, client.ObjectKeyFromObject(&crd), &live); err != nil {
				return "", client.IgnoreNotFound(err)
			}
			c := live.Spec.Conversion
			if c == nil || c.Webhook == nil || c.Webhook.ClientConfig == nil || c.Webhook.ClientConfig.Service == nil {
				return "", nil
			} else if now.waited < d.setup.grace {
				return "OLM to reset the conversion of " + crd.Name, nil
			}
			service := c.Webhook.ClientConfig.Service
			f := finding.New(finding.Error, finding.Conversion, "after the uninstall, CRD %s still has its objects converted by the operator, so they can be neither listed in every version nor deleted", crd.Name).
				At(r.Bundle.Position("spec", "webhookdefinitions")).WithEvidence("spec.conversion names Service " + service.Namespace + "/" + service.Name).
				WithFix("declare it in the ClusterServiceVersion, as a webhookdefinition of type ConversionWebhook, which OLM removes")
			d.charge(f)
			return "", nil
		}); err != nil {
			return err
		}
	}
	return nil
}
