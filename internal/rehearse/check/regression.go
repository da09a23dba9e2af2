package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file finds what was healthy under an earlier release, and is not under this one.

const regressionFix = "correct the operator, so that it serves what users have; if it only needs longer, raise timing.patience in slipway.yaml"

// Baseline is a state that another is held to, and the release that made it.
type Baseline struct {
	*record.State
	Release *plan.Release
}

// pair is one sample in a baseline, and in the window's state.
type pair struct {
	Input
	baseline      Baseline
	before, after record.Item
}

// pairs returns the samples that can be held to an earlier release: after an upgrade, each to itself,
// and after a fresh install to its equal under the oldest release.
func (in Input) pairs() []pair {
	switch {
	case in.Window.Before != nil:
		return in.pairsWith(Baseline{in.Window.Before, in.Plan.Before(in.Release)})
	case !in.is(report.StageFreshInstall) || in.Plan.SameSource || in.Past.Oldest.State == nil:
		return nil
	}
	// One sample may depend on another, so all of them have to be as they were.
	if pairs := in.pairsWith(in.Past.Oldest); len(pairs) == len(in.Past.Oldest.Samples) {
		return pairs
	}
	return nil
}

// pairsWith returns the samples that were written alike in both states.
func (in Input) pairsWith(baseline Baseline) (pairs []pair) {
	state := in.Window.State
	for _, x := range baseline.Samples {
		before := baseline.Sample(x.UID)
		if before == nil {
			continue
		}
		after := state.Find(before.Key)
		i := slices.IndexFunc(state.Samples, func(y record.Sample) bool { return after != nil && y.UID == after.UID })
		if i < 0 {
			continue
		}
		old, next := in.Written(x), in.Written(state.Samples[i])
		if old.GetAPIVersion() == next.GetAPIVersion() && reflect.DeepEqual(old.Object["spec"], next.Object["spec"]) {
			pairs = append(pairs, pair{in, baseline, *before, *after})
		}
	}
	return pairs
}

// symptom is one way in which a sample is worse off.
type symptom struct {
	// kind is the same for all samples that have it, and what ends the sentence "v2 …".
	kind, what string
	evidence   []string
	// said is what the operator or the operand says about it.
	said string
	// doubt is set if the sandbox may be the cause.
	doubt ourCause
	// isMild is set if users may not be hurt, and inStatus if a reconcile alone would cure it.
	isMild, inStatus bool
}

// symptoms returns the first that explains the others, or else all.
func (p pair) symptoms() []symptom {
	if p.isExplained() {
		return nil
	}
	for _, look := range []func() []symptom{p.unwatched, p.brokenPods, p.fewerReplicas} {
		if found := look(); len(found) > 0 && !found[0].isMild {
			return found
		}
	}
	return slices.Concat(p.fewerReplicas(), p.deadServices(), p.worseStatus())
}

// isExplained reports whether the sample's outcome is a fault of its own, of which any regression is a result.
func (p pair) isExplained() bool {
	return slices.ContainsFunc(p.Round, func(o Outcome) bool {
		isDenied := o.Is == report.Blocked && o.deniable && len(SuspectDenials(p.Subject)) > 0
		return o.reading.UID == p.after.UID && (o.fault != nil || isDenied)
	})
}

func (p pair) unwatched() []symptom {
	wasReconciled := p.Past.Last[p.after.UID].Reconciled || p.isAsBefore(p.writtenAfter())
	resource := p.after.Key.GroupResource
	if !wasReconciled || p.Past.Told.OutOfScope || !Watches(p.Operator, resource, "") || Watches(p.Operator, resource, p.after.Key.Namespace) {
		return nil
	}
	return []symptom{{kind: "unwatched", what: fmt.Sprintf("no longer watches namespace %s, where it has %s", p.after.Key.Namespace, p.after)}}
}

func (p pair) writtenAfter() manifest.Object {
	samples := p.Window.State.Samples
	return p.Written(samples[slices.IndexFunc(samples, func(x record.Sample) bool { return x.UID == p.after.UID })])
}

