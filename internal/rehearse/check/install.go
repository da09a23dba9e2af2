package check

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/olm/extension"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
)

const (
	patienceFix = "if it only needs longer, raise timing.patience in slipway.yaml"
	// SupplyFix is the way past a dependency that nothing meets.
	SupplyFix = "pass a bundle or a catalog that supplies it to --dependency, or list its CRDs under prerequisites in slipway.yaml"
)

// InstallerName is who installs a release, as the subject of a sentence.
func InstallerName(via plan.Via) string {
	if via == plan.Manifests {
		return "the cluster"
	}
	return via.Title()
}

// notInstalled explains an installer that has got no further.
func (in Input) notInstalled(s record.Status) error {
	r, installer := in.Release, InstallerName(in.Plan.Via)
	if s.Hook != "" {
		return in.explainHook(s)
	}
	switch s.Phase {
	case record.Pending, record.Unresolved:
		// The rehearsal made the catalog, so this is rarely the release's fault.
		if s.Cause == record.UnmetDependency {
			return Blocked(finding.New(finding.Warning, finding.OptionalAPI, "OLM cannot meet a dependency of the bundle").WithEvidence(s.Text).WithFix(SupplyFix))
		}
		return Blocked(finding.New(finding.Warning, finding.Cluster, "%s has not begun to install %s: %s", installer, r, s.Text).
			Because(finding.Slow).WithFix("rehearse with --keep, and ask `slipway olm why`; " + patienceFix))
	case record.Working:
		return Blocked(finding.New(finding.Warning, finding.Cluster, "%s has got no further with %s %s: %s", installer, r, after(in.Window.Stop.Lasted), s.Text).
			Because(finding.Slow).WithFix(patienceFix))
	case record.Starting:
		return in.notReady(s)
	}
	return in.refused(s)
}

// refused explains why the installer will not install the release.
func (in Input) refused(s record.Status) error {
	r, installer := in.Release, InstallerName(in.Plan.Via)
	switch {
	case s.Cause == record.BrokenDependency:
		return Blocked(finding.New(finding.Warning, finding.Install, "OLM cannot install %s, which %s depends on: %s", s.Dependency, r, s.Text).
			WithFix("pass another release of it to --dependency"))
	case in.Stage.NoManager && words.AboutConversion(s.Said):
		return Blocked(finding.New(finding.Warning, finding.Simulated, "%s cannot check the stored objects, since their conversion webhook is simulated", installer).
			WithEvidence(s.Text).WithFix(archiveFix))
	case s.Cause == record.OldKubernetes:
		return Blocked(finding.New(finding.Warning, finding.Install, "%s", s.Said).At(r.Bundle.Position("spec", "minKubeVersion")).
			WithFix("rehearse on a version of Kubernetes that the bundle allows, with --kubernetes"))
	}
	if r.Chart != nil {
		if err := in.helmRefusal(s); err != nil {
			return err
		}
	}
	if faults := in.explainRefusal(s); faults != nil {
		return fault(faults...)
	}
	if s.Cause == record.NoSuchAPI {
		return in.missingAPI(words.API{GroupVersionKind: s.API}, s.Text)
	}
	fix := map[plan.Via]string{
		plan.OLM:       "change the bundle; upstream OLM refuses it for the same reason",
		plan.OLMv1:     "change the bundle; upstream's OLM v1 refuses it for the same reason",
		plan.Helm:      "correct the chart; the helm command fails for the same reason",
		plan.Manifests: "correct the manifests; `kubectl apply` fails for the same reason",
	}[in.Plan.Via]
	at := r.At
	if o, isNamed := in.namedIn(s.Said); isNamed && r.Chart != nil {
		at = o.Source.At()
	}
	return fault(finding.New(finding.Error, finding.Install, "%s cannot install %s: %s", installer, r, s.Text).At(at).WithFix("%s", fix))
}

