package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

const invalidFix = "correct the sample, or give others under samples.files in slipway.yaml"

// NoSample is the warning for an operator that has kinds, and no sample of any.
var NoSample = finding.New(finding.Warning, finding.Sample, "there is no sample to try the operator on").
	WithFix("list one in config/samples/kustomization.yaml, or under samples.files in slipway.yaml")

// HeldUp is a sample that is blocked or invalid, and the warning that it would get on its own.
type HeldUp struct {
	// Cause is the same for all samples that one thing holds up.
	Cause   string
	Sample  manifest.Object
	Warning finding.Finding
}

// noteRefusals records the samples that could not be created.
func (j *judgement) noteRefusals(in Input) {
	for _, refusal := range in.Window.Refusals {
		o := Outcome{Sample: in.Written(refusal.Sample), Is: report.Blocked, Detail: refusal.Text}.quoting(refusal.Text)
		switch {
		case refusal.Why == record.NoConversion:
			o.Detail, o.fix = conversionSimulated, archiveFix
		case refusal.Why == record.NoSuchKind:
			o.fix = "list its CRD under prerequisites in slipway.yaml, or correct its apiVersion and kind"
			// The operator has not installed the CRD by itself either, so no user could create this.
			if f, own := UnshippedCRD(in.Release, words.API{GroupVersionKind: o.Sample.GroupVersionKind()}); own {
				f.Severity = finding.Error
				o.fix = f.Fix
				j.note(in, []finding.Finding{f.WithEvidence("sample " + o.Sample.String() + " cannot be created: " + refusal.Text)})
			}
		case refusal.Why == record.NoWebhook || in.LacksDefaults():
			o.fix = archiveFix
		default:
			o.Is = report.Invalid
		}
		j.noteOutcome(in, o)
	}
}

// conclude ends a round of samples. If none was reconciled, the stage has shown too little to pass.
func (j *judgement) conclude(in Input) {
	var tooLittle error
	if in.Stage.NoManager {
		tooLittle = j.passOver(in)
	} else if err := j.noteOutcomes(in); err != nil {
		j.stop(err)
		return
	} else if !j.showsWork(in) {
		tooLittle = &Obstacle{Finding: j.whyNoneReconciled(), Passable: true}
	}
	// A later round can make up for the first, and cannot spoil it.
	if j.rounds == 0 || tooLittle == nil {
		j.Err = tooLittle
	}
	j.rounds++
	j.Round = nil
}

// passOver records samples that nothing reconciles. They are still there for OLM to check a new CRD against.
func (j *judgement) passOver(in Input) error {
	for _, reading := range in.Window.Settling.Samples {
		j.noteOutcome(in, Outcome{Sample: in.Written(reading.Sample), Is: report.Blocked, Detail: managerSimulated, fix: archiveFix})
	}
	if in.is(report.StageSamples) {
		return &Obstacle{Finding: finding.Finding{Message: managerSimulated}, Passable: true}
	}
	return nil
}

// noteOutcomes records the round's outcomes, in the report and in the history, up to the first that is a fault.
func (j *judgement) noteOutcomes(in Input) error {
	j.discountIdle()
	for _, o := range j.Round {
		if o.fault != nil {
			return in.stalled(*o.fault)
		}
		if o.Is == report.Blocked && o.deniable && len(SuspectDenials(in.Subject)) > 0 {
			return in.stalled(finding.New(finding.Error, finding.Sample, "sample %s is blocked: %s", o.Sample, o.Detail))
		}
		j.noteOutcome(in, o)
		j.remember(in, o)
	}
	return nil
}

// remember adds an outcome to the history.
func (j *judgement) remember(in Input, o Outcome) {
	h := j.History
	last := LastOutcome{Reconciled: o.Is == report.Reconciled, Hung: o.Hung}
	if o.Is == report.Blocked {
		last.BlockedOn = o.Detail
	}
	h.Last[o.reading.UID] = last
	if crd, _ := in.Release.CRDOf(o.Sample.GroupVersionKind().GroupKind()); Watches(in.Operator, crd.Resource(), "") {
		h.Watched[crd.Resource()] = true
	}
	if o.acted {
		h.ActedOn[plan.SampleID(o.Sample)] = true
	}
	switch {
	case last.Reconciled && in.is(report.StageFreshInstall):
		h.Fresh[plan.VersionedID(o.Sample)] = true
	case last.Reconciled && in.is(report.StageSamples):
		h.Proven[plan.VersionedID(o.Sample)] = o.Sample.Object["spec"]
	}
}