func podsOf(state *record.State, sample types.UID) []record.OperandPod {
	return slices.DeleteFunc(slices.Clone(state.Pods), func(pod record.OperandPod) bool { return pod.Sample != sample })
}

// brokenPods finds a pod that cannot run, of a sample whose pods were all Ready.
func (p pair) brokenPods() []symptom {
	before := podsOf(p.baseline.State, p.before.UID)
	if len(before) == 0 || slices.ContainsFunc(before, func(pod record.OperandPod) bool { return !pod.Ready }) {
		return nil
	}
	for _, operand := range podsOf(p.Window.State, p.after.UID) {
		pod := p.All.Pods[operand.UID]
		trouble, exits := p.All.Trouble(pod), Exits(activityOf(p.All, pod))
		// Between two exits, a container with no probe is Ready.
		if n := len(exits); n >= insistence && p.Window.At.Sub(exits[n-1].Ended) < p.Settings.Patience {
			trouble = podstate.Exiting(pod.Pod, exits[n-1].Container, exits[n-1].Exit)
		}
		if trouble.Cause == "" {
			continue
		}
		log := podLog(p.All, pod, trouble)
		s := symptom{
			kind: "pod", what: fmt.Sprintf("breaks the pods of %s, which were Ready under %s", p.after, p.baseline.Release),
			evidence: []string{"pod " + pod.Name + ": " + trouble.Cause, log}, said: trouble.Cause + "\n" + log,
		}
		hasRun := slices.ContainsFunc(before, func(old record.OperandPod) bool { return len(old.Ran) > 0 })
		switch {
		case trouble.Kind == podstate.Unschedulable:
			s.doubt = ourCause{"this cluster may only lack a node for it", "give the cluster a node that the pod fits; in a sandbox, list it under prerequisites in slipway.yaml"}
		case trouble.Kind == podstate.Pull:
			s.doubt = ourCause{"this cluster may only lack access to the image", "hand the image in with --image-archive or --pull-image"}
		case len(operand.Ran) > 0 && !hasRun:
			s.doubt = ourCause{"under the earlier release they were simulated", "hand in the earlier operand's image too, with --image-archive or --pull-image"}
		}
		return []symptom{s}
	}
	return nil
}

// activityOf is that of one pod.
func activityOf(all *record.Activity, pod record.Pod) record.Operator {
	runs := slices.DeleteFunc(slices.Clone(all.Runs), func(run record.Run) bool { return run.Pod != pod.UID })
	return record.Operator{Pods: []record.Pod{pod}, Runs: runs}
}

// podLog is the operandLog of a pod that has some trouble.
func podLog(all *record.Activity, pod record.Pod, trouble podstate.Trouble) string {
	op := activityOf(all, pod)
	if exits := Exits(op); trouble.Kind == podstate.Crash && len(exits) > 0 {
		op.Runs = exits
	}
	return operandLog(op)
}

// operandLog returns the lines that are likeliest to say why an operand fails: its first, which may be above a usage text, and its last.
func operandLog(op record.Operator) string {
	for _, run := range slices.Backward(op.Runs) {
		if len(run.Log) == 0 {
			continue
		}
		var lines []string
		for i, line := range run.Log {
			if i < 3 || i >= len(run.Log)-tailLines {
				lines = append(lines, "  "+shorten(line.Text))
			} else if i == 3 {
				lines = append(lines, "  …")
			}
		}
		return "log of container " + run.Container + ":\n" + strings.Join(lines, "\n")
	}
	return ""
}

