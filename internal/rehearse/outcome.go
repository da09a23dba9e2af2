package rehearse

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

func (d *driver) recordRefusal(o manifest.Object, refusal error) {
	outcome, fix := report.Invalid, ""
	switch {
	case meta.IsNoMatchError(refusal):
		outcome, fix = report.Blocked, "list its CRD under prerequisites in slipway.yaml, or correct its apiVersion and kind"
		// The operator has not installed the CRD by itself either, so no user could create this.
		if f, own := unshippedCRD(d.step.release, check.API{GroupVersionKind: o.GroupVersionKind()}); own {
			f.Severity, fix = finding.Error, f.Fix
			d.charge(f.WithEvidence("sample " + o.String() + " cannot be created: " + refusal.Error()))
		}
	case deploy.IsWebhookFailure(refusal) || d.lacksDefaults():
		outcome, fix = report.Blocked, archiveFix
	}
	d.recordOutcome(o, outcome, refusal.Error(), fix)
}

// recordOutcome adds a sample's outcome to the report. fix is what would take a blocked one further.
func (d *driver) recordOutcome(o manifest.Object, outcome report.Outcome, detail, fix string) {
	d.report.Samples = append(d.report.Samples, report.Sample{
		APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: cmp.Or(o.GetName(), o.GetGenerateName()),
		Stage: d.step.name, Version: d.step.release.Version.String(), InstallMode: d.mode, Outcome: outcome, Detail: detail,
	})
	switch {
	case d.step.earlier, d.simulated && outcome == report.Blocked, d.step.name == stageInstallMode && (d.outOfScope || !d.worked[versionedID(o)]):
	case d.step.name == stageInstallMode && outcome != report.Reconciled:
		d.note(finding.New(finding.Warning, finding.Sample, "%s", d.step.qualify(fmt.Sprintf("sample %s is %s: %s", o, outcome, detail))).At(o.Source.At()).
			WithFix("it was reconciled in %s: if the mode is the cause, have the operator serve each namespace in the annotation olm.targetNamespaces, or stop declaring it", d.setup.modes[0]))
	case outcome == report.Invalid:
		d.noteInvalid(o, detail)
	case outcome == report.Blocked:
		d.noteSample(o, "blocked: "+detail, finding.New(finding.Warning, finding.Sample, "sample %s is blocked: %s", o, detail).At(o.Source.At()).WithFix("%s", fix))
	}
}

// boundPastFormat is in the API server's refusal of any value of a field whose bounds do not fit its format,
// such as an int32 with a maximum of 4294967295.
const boundPastFormat = "boundary value must be of type"

func (d *driver) noteInvalid(o manifest.Object, refusal string) {
	cause, fix := strings.ReplaceAll(refusal, strconv.Quote(o.GetName()), ""), "correct the sample, or give others under samples.files in slipway.yaml"
	if strings.Contains(refusal, boundPastFormat) {
		cause, fix = boundPastFormat, "correct the CRD, which refuses every value of that field: give it a format that holds its bounds, such as int64"
	}
	d.noteSample(o, "invalid: "+cause, finding.New(finding.Warning, finding.Sample, "sample %s is invalid, and was skipped: %s", o, refusal).At(o.Source.At("spec")).WithFix("%s", fix))
}

// heldUp is a sample, and the warning that it would get on its own.
type heldUp struct {
	sample  manifest.Object
	warning finding.Finding
}

// noteSample keeps one warning for each cause, however many samples and stages it holds up.
func (d *driver) noteSample(o manifest.Object, cause string, warning finding.Finding) {
	all := d.heldUp[cause]
	if len(all) > 0 {
		outdated := warningFor(all).Message
		d.report.Findings = slices.DeleteFunc(d.report.Findings, func(f finding.Finding) bool { return f.Severity == finding.Warning && f.Message == outdated })
	}
	if i := slices.IndexFunc(all, func(other heldUp) bool { return id(other.sample) == id(o) }); i >= 0 {
		all[i] = heldUp{o, warning} // the newer release's file is the one to change
	} else {
		all = append(all, heldUp{o, warning})
	}
	d.heldUp[cause] = all
	d.note(warningFor(all))
}