// discountIdle takes back "reconciled" from samples for which the operator has done nothing of substance, if
// it has for none and one of another kind is blocked. Their reconcilers may have returned early to wait for that one.
func (j *judgement) discountIdle() {
	hasWorked := false
	for _, o := range j.Round {
		id := plan.SampleID(o.Sample)
		j.History.Substantial[id] = j.History.Substantial[id] || o.substantial
		hasWorked = hasWorked || o.Is == report.Reconciled && j.History.Substantial[id]
	}
	if hasWorked {
		return
	}
	blocked := slices.DeleteFunc(slices.Clone(j.Round), func(o Outcome) bool { return o.Is != report.Blocked || o.unserved })
	for i, o := range j.Round {
		k := slices.IndexFunc(blocked, func(other Outcome) bool { return other.Sample.GetKind() != o.Sample.GetKind() })
		if o.Is != report.Reconciled || k < 0 {
			continue
		}
		awaited := blocked[k].Sample.String()
		j.Round[i] = Outcome{
			Sample: o.Sample, reading: o.reading, Is: report.Blocked, unserved: true,
			Detail: "its reconciler does nothing, and may be waiting for " + awaited, fix: "see to " + awaited + " first",
		}
	}
}

// showsWork reports whether the round has shown the operator at work, or could not have.
func (j *judgement) showsWork(in Input) bool {
	return len(in.Release.CRDs) == 0 || slices.ContainsFunc(j.Round, func(o Outcome) bool { return o.Is == report.Reconciled || o.mayBeAnothers })
}

// whyNoneReconciled names the sample that says most: one that the operator should have reconciled, if there is any.
func (j *judgement) whyNoneReconciled() finding.Finding {
	if len(j.Regressed) > 0 {
		return finding.Finding{Message: "no sample is as healthy as under the earlier release", Fix: regressionFix}
	}
	if len(j.Round) > 0 {
		o := j.Round[max(0, slices.IndexFunc(j.Round, func(o Outcome) bool { return !o.unserved }))]
		return finding.Finding{Message: fmt.Sprintf("no sample was reconciled: %s is blocked: %s", o.Sample, o.Detail), Fix: o.fix}
	}
	if s := j.History.FirstUnreconciled; s != nil {
		return finding.Finding{Message: fmt.Sprintf("no sample was reconciled: %s %s is %s", s.Kind, s.Name, s.Outcome), Fix: invalidFix}
	}
	return NoSample
}

// noteOutcome adds a sample's outcome to the report, with a warning if it deserves one.
func (j *judgement) noteOutcome(in Input, o Outcome) {
	object := o.Sample
	entry := report.Sample{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(),
		Namespace: object.GetNamespace(), Name: cmp.Or(object.GetName(), object.GetGenerateName()),
		Stage: in.Stage.Name, Version: in.Stage.Version, InstallMode: in.Stage.Mode,
		Outcome: o.Is, Detail: o.Detail, Cause: o.cause,
	}
	j.Samples = append(j.Samples, entry)
	if o.Is == report.Reconciled {
		return
	}
	j.History.FirstUnreconciled = cmp.Or(j.History.FirstUnreconciled, &entry)

	if in.IsEarlier() {
		return // only the new release gets warnings
	}
	if in.Stage.NoManager && o.Is == report.Blocked {
		return // no manager runs, which is reported already
	}
	if slices.Contains(j.Regressed, o.reading.UID) {
		return // that has a finding of its own, and must not be put down to the sample
	}
	warning := finding.New(finding.Warning, finding.Sample, "sample %s is %s: %s", object, o.Is, o.Detail).About(objectOf(object)).At(object.Source.At())
	warning.Cause = o.cause
	switch {
	case in.is(report.StageInstallMode):
		if j.History.Told.OutOfScope || !in.Past.Fresh[plan.VersionedID(object)] {
			return // its cause is reported already
		}
		warning.Message = InMode(in.Stage.StageID, warning.Message)
		j.Findings = append(j.Findings, warning.WithFix("it was reconciled in %s: if the mode is the cause, "+
			"have the operator serve each namespace in the annotation olm.targetNamespaces, or stop declaring it", in.Settings.Modes[0]))
	case o.Is == report.Invalid:
		j.HeldUp = append(j.HeldUp, Invalid(object, o.Detail))
	default:
		j.HeldUp = append(j.HeldUp, HeldUp{Cause: "blocked: " + o.Detail, Sample: object, Warning: warning.WithEvidence(o.log).WithFix("%s", o.fix)})
	}
}

// Invalid describes a sample that the API server or a webhook has refused.
func Invalid(o manifest.Object, refusal string) HeldUp {
	cause, fix := strings.ReplaceAll(refusal, strconv.Quote(o.GetName()), ""), invalidFix
	if words.BoundPastFormat(refusal) {
		cause = "a bound past its format"
		fix = "correct the CRD, which refuses every value of that field: give it a format that holds its bounds, such as int64"
	}
	warning := finding.New(finding.Warning, finding.Sample, "sample %s is invalid, and was skipped: %s", o, refusal).
		About(objectOf(o)).At(o.Source.At("spec")).Quoting(refusal).WithFix("%s", fix)
	return HeldUp{Cause: "invalid: " + cause, Sample: o, Warning: warning}
}