// fewerReplicas finds a workload that had all its pods, and has fewer now, unless others of the sample have taken its place.
func (p pair) fewerReplicas() (found []symptom) {
	before, after := record.Workloads(p.baseline.Of(p.before.UID)), record.Workloads(p.Window.State.Of(p.after.UID))
	if len(before) > 0 && readyPods(before) > 0 && readyPods(after) == 0 {
		return []symptom{{
			kind: "replicas", what: fmt.Sprintf("leaves %s with no ready pod, where %s had %d", p.after, p.baseline.Release, readyPods(before)),
			evidence: []string{p.refusedCreation()}, said: p.refusedCreation(),
		}}
	}
	for _, old := range before {
		i := slices.IndexFunc(after, func(w record.Workload) bool { return w.Key == old.Key })
		if i < 0 || old.Ready < old.Wanted || after[i].Ready >= old.Ready || after[i].Ready == after[i].Wanted && readyPods(after) >= readyPods(before) {
			continue
		}
		found = append(found, symptom{
			kind:     "replicas",
			what:     fmt.Sprintf("leaves %s of %s with %d ready, where %s had %d", old.Item, p.after, after[i].Ready, p.baseline.Release, old.Ready),
			evidence: []string{fmt.Sprintf("replicas: %d", after[i].Wanted), p.refusedCreation()},
			// A lower default is the release's to choose, and a number in the sample is its user's.
			isMild: after[i].Ready == after[i].Wanted && !hasNumber(p.writtenAfter().Object["spec"], old.Wanted),
		})
	}
	return found
}

func readyPods(workloads []record.Workload) (n int32) {
	for _, w := range workloads {
		n += w.Ready
	}
	return n
}

// refusedCreation returns why a workload's controller last failed to create a pod in the sample's namespace, or "".
func (p pair) refusedCreation() string {
	for _, event := range slices.Backward(p.All.Events) {
		if event.Reason == "FailedCreate" && event.Namespace == p.after.Key.Namespace {
			return event.Message
		}
	}
	return ""
}

func hasNumber(value any, n int32) bool {
	switch v := value.(type) {
	case map[string]any:
		return hasNumber(slices.Collect(maps.Values(v)), n)
	case []any:
		return slices.ContainsFunc(v, func(element any) bool { return hasNumber(element, n) })
	}
	return fmt.Sprint(value) == fmt.Sprint(n)
}

// deadServices finds a Service that led to a pod, and leads to none now.
func (p pair) deadServices() (found []symptom) {
	for _, old := range p.baseline.Of(p.before.UID) {
		if !old.Is(record.Services) || endpointsOf(p.baseline.State, old) == 0 {
			continue
		}
		switch now := p.Window.State.Find(old.Key); {
		case now == nil && p.Window.Before != nil:
			found = append(found, symptom{kind: "no service", isMild: true, what: fmt.Sprintf("deletes %s of %s, which clients may still call", old, p.after)})
		case now != nil && now.Content != nil && endpointsOf(p.Window.State, *now) == 0:
			differences := slices.DeleteFunc(Differences("spec", old.Content["spec"], now.Content["spec"]), func(d record.Difference) bool { return isAssigned(d.Field) })
			found = append(found, symptom{
				kind: "endpoints", what: fmt.Sprintf("leaves %s of %s with no endpoint, where %s had some", old, p.after, p.baseline.Release),
				evidence: describeAll(differences),
			})
		}
	}
	return found
}

// endpointsOf counts a Service's ready endpoints. A pod that lacks the port which it names is none.
func endpointsOf(state *record.State, service record.Item) (n int) {
	hasPorts := len(record.As[corev1.Service](service).Spec.Ports) > 0
	for _, item := range state.Items {
		if !item.Is(record.EndpointSlices) || item.Key.Namespace != service.Key.Namespace || item.Meta().GetLabels()[discoveryv1.LabelServiceName] != service.Key.Name {
			continue
		}
		slice := record.As[discoveryv1.EndpointSlice](item)
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) && (len(slice.Ports) > 0 || !hasPorts) {
				n++
			}
		}
	}
	return n
}

