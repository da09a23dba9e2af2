package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// This file names what a sandbox only pretends, so that no pass rests on it unsaid.

const (
	archiveFix          = "hand in the image that serves it, with --image-archive or --pull-image"
	managerSimulated    = "the manager is simulated"
	conversionSimulated = "its conversion webhook is simulated"
)

// noteNoManager says that only the installer's side of the release is tried. The verdict can no longer be a pass.
func (j *judgement) noteNoManager(in Input) {
	r := in.Release
	f := finding.New(finding.Warning, finding.Simulated, "there is no image to run for the manager, %s", r.ManagerName()).
		WithEvidence(in.Stage.NoImage).WithFix("hand it in with --image-archive FILE.tar, or pass --online to pull it")
	if len(r.Containers()) == 0 {
		f = finding.New(finding.Warning, finding.Simulated, "the bundle has no Deployment, so there is no manager to run").
			WithFix("list the manager's Deployment under spec.install of the ClusterServiceVersion")
	}
	j.Findings = append(j.Findings, f.At(r.DeploymentPosition("")))
	j.Skipped = append(j.Skipped, report.Check{Check: report.OperatorCheck, Reason: "no manager ran, so its permissions, webhooks, reconciles and finalizers were not tried"})
	j.Unproven = &finding.Finding{Message: fmt.Sprintf("only %s's side of %s was rehearsed, since its manager did not run", InstallerName(in.Plan.Via), r), Fix: f.Fix}
}

// noteUnanswered says that a reconciler got no further than a simulated operand. No sample need be blocked by that.
func (j *judgement) noteUnanswered(in Input) {
	if !in.Cluster.Sandbox || in.IsEarlier() {
		return
	}
	addresses := network.Loopback
	if in.Cluster.Isolated {
		addresses = network.Private
	}
	// A Service may also refuse because a real operand has not started yet.
	allSimulated := !in.Stage.RealOperands && slices.ContainsFunc(in.All.SortedPods(), func(pod record.Pod) bool {
		address, err := netip.ParseAddr(pod.Status.PodIP)
		return err == nil && addresses.SimulatedPods.Contains(address)
	})
	failure := Unanswered(in.Operator, func(address netip.Addr) bool {
		return addresses.SimulatedPods.Contains(address) || allSimulated && addresses.Services.Contains(address)
	})
	if failure == "" {
		return
	}
	j.Skipped = append(j.Skipped, report.Check{
		Check: "operand",
		Reason: "a reconciler keeps failing to reach a simulated pod, so what it would do next was not tried " +
			"(run the operand with --pull-image, or a stub under images in slipway.yaml): " + failure,
		Cause: finding.Cause{Quote: failure},
	})
}

// IsSimulated reports whether one of some Deployments, by name, runs no image at all.
func IsSimulated(all *record.Activity, deployments []plan.Deployment, name string) bool {
	simulated := all.Simulated()
	runs := func(c corev1.Container) bool { return !slices.Contains(simulated, c.Image) }
	return slices.ContainsFunc(deployments, func(d plan.Deployment) bool {
		return d.Name == name && !slices.ContainsFunc(d.Pod.Containers, runs)
	})
}

// HasSimulatedConversion reports whether an object's kind is converted by a webhook that no process serves.
func (in Input) HasSimulatedConversion(o manifest.Object) bool {
	crd, isOwn := in.Release.CRDOf(o.GroupVersionKind().GroupKind())
	return isOwn && slices.ContainsFunc(in.Release.Webhooks, func(w plan.Webhook) bool {
		return slices.Contains(w.Converts, crd.Name) && IsSimulated(in.All, in.Release.Deployments(), w.Deployment)
	})
}

// LacksDefaults reports whether a webhook that might have completed a sample was bypassed.
func (in Input) LacksDefaults() bool {
	return in.Stage.NoManager && slices.ContainsFunc(in.Release.Webhooks, func(w plan.Webhook) bool { return w.Mutates })
}

func bypassedWebhooks(in Input) (found []finding.Finding) {
	if in.Stage.NoManager { // which says it all
		return nil
	}
	for _, w := range in.Window.Bypassed {
		found = append(found, finding.New(finding.Info, finding.Simulated, "webhook %s was bypassed: Deployment %s, which serves it, is simulated", w.Name, w.Deployment))
	}
	return found
}

func addedNodes(in Input) (found []finding.Finding) {
	wanted := supply.NodesOf(in.Plan)
	for _, added := range in.Window.Nodes {
		asked := wanted[added.Wanted]
		found = append(found, finding.New(finding.Info, finding.Simulated, "the sandbox has a node %s, since sample %s asks for it", added.Name, asked.Sample).At(asked.At))
	}
	return found
}

// grownCluster says that the sandbox has added nodes for pods which must run apart.
func grownCluster(in Input) []finding.Finding {
	isOnAddedNode := func(p record.Pod) bool { return strings.HasPrefix(p.Spec.NodeName, node.AddedPrefix) }
	if !in.Cluster.Sandbox || !slices.ContainsFunc(in.All.SortedPods(), isOnAddedNode) {
		return nil
	}
	return []finding.Finding{finding.New(finding.Info, finding.Simulated,
		"the sandbox added nodes for pods with a required anti-affinity or spread, so a cluster that has too few nodes was not tried")}
}

// skippedByNode repeats what the sandbox's node has left out of the operator's pods.
func skippedByNode(in Input) (found []finding.Finding) {
	for _, event := range in.All.Events {
		isOperators := slices.ContainsFunc(in.Pods, func(p record.Pod) bool { return p.UID == event.InvolvedObject.UID })
		if event.Reason == node.ReasonSkipped && isOperators {
			found = append(found, finding.New(finding.Info, finding.Simulated, "%s", event.Message))
		}
	}
	return found
}

func redirectedImages(in Input) (found []finding.Finding) {
	for _, image := range in.Window.Redirected {
		found = append(found, finding.New(finding.Info, finding.Image, "pods that ask for %s were changed to run its build in %s", image, in.Release.Registry()))
	}
	return found
}
