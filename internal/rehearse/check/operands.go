package check

import (
	"slices"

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
