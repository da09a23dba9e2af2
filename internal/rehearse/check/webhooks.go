package check

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// certificateFault returns f as a fault in where the manager has its certificate from, under OLM.
func (in Input) certificateFault(f finding.Finding, message string) finding.Finding {
	r := in.Release
	if file, found := words.MissingCertificate(f.Cause.Quote); found {
		f.Position = cmp.Or(f.Position, r.InSource(path.Dir(file)), r.InSource(`"`+path.Base(file)+`"`))
	}
	f.Rule = finding.WebhookCert
	f.Message = message
	return f.At(cmp.Or(f.Position, r.WebhooksAt)).WithFix("serve with tls.crt and tls.key from %s, the only files that OLM puts there", static.CertificateDir)
}

// webhookDown is the finding for a webhook that has had its time to come up. failure is in the API server's words.
func (in Input) webhookDown(o manifest.Object, failure string) finding.Finding {
	f := finding.New(finding.Error, finding.Webhook, "a webhook for %s does not work: %s", o, failure).About(objectOf(o)).At(in.Release.WebhooksAt)
	if !in.Plan.Via.HasBundle() {
		if words.TLSFailure(failure) {
			f.Rule = finding.WebhookCert
		}
		return f.WithFix("serve it behind the Service, port and path that its configuration names, with a certificate that its caBundle trusts")
	}
	declaresConversion := slices.ContainsFunc(in.Release.Webhooks, func(w plan.Webhook) bool { return len(w.Converts) > 0 })
	switch {
	case words.AboutConversion(failure) && !declaresConversion:
		f.Rule = finding.Conversion
		f.Message = fmt.Sprintf("%s cannot be converted, as OLM does not know of the webhook: %s", o, failure)
		return f.WithFix("declare it in the ClusterServiceVersion, as a webhookdefinition of type ConversionWebhook")
	case words.TLSFailure(failure):
		return in.certificateFault(f, f.Message)
	}
	return f.WithFix("serve it on the definition's targetPort and path, with the certificate that OLM mounts at %s", static.CertificateDir)
}

// unmountedCertificate explains a pod that waits for a Secret which cert-manager would have made.
func (in Input) unmountedCertificate(cause string) (finding.Finding, bool) {
	said := []string{cause}
	for _, event := range in.All.Events {
		said = append(said, event.Message)
	}
	for _, f := range Foresee(in.Plan, in.Release) {
		i := slices.IndexFunc(said, func(text string) bool { return words.SecretNotFound(text, f.Object.Name) })
		if f.Rule == finding.WebhookCert && i >= 0 {
			f.Severity = finding.Error
			return f.WithEvidence("the pod never starts: " + said[i]), true
		}
	}
	return finding.Finding{}, false
}

// leftConversions finds a CRD that still calls the operator's webhook once the operator has gone.
func leftConversions(in Input) (found []finding.Finding) {
	for _, c := range in.Window.Conversions {
		if in.Release.Chart != nil { // which keeps the CRD so that users' objects stay, and a reinstall serves them again
			f := finding.New(finding.Info, finding.Conversion, "after the uninstall, CRD %s stays, and its objects cannot be converted until the operator is back", c.CRD)
			found = append(found, f.At(in.Release.PositionOf(bundle.CRDKind, c.CRD)))
			continue
		}
		f := finding.New(finding.Error, finding.Conversion,
			"after the uninstall, CRD %s still has its objects converted by the operator, so they can be neither listed in every version nor deleted", c.CRD)
		found = append(found, f.About(finding.Object{Kind: bundle.CRDKind, Name: c.CRD}).At(in.Release.WebhooksAt).
			WithEvidence("spec.conversion names Service "+c.Service).
			WithFix("declare it in the ClusterServiceVersion, as a webhookdefinition of type ConversionWebhook, which OLM removes"))
	}
	return found
}
