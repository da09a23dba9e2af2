package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

// This file finds the ways in which Helm breaks a release that only a cluster shows.

// namedIn returns the object of the release that an error is about. Of several, the longest name is the likeliest.
func (in Input) namedIn(said string) (named manifest.Object, found bool) {
	for _, o := range in.Release.Objects {
		if words.Names(said, o.GetKind(), o.GetName()) && (!found || len(o.GetName()) > len(named.GetName())) {
			named, found = o, true
		}
	}
	return named, found
}

// helmRefusal returns the fault behind a failure that only Helm has, or nil.
func (in Input) helmRefusal(s record.Status) error {
	r := in.Release
	o, isNamed := in.namedIn(s.Said)
	at := r.At
	if isNamed {
		at = o.Source.At("metadata")
	}
	switch managers := words.ConflictingManagers(s.Said); {
	case words.NotHelms(s.Said) && isNamed:
		f := notOwned(r, o).WithEvidence("Helm: " + s.Said)
		if !in.is(report.StageUpgrade) {
			f.Message = fmt.Sprintf("Helm refuses %s: %s exists and cannot be imported into the current release", r, o)
		}
		if has(in.Settings.Prerequisites, o) {
			return Blocked(finding.New(finding.Warning, finding.Config, "%s is both a prerequisite and part of the chart", o).At(at).WithFix("take it out of prerequisites in slipway.yaml"))
		}
		return fault(f)
	case len(managers) > 0:
		f := finding.New(finding.Error, finding.FieldConflict, "%s fails, since the chart sets a field that %s has written since", in.upgrade(), strings.Join(managers, " and "))
		if isNamed {
			f = f.About(objectOf(o))
			at = o.Source.AtField(words.ConflictingField(s.Said))
		}
		return fault(f.At(at).WithEvidence("Helm: " + s.Said).WithFix("leave the field out of the template: a placeholder counts as Helm's own value"))
	case words.ReleaseTooLarge(s.Said):
		return fault(finding.New(finding.Error, finding.Size, "Helm cannot store %s, which is more than the 1 MiB that a Secret holds", r).At(r.At).WithEvidence("Helm: " + s.Said).WithFix(sizeFix))
	case words.WebhookUnreachable(s.Said) && (in.Stage.NoManager || len(in.All.Simulated()) > 0 && !in.callsManager(s.Said)):
		return Blocked(finding.New(finding.Warning, finding.Simulated, "Helm cannot install %s, since a webhook does not answer, which may be simulated", r).WithEvidence(s.Said).WithFix(archiveFix))
	case words.WebhookUnreachable(s.Said):
		f := finding.New(finding.Error, finding.Webhook, "Helm cannot install %s: one of the chart's objects has to pass the chart's own webhook, which does not answer yet", r)
		return fault(f.At(at).WithEvidence("Helm: " + s.Said).WithFix("create the object in a post-install hook, or have the webhook pass over it with an objectSelector"))
	}
	return nil
}

// callsManager reports whether a webhook that an error names is served by a Deployment with the manager's image.
func (in Input) callsManager(said string) bool {
	return slices.ContainsFunc(in.Release.Webhooks, func(w plan.Webhook) bool {
		return strings.Contains(said, strconv.Quote(w.Name)) && !IsSimulated(in.All, in.Release.Deployments(), w.Deployment)
	})
}

// missingChartCRD returns the fault behind one of the chart's own kinds that the cluster lacks after an upgrade.
func (in Input) missingChartCRD(api words.API, said string) (finding.Finding, bool) {
	r := in.Release
	if r.Chart == nil || !in.is(report.StageUpgrade) && !in.is(report.StageReuseValues) {
		return finding.Finding{}, false
	}
	added := additions(in.Plan, r)
	for _, crd := range r.CRDs {
		if crd.Spec.Group != api.Group || api.Kind != "" && api.Kind != crd.Spec.Names.Kind {
			continue
		}
		for _, f := range crdsLostOnUpgrade(in.previous(), r) {
			if f.Object.Name == crd.Name {
				return f.WithEvidence(f.Evidence, "as a result, the manager stops: "+said), true
			}
		}
		if len(added[crd.Name]) > 0 {
			f := finding.New(finding.Error, finding.ChartCRDs, "after %s the manager stops for want of %s, since `helm upgrade` leaves crds/ alone", in.upgrade(), api)
			return f.At(r.PositionOf(bundle.CRDKind, crd.Name)).WithEvidence(said).WithFix(crdsDirFix), true
		}
	}
	return finding.Finding{}, false
}

// prunedByOldCRD finds a field that the new manager writes, and that the API server drops because it still has the old CRD.
func prunedByOldCRD(in Input) (found []finding.Finding) {
	if !in.is(report.StageUpgrade) {
		return nil
	}
	added := additions(in.Plan, in.Release)
	for _, name := range slices.Sorted(maps.Keys(added)) {
		for _, run := range in.Runs {
			i := slices.IndexFunc(run.Log, func(line record.Line) bool { return slices.Contains(added[name], words.DroppedField(line.Text)) })
			if i < 0 {
				continue
			}
			f := finding.New(finding.Error, finding.ChartCRDs, "after %s the operator writes %s, and the cluster drops it, since `helm upgrade` leaves crds/ alone",
				in.upgrade(), words.DroppedField(run.Log[i].Text))
			found = append(found, f.At(in.Release.PositionOf(bundle.CRDKind, name)).WithEvidence(shorten(run.Log[i].Text)).WithFix(crdsDirFix))
			break
		}
	}
	return found
}