// explainRefusal returns the faults behind a refusal, or nil if that is of no known kind. The files often show them too, and say where.
func (in Input) explainRefusal(s record.Status) (faults []finding.Finding) {
	rule := words.RuleOfRefusal(s.Said)
	if s.Cause == record.UnsupportedMode {
		rule = finding.InstallMode
	}
	if in.Plan.Via == plan.OLMv1 && extension.TroubleOf(s.Said).IsRefusal() {
		rule = finding.OLMv1
	}
	if rule == "" {
		return nil
	}
	r, installer := in.Release, InstallerName(in.Plan.Via)
	evidence := installer + ": " + cmp.Or(s.Said, s.Text)
	if rule == finding.Selector { // the server's words hold the whole selector, as Go prints it
		evidence = installer + ": spec.selector: field is immutable"
	}
	refusal := finding.New(finding.Error, rule, "%s cannot install %s: %s", installer, r, s.Text).At(r.At).WithFix("`slipway explain %s` has the cure", rule)
	for _, f := range Foresee(in.Plan, r) {
		switch {
		case f.Rule != rule:
		case f.Severity == finding.Error:
			faults = append(faults, f.WithEvidence(f.Evidence, evidence))
		case f.Object.Name != "" && strings.Contains(s.Said, f.Object.Name):
			refusal = refusal.About(f.Object).At(f.Position).WithEvidence(f.Message).WithFix("%s", f.Fix)
		}
	}
	// Selectors are compared only between two releases, and a chart's may differ by its version alone.
	if faults == nil && rule == finding.Selector && r.Chart != nil && in.is(report.StageUpgrade) {
		if _, isImmutable := words.ImmutableField(s.Said); isImmutable {
			f := finding.New(finding.Error, rule, "the selector of a Deployment changes with the chart's version, so no upgrade completes")
			return []finding.Finding{f.At(r.DeploymentPosition("", "spec", "selector")).WithEvidence(evidence).WithFix("select by labels that hold no version")}
		}
	}
	// These two are also the words for an API that is merely absent, and for a selector that was never valid.
	if faults == nil && rule != finding.RemovedAPI && rule != finding.Selector {
		faults = append(faults, refusal)
	}
	return faults
}

// notReady explains an install whose pods do not become ready.
func (in Input) notReady(s record.Status) error {
	r := in.Release
	trouble := in.podTrouble()
	cause := cmp.Or(trouble.Cause, s.Text)
	hasFailedToMount := slices.ContainsFunc(in.All.Events, func(e corev1.Event) bool { return e.Reason == "FailedMount" })
	switch {
	case in.LockOut() != "":
		return fault(in.lockedOut(in.LockOut()))
	case trouble.Kind == podstate.Unschedulable && in.Cluster.Sandbox:
		return Blocked(finding.New(finding.Warning, finding.Simulated, "the sandbox has no node for it: %s", cause).
			WithFix("list a Node with the labels that it asks for, and the label slipway.dev/simulated=true, under prerequisites in slipway.yaml"))
	case trouble.Kind == podstate.Unschedulable:
		return Blocked(finding.New(finding.Warning, finding.Cluster, "%s", cause).WithFix("give the cluster a node that the pod fits"))
	case in.Stage.NoManager: // the operator itself might have supplied what is missing
		return Blocked(finding.New(finding.Warning, finding.Simulated, "%s does not become ready with its manager simulated: %s", r, cause).
			Quoting(trouble.Cause).WithFix(archiveFix))
	case !in.Cluster.Sandbox && trouble.Cause == "" && len(in.Runs) == 0 && !hasFailedToMount:
		return Blocked(finding.New(finding.Warning, finding.Cluster, "the cluster has not started %s, and gives no cause: %s", r, cause).
			Because(finding.Slow).WithFix(patienceFix))
	}

	at := r.DeploymentPosition("", "spec", "template")
	if deadlock, found := Leader(in.All, in.Subject); found {
		return in.stalled(deadlock.At(cmp.Or(deadlock.Position, at)))
	}
	f := finding.New(finding.Error, finding.NotReady, "%s does not become ready: %s", r, cause).At(at).Because(finding.Slow).
		WithFix(patienceFix + "; if it needs an object, list that under prerequisites")
	if words.PodSecurity(cause) {
		f.Rule = finding.PodSecurity
		f = f.Because("").WithFix(podSecurityFix)
	} else if unmounted, found := in.unmountedCertificate(cause); found {
		f = unmounted
	}
	f.Cause.Quote = trouble.Cause
	return in.stalled(f)
}

// podTrouble says what keeps the operator's pods from being Ready, or from being created.
func (in Input) podTrouble() (trouble podstate.Trouble) {
	for _, event := range in.All.Events {
		// An event's time is in whole seconds.
		if event.Reason == "FailedCreate" && event.LastTimestamp.After(in.Window.Since.Add(-time.Second)) && len(in.Pods) == 0 {
			trouble.Cause = event.Message
		}
	}
	for _, pod := range in.Pods {
		if t := in.All.Trouble(pod); t.Cause != "" && trouble.Kind != podstate.Unschedulable {
			trouble = t
			trouble.Cause = "pod " + pod.Name + ": " + t.Cause
		}
	}
	return trouble
}