// warningFor returns the first sample's warning, with the names of the others.
func warningFor(all []heldUp) finding.Finding {
	names := make([]string, len(all))
	for i, h := range all {
		names[i] = h.sample.String()
	}
	return static.WithMore(all[0].warning, names)
}

// conclude records the outcomes. A stage in which no sample was reconciled has shown too little to pass.
func (d *driver) conclude(verdicts []verdict) error {
	op := d.subject(d.recorder.Snapshot())
	d.discountIdle(verdicts)
	reconciled := false
	for _, v := range verdicts {
		s := v.sample
		if v.fault != nil {
			return d.stalled(op, *v.fault)
		}
		s.worked, s.hung, s.blockedOn = v.outcome == report.Reconciled, v.hung, ""
		if v.outcome == report.Blocked {
			s.blockedOn = v.detail
			if v.deniable && len(check.SuspectDenials(op)) > 0 {
				return d.stalled(op, finding.New(finding.Error, finding.Sample, "sample %s is blocked: %s", s, v.detail))
			}
		}
		reconciled = reconciled || s.worked || v.partly
		d.recordOutcome(s.Object, v.outcome, v.detail, v.fix)
		if resource := d.keyOf(s).GroupResource; check.Watches(op.Operator, resource, "") {
			d.watched[resource] = true
		}
		switch {
		case s.worked && d.step.name == stageFreshInstall:
			d.worked[versionedID(s.Object)] = true
		case s.worked && d.step.name == stageSamples:
			d.proven[versionedID(s.Object)] = s.written
		}
		if v.acted {
			d.actedOn[id(s.Object)] = true
		}
	}
	if reconciled || len(d.setup.crds[d.step.release]) == 0 {
		return nil
	}
	return &hindrance{Finding: d.whyNoneReconciled(verdicts), passable: true}
}

// discountIdle takes back "reconciled" from samples for which the operator has done nothing of substance, if
// it has for none and one of another kind is blocked. Their reconcilers may have returned early to wait for that one.
func (d *driver) discountIdle(verdicts []verdict) {
	for _, v := range verdicts {
		if v.substantial {
			d.substantial[id(v.sample.Object)] = true
		}
	}
	if slices.ContainsFunc(verdicts, func(v verdict) bool { return v.outcome == report.Reconciled && d.substantial[id(v.sample.Object)] }) {
		return
	}
	blocked := slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return v.outcome != report.Blocked || v.unserved })
	for i, v := range verdicts {
		j := slices.IndexFunc(blocked, func(other verdict) bool { return other.sample.GetKind() != v.sample.GetKind() })
		if v.outcome == report.Reconciled && j >= 0 {
			cause := "its reconciler does nothing, and may be waiting for " + blocked[j].sample.String()
			verdicts[i] = v.sample.unserved(false, cause, "see to "+blocked[j].sample.String()+" first")
		}
	}
}

// whyNoneReconciled names the sample that says most: one that the operator should have reconciled, if there is any.
func (d *driver) whyNoneReconciled(blocked []verdict) finding.Finding {
	if len(blocked) > 0 {
		v := blocked[max(0, slices.IndexFunc(blocked, func(v verdict) bool { return !v.unserved }))]
		return finding.Finding{Message: fmt.Sprintf("no sample was reconciled: %s is blocked: %s", v.sample, v.detail), Fix: v.fix}
	}
	for _, s := range d.report.Samples {
		if s.Outcome != report.Reconciled {
			return finding.Finding{Message: fmt.Sprintf("no sample was reconciled: %s %s is %s", s.Kind, s.Name, s.Outcome), Fix: "correct the sample, or give others under samples.files in slipway.yaml"}
		}
	}
	return noSample
}

var noSample = finding.New(finding.Warning, finding.Sample, "there is no sample to try the operator on").
	WithFix("list one in config/samples/kustomization.yaml, or under samples.files in slipway.yaml")