// NewCertificates returns the chart's own Secrets that have another certificate than before the window's step.
func (in Input) NewCertificates() (secrets []record.Item) {
	for _, c := range in.changes() {
		if c.Before == nil || c.After == nil || c.After.Origin != record.Shipped || !c.After.Is(record.Secrets) {
			continue
		}
		data, _ := c.Before.Content["data"].(map[string]any)
		for key := range data {
			if (strings.HasSuffix(key, ".crt") || strings.HasSuffix(key, ".pem")) && c.After.Digest(key) != c.Before.Digest(key) {
				secrets = append(secrets, *c.After)
				break
			}
		}
	}
	return secrets
}

func regeneratedCertificates(in Input) (found []finding.Finding) {
	if !in.is(report.StageSameChart) {
		return nil
	}
	for _, secret := range in.NewCertificates() {
		f := finding.New(finding.Warning, finding.WebhookCert, "each `helm upgrade` puts a new certificate into %s, so requests fail until the pods have read it", secret)
		if failure := in.Window.Unanswered; failure != "" {
			f = finding.New(finding.Error, finding.WebhookCert, "each `helm upgrade` puts a new certificate into %s, after which the webhook no longer answers", secret).WithEvidence(failure)
		}
		found = append(found, f.About(itemObject(secret)).At(in.Release.PositionOf("Secret", secret.Key.Name)).
			WithFix("read the existing Secret with `lookup`, and generate a certificate only if there is none"))
	}
	return found
}

// strandedFinalizers warns of a kind whose CRD an uninstall would delete while its objects still wait for the operator.
func strandedFinalizers(in Input) []finding.Finding {
	r := in.Release
	cleansUp := slices.ContainsFunc(r.Chart.Hooks, func(o manifest.Object) bool { return slices.Contains(chart.HookEvents(o), "pre-delete") })
	if cleansUp || !in.is(report.StageFreshInstall) {
		return nil
	}
	var found alike
	for _, item := range in.Window.State.Items {
		finalizers := item.Meta().GetFinalizers()
		for _, crd := range manifest.OfKind(r.Chart.Manifest, bundle.CRDKind) {
			if item.Origin == record.Written && len(finalizers) > 0 && crd.GetName() == item.Key.GroupResource.String() && !chart.IsKept(crd) {
				f := finding.New(finding.Warning, finding.Finalizer, "`helm uninstall` with a %s in the cluster leaves %s Terminating for good, and a reinstall then fails", item.Kind, crd)
				found.add("", crd.String(), f.At(crd.Source.At("metadata")).WithEvidence("the operator goes at the same time, and nothing removes finalizer "+finalizers[0]).
					WithFix("%s, or delete the objects in a pre-delete hook", keepFix))
			}
		}
	}
	return found.findings()
}

// strandedObjects finds one of the release's own objects that an uninstall has left waiting for the operator.
func strandedObjects(in Input) (found []finding.Finding) {
	for _, item := range in.Window.State.Items {
		_, isOwn := in.Release.CRDOf(schema.GroupKind{Group: item.Key.Group, Kind: item.Kind})
		if finalizers := item.Meta().GetFinalizers(); isOwn && item.Origin == record.Shipped && item.IsGoing() && len(finalizers) > 0 {
			f := finding.New(finding.Error, finding.Finalizer, "the uninstall leaves %s Terminating for good: the operator has gone before it could remove finalizer %s", item, finalizers[0])
			found = append(found, f.About(itemObject(item)).At(in.Release.PositionOf(item.Kind, item.Key.Name)).
				WithFix("delete the object before the operator, as in a pre-delete hook; or keep it out of the release"))
		}
	}
	return found
}

// A user need not upgrade with --reuse-values or roll back, so what only those break is a warning.

// adviceRule is the rule of all that a stage finds, if none of it can fail the release. It is empty for any other stage.
func (c Case) adviceRule() finding.Rule {
	switch c.Stage.Name {
	case report.StageReuseValues:
		return finding.ReuseValues
	case report.StageReinstall, report.StageRollback:
		return finding.Rollback
	}
	return ""
}

// IsAdvisory reports whether a stage can only warn.
func (c Case) IsAdvisory() bool { return c.adviceRule() != "" }

// advice returns a finding of such a stage as its warning.
func (c Case) advice(f finding.Finding) finding.Finding {
	when := "after `helm rollback`"
	if c.is(report.StageReuseValues) {
		when = "with `helm upgrade --reuse-values`"
	}
	f.Severity, f.Rule, f.Message = finding.Warning, c.adviceRule(), when+", "+f.Message
	if c.is(report.StageRollback) {
		f.Fix = "tell users that this release cannot be rolled back; or, " + cmp.Or(f.Fix, "correct it")
	}
	return f
}

// asAdvice returns how such a stage ends, in place of a fault or an obstacle.
func (c Case) asAdvice(err error) error {
	faults, obstacle := finding.From(err), ObstacleIn(err)
	switch {
	case faults != nil && !c.is(report.StageReinstall):
		return &Obstacle{Finding: c.advice(faults[0]), Passable: true}
	case faults != nil: // the first trial has said so
		return &Obstacle{Finding: finding.Finding{Message: faults[0].Message}, Passable: true}
	case obstacle != nil:
		return &Obstacle{Finding: finding.Finding{Message: obstacle.Message}, Passable: true}
	}
	return err
}