// Kubernetes has no rule for whether True is good, so only the usual names are judged.
var (
	goodNews = regexp.MustCompile(`(?i)(ready|available|healthy|reconciled|succeeded|success(ful)?|synced|deployed|valid|established|installed|provisioned|applied)$`)
	negation = regexp.MustCompile(`Not[A-Z]|(^|[a-z])(Un|In)(ready|available|healthy|valid|installed|success|synced|deployed)|^No[A-Z]|(Upgrade|Update|Version)s?Available`)
	badNews  = regexp.MustCompile(`(?i)(degraded|failed|failure|error|stalled)$`)
)

func isGoodNews(name string) bool { return goodNews.MatchString(name) && !negation.MatchString(name) }

// healthPart is what operators commonly write of a resource's health.
type healthPart struct {
	Conditions []record.Condition `json:"conditions"`
	Phase      string             `json:"phase"`
	State      string             `json:"state"`
}

// Troubles returns the conditions, with their reasons, and the phase by which a status says that something is wrong.
func Troubles(status map[string]any) (all []string) {
	h := healthOf(record.Item{Content: map[string]any{"status": status}})
	for _, c := range h.Conditions {
		if isGoodNews(c.Type) && c.Status == "False" || badNews.MatchString(c.Type) && c.Status == "True" {
			all = append(all, c.Type+" "+c.Reason)
		}
	}
	if phase := cmp.Or(h.Phase, h.State); badNews.MatchString(phase) {
		all = append(all, phase)
	}
	return all
}

// SaysReady reports whether a status has a condition or a phase which says that all is well.
func SaysReady(status map[string]any) bool {
	h := healthOf(record.Item{Content: map[string]any{"status": status}})
	phase := cmp.Or(h.Phase, h.State)
	return isGoodNews(phase) || strings.EqualFold(phase, "Running") ||
		slices.ContainsFunc(h.Conditions, func(c record.Condition) bool { return isGoodNews(c.Type) && c.Status == "True" })
}

func healthOf(item record.Item) healthPart {
	var h healthPart
	status, _ := json.Marshal(item.Content["status"]) // it was read from JSON
	_ = json.Unmarshal(status, &h)                    // a field of another shape stays empty
	return h
}

func (h healthPart) condition(name string) record.Condition {
	if i := slices.IndexFunc(h.Conditions, func(c record.Condition) bool { return c.Type == name }); i >= 0 {
		return h.Conditions[i]
	}
	return record.Condition{}
}

// worseStatus finds a sample whose own status has turned bad, or has gone.
func (p pair) worseStatus() []symptom {
	earlier := p.baseline.Release
	status := func(what string, args ...any) []symptom {
		return []symptom{{kind: "status", inStatus: true, what: fmt.Sprintf(what, args...)}}
	}
	was, _ := p.before.Content["status"].(map[string]any)
	if is, _ := p.after.Content["status"].(map[string]any); len(was) > 0 && len(is) == 0 {
		found := status("leaves %s with no status, which %s wrote", p.after, earlier)
		found[0].evidence = []string{"a status is stored only through the status subresource, as by Status().Update"}
		return found
	}

	old, now := healthOf(p.before), healthOf(p.after)
	named := cmp.Or(p.Settings.Ready[p.after.Kind+"/"+p.after.Key.Name], p.Settings.Ready[p.after.Kind])
	for _, c := range slices.Concat(old.Conditions, now.Conditions) {
		before, after := old.condition(c.Type), now.condition(c.Type)
		isGood := c.Type == named || isGoodNews(c.Type)
		var found []symptom
		switch {
		case isGood && before.Status == "True" && after.Type == "" && slices.Contains([]string{named, "Ready", "Available"}, c.Type):
			found = status("leaves %s without condition %s, which was True under %s", p.after, c.Type, earlier)
		case isGood && before.Status == "True" && after.Type != "" && after.Status != "True",
			badNews.MatchString(c.Type) && !negation.MatchString(c.Type) && before.Status == "False" && after.Status == "True":
			found = status("leaves condition %s of %s %s, which was %s under %s", c.Type, p.after, after.Status, before.Status, earlier)
			found[0].said = cmp.Or(after.Message, after.Reason)
			found[0].evidence = []string{strings.Trim(after.Reason+": "+shorten(after.Message), ": ")}
		default:
			continue
		}
		return found
	}
	isWell := func(phase string) bool {
		return strings.EqualFold(phase, "running") || isGoodNews(phase)
	}
	if before, after := cmp.Or(old.Phase, old.State), cmp.Or(now.Phase, now.State); isWell(before) && badNews.MatchString(after) {
		return status("leaves %s %s, which was %s under %s", p.after, after, before, earlier)
	}
	return nil
}

