package check

import (
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/internal/bundle/static"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// operandPod is a pod that a sample of some kind owns.
type operandPod struct {
	record.Pod
	owner string
}

// freshOperands returns the pods that the samples own, if the new release made them. After an upgrade, they may be as the old one did.
func (in Input) freshOperands() (pods []operandPod) {
	if !in.is(report.StageFreshInstall) {
		return nil
	}
	for _, reading := range in.Window.Settling.Samples {
		for _, key := range in.All.Owned(reading.UID) {
			if pod, isPod := in.All.Pods[in.All.Objects[key].UID]; isPod {
				pods = append(pods, operandPod{pod, in.Written(reading.Sample).GetKind()})
			}
		}
	}
	return pods
}

func unrestrictedOperands(in Input) (found []finding.Finding) {
	for _, pod := range in.freshOperands() {
		if reasons := static.Unrestricted(&pod.ObjectMeta, &pod.Spec); len(reasons) > 0 {
			f := finding.New(finding.Warning, finding.PodSecurity, "a namespace that enforces the restricted level would refuse the pods of a %s", pod.owner)
			found = append(found, f.About(finding.Object{Kind: pod.owner}).At(in.Release.InSourceOf(pod.owner, "corev1.PodSpec{")).
				WithEvidence(reasons...).WithFix(static.SecurityFix))
		}
	}
	return found
}

// noteOperandImages keeps the images of the operands that nothing supplied.
func (j *judgement) noteOperandImages(in Input) {
	simulated := in.All.Simulated()
	for _, pod := range in.freshOperands() {
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if slices.Contains(simulated, c.Image) && !slices.Contains(j.OperandImages, c.Image) {
				j.OperandImages = append(j.OperandImages, c.Image)
			}
		}
	}
}

// retiredOperandImages needs no network, unlike the lookup that --online makes.
func retiredOperandImages(in Input) (found []finding.Finding) {
	named := static.Of(in.Release.Bundle, "").Images()
	for _, pod := range in.freshOperands() {
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if slices.ContainsFunc(named, func(i static.Image) bool { return i.Name == c.Image }) {
				continue // the files show that one
			}
			if f, isRetired := (static.Image{Name: c.Image, User: "an operand runs"}).Retired(); isRetired {
				repository, _, _ := strings.Cut(c.Image, ":")
				found = append(found, f.At(in.InSource(repository)))
			}
		}
	}
	return found
}

// strictBudgets reports a disruption budget of the operands that would stop every drain of their nodes.
func strictBudgets(in Input) []finding.Finding {
	var found alike
	state := in.Window.State
	for _, item := range state.Items {
		if !item.Is("poddisruptionbudgets.policy") || item.Origin != record.Operand || item.Content == nil {
			continue
		}
		budget := record.As[policyv1.PodDisruptionBudget](item)
		selector, _ := metav1.LabelSelectorAsSelector(budget.Spec.Selector) // the API server has validated it
		pods := 0
		for _, operand := range state.Pods {
			if pod := in.All.Pods[operand.UID]; pod.Namespace == budget.Namespace && selector.Matches(labels.Set(pod.Labels)) {
				pods++
			}
		}
		if f, isStrict := static.StrictBudget(budget, pods); isStrict {
			found.add("", item.String(), f.At(in.InSource("PodDisruptionBudget{")))
		}
	}
	return found.findings()
}
