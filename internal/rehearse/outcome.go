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
	"github.com/slipway-dev/slipway/internal/report"
)

func (d *driver) recordRefusal(o manifest.Object, refusal error) {
	outcome := report.Invalid
	if meta.IsNoMatchError(refusal) || deploy.IsWebhookFailure(refusal) || d.lacksDefaults() {
		outcome = report.Blocked
	}
	d.recordOutcome(o, outcome, refusal.Error())
}

func (d *driver) recordOutcome(o manifest.Object, outcome report.Outcome, detail string) {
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
		d.noteSample(o, "blocked: "+detail, finding.New(finding.Warning, finding.Sample, "sample %s is blocked: %s", o, detail).At(o.Source.At()).
			WithFix("list what it needs under prerequisites in slipway.yaml, or exclude it under samples.exclude"))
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
	reconciled := false
	for _, v := range verdicts {
		if v.fault != nil {
			return d.stalled(op, *v.fault)
		}
		if v.sample.blockedOn = ""; v.outcome == report.Blocked {
			v.sample.blockedOn = v.detail
			if v.deniable && len(check.SuspectDenials(op)) > 0 {
				return d.stalled(op, finding.New(finding.Error, finding.Sample, "sample %s is blocked: %s", v.sample, v.detail))
			}
		}
		v.sample.worked = v.outcome == report.Reconciled
		reconciled = reconciled || v.sample.worked
		d.recordOutcome(v.sample.Object, v.outcome, v.detail)
		if resource := d.keyOf(v.sample).GroupResource; check.Watches(op.Operator, resource, "") {
			d.watched[resource] = true
		}
		if v.sample.worked && d.step.name == stageFreshInstall {
			d.worked[versionedID(v.sample.Object)] = true
		}
		if v.acted {
			d.actedOn[id(v.sample.Object)] = true
		}
	}
	if reconciled || len(d.setup.crds[d.step.release]) == 0 {
		return nil
	}
	return &hindrance{Finding: d.whyNoneReconciled(verdicts), passable: true}
}

// whyNoneReconciled names the sample that says most: one that the operator should have reconciled, if there is any.
func (d *driver) whyNoneReconciled(blocked []verdict) finding.Finding {
	if len(blocked) > 0 {
		v := blocked[max(0, slices.IndexFunc(blocked, func(v verdict) bool { return !v.unserved }))]
		return finding.Finding{Message: fmt.Sprintf("no sample was reconciled: %s is blocked: %s", v.sample, v.detail)}
	}
	for _, s := range d.report.Samples {
		if s.Outcome != report.Reconciled {
			return finding.Finding{Message: fmt.Sprintf("no sample was reconciled: %s %s is %s", s.Kind, s.Name, s.Outcome)}
		}
	}
	return finding.New(finding.Warning, finding.Sample, "there is no sample to try the operator on").
		WithFix("list one in config/samples/kustomization.yaml, or under samples.files in slipway.yaml")
}
