package check

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-dev/slipway/internal/chart"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// This file is about the Jobs and Pods that Helm runs before and after it changes a release.

// hookPod returns the pod that a hook runs, or nil if it is of another kind.
func hookPod(hook manifest.Object) *corev1.PodSpec {
	var job batchv1.Job
	var pod corev1.Pod
	switch {
	case hook.GetKind() == "Job" && hook.Decode(&job) == nil:
		return &job.Spec.Template.Spec
	case hook.GetKind() == "Pod" && hook.Decode(&pod) == nil:
		return &pod.Spec
	}
	return nil
}

// requiredBy returns the objects without which a pod cannot start.
func requiredBy(pod *corev1.PodSpec) (needed []manifest.Object) {
	need := func(kind, name string, optional *bool) {
		if name != "" && !ptr.Deref(optional, false) {
			needed = append(needed, manifest.Named(kind, name))
		}
	}
	need("ServiceAccount", pod.ServiceAccountName, nil)
	for _, v := range pod.Volumes {
		if v.Secret != nil {
			need("Secret", v.Secret.SecretName, v.Secret.Optional)
		}
		if v.ConfigMap != nil {
			need("ConfigMap", v.ConfigMap.Name, v.ConfigMap.Optional)
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				need("Secret", from.SecretRef.Name, from.SecretRef.Optional)
			}
			if from.ConfigMapRef != nil {
				need("ConfigMap", from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
			}
		}
		for _, variable := range c.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			if from.SecretKeyRef != nil {
				need("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			}
			if from.ConfigMapKeyRef != nil {
				need("ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
			}
		}
	}
	return needed
}

// starvedHooks finds a hook of an event that needs an object which only the manifest makes. Helm applies that after the hook has ended.
// existing are the objects that are there already. A simulated pod would not show this, so the files have to.
func starvedHooks(r *plan.Release, event string, existing []manifest.Object) (found []finding.Finding) {
	rendering := r.Chart.Rendering
	if existing != nil {
		rendering = r.Chart.Upgraded
	}
	for _, hook := range rendering.Hooks {
		pod := hookPod(hook)
		if pod == nil || !slices.Contains(chart.HookEvents(hook), event) {
			continue
		}
		for _, needed := range requiredBy(pod) {
			isDefault := needed.String() == "ServiceAccount default"
			if !has(rendering.Manifest, needed) || has(rendering.Hooks, needed) || has(existing, needed) || isDefault {
				continue
			}
			f := finding.New(finding.Error, finding.Hook, "the %s hook %s never starts: it needs %s, which Helm creates only once the hook has ended", event, hook, needed)
			found = append(found, f.About(objectOf(hook)).At(hook.Source.At("spec")).WithFix("give the hook one of its own, as a %s hook with a lower helm.sh/hook-weight", event))
		}
	}
	return found
}

// podsOfHook returns the activity of a hook's pods since the stage's release was applied.
func (in Input) podsOfHook(name string) (op record.Operator) {
	for _, pod := range in.All.SortedPods() {
		if pod.Seen.Before(in.Stage.Began) || pod.Name != name && pod.Labels[batchv1.JobNameLabel] != name {
			continue
		}
		op.Pods = append(op.Pods, pod)
		for _, run := range in.All.Runs {
			if run.Pod == pod.UID {
				op.Runs = append(op.Runs, run)
			}
		}
	}
	return op
}

// HookCannotStart reports whether the files show that a hook waits for what will never come, and the cluster has not started it.
func (in Input) HookCannotStart(name string) bool {
	isStarved := func(f finding.Finding) bool { return f.Object.Name == name }
	starved := starvedHooks(in.Release, "pre-install", nil)
	if in.is(report.StageUpgrade) {
		starved = starvedHooks(in.Release, "pre-upgrade", in.previous().Objects)
	}
	hasStarted := slices.ContainsFunc(in.podsOfHook(name).Pods, func(pod record.Pod) bool { return pod.Status.Phase != corev1.PodPending })
	return in.Window.Waited > in.Settings.Grace && !hasStarted && slices.ContainsFunc(starved, isStarved)
}

// explainHook says whose fault it is that a hook has failed, or does not end.
func (in Input) explainHook(s record.Status) error {
	r := in.Release
	var starved []finding.Finding
	for _, f := range Foresee(in.Plan, r) {
		if f.Rule == finding.Hook && f.Object.Name == s.Hook {
			starved = append(starved, f)
		}
	}
	if len(starved) > 0 {
		return fault(starved...)
	}

	pods, cause := in.podsOfHook(s.Hook), ""
	for _, event := range in.All.Events {
		if event.Reason == "FailedCreate" && event.InvolvedObject.Name == s.Hook && len(pods.Pods) == 0 {
			cause = event.Message
		}
	}
	for _, pod := range pods.Pods {
		trouble := in.All.Trouble(pod)
		if trouble.Kind == podstate.Unschedulable {
			return Blocked(finding.New(finding.Warning, finding.Simulated, "the cluster has no node for hook %s: %s", s.Hook, trouble.Cause).WithFix("list a Node for it under prerequisites in slipway.yaml"))
		}
		cause = cmp.Or(trouble.Cause, cause)
	}
	log := operandLog(pods)
	f := finding.New(finding.Error, finding.Hook, "hook %s of %s fails, and Helm with it", s.Hook, r).At(cmp.Or(r.PositionOf("Job", s.Hook), r.PositionOf("Pod", s.Hook), r.At)).
		WithEvidence(cause, s.Said, log).Quoting(cause + "\n" + log).WithFix("correct the hook, or give it what it needs")
	if s.Cause == record.HookWaits {
		f.Message = fmt.Sprintf("hook %s of %s never ends, so Helm times out", s.Hook, r)
		if cause == "" && len(Exits(pods)) == 0 {
			return Blocked(finding.New(finding.Warning, finding.Hook, "hook %s of %s is still running %s", s.Hook, r, after(in.Window.Stop.Lasted)).
				At(f.Position).WithEvidence(log).Because(finding.Slow).WithFix(patienceFix))
		}
	}
	if ours, found := in.ourCause(f.Cause.Quote); found {
		return ours.instead(f)
	}
	return fault(f)
}

// simulatedHooks names those whose pods ended well with no process.
func simulatedHooks(in Input) (found []finding.Finding) {
	for _, hook := range in.Release.Chart.Hooks {
		pods := in.podsOfHook(hook.GetName()).Pods
		if pod := hookPod(hook); pod != nil && len(pods) > 0 && len(pods[0].Real()) < len(pod.Containers) && !in.IsEarlier() {
			f := finding.New(finding.Info, finding.Simulated, "hook %s was not run: its image %s is simulated", hook, pods[0].Spec.Containers[0].Image)
			if in.Release.Chart.HookAppliesCRDs() && len(in.Release.Chart.CRDs) > 0 {
				f = f.WithEvidence("a hook may apply the CRDs, so crds/ was applied before the upgrade")
			}
			found = append(found, f.At(hook.Source.At()).WithFix("hand in its image, with --image-archive or --pull-image"))
		}
	}
	return found
}