// regressions reports each symptom once, for all samples that have it.
func regressions(in Input) []finding.Finding {
	var found alike
	for _, p := range in.pairs() {
		for _, s := range p.symptoms() {
			f := finding.New(finding.Error, finding.Regression, "%s %s", in.Release, s.what).About(itemObject(p.after)).
				WithEvidence(s.evidence...).Quoting(s.said).WithFix(regressionFix)
			if doubt, isDoubtful := p.doubtOf(s); s.isMild {
				f.Severity = finding.Warning
				f = f.WithFix("keep it as it was; if the change is meant, tell users, and accept this finding")
			} else if isDoubtful {
				f.Severity = finding.Warning
				f.Message += "; " + doubt.cause
				f = f.Because(finding.Doubtful).WithFix("%s", doubt.fix)
			}
			found.add(p.after.Kind+s.kind+string(f.Severity), p.after.String(), f)
		}
	}
	return found.findings()
}

// doubtOf says how the rehearsal itself may have caused a symptom.
func (p pair) doubtOf(s symptom) (ourCause, bool) {
	switch {
	case s.doubt != (ourCause{}):
		return s.doubt, true
	case p.Window.Progressing:
		return ourCause{"its operands were still rolling out", patienceFix}, true
	case s.kind == "pod" && !callsWhatIsNotHere(s.said):
		return ourCause{}, false
	case s.inStatus && callsWhatIsNotHere(Tail(p.Operator)):
		return p.ourCause(Tail(p.Operator))
	}
	return p.ourCause(s.said)
}

// Regression says what a window with a State would be reported for, as something to wait out, or returns "".
func (in Input) Regression() string {
	for _, p := range in.pairs() {
		if slices.ContainsFunc(p.symptoms(), func(s symptom) bool { return !s.isMild }) {
			return p.after.String() + " to be as healthy as under " + p.baseline.Release.String()
		}
	}
	return ""
}

// MayAwaitReconcile reports whether there is a regression that one more reconcile might cure.
func (in Input) MayAwaitReconcile() bool {
	return slices.ContainsFunc(in.pairs(), func(p pair) bool {
		return slices.ContainsFunc(p.symptoms(), func(s symptom) bool { return !s.isMild && s.kind != "pod" })
	})
}

// IsRollingOut reports whether an operand's pod is starting or stopping, with nothing wrong.
func (in Input) IsRollingOut() bool {
	for _, pod := range in.All.Pods {
		isStarting := !pod.Ready() && pod.Status.Phase != corev1.PodFailed && in.All.Trouble(pod).Cause == "" && !hasRestarted(pod)
		isNew := in.Window.At.Sub(pod.Seen) < SteadyAfter
		if pod.Operator == "" && !pod.Gone && (isStarting || isNew || !pod.Ending.IsZero()) {
			return true
		}
	}
	return slices.ContainsFunc(record.Workloads(in.Window.State.Items), func(w record.Workload) bool { return w.Available < w.Ready })
}

func hasRestarted(pod record.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 })
}

// noteRegressed keeps the samples that a finding of rule regression is about, so that they get no warning beside it.
func (j *judgement) noteRegressed(in Input) {
	j.Regressed = nil
	for _, p := range in.pairs() {
		if slices.ContainsFunc(p.symptoms(), func(s symptom) bool { return !s.isMild }) {
			j.Regressed = append(j.Regressed, p.after.UID)
		}
	}
}
