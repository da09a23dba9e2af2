package check

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/words"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// This file judges a run of the user's own tests.

// imageFix is the way past a pod that waits for its image, where nothing is simulated.
const imageFix = "pull it with --online, hand it in with --image-archive, or let it be simulated with --simulate"

func failedSuite(in Input) []finding.Finding {
	if in.Window.ExitCode == 0 {
		return nil
	}
	return []finding.Finding{
		finding.New(finding.Error, finding.Suite, "`%s` exits with %d", strings.Join(in.Settings.Suite, " "), in.Window.ExitCode).WithFix("see its output for the test that failed"),
	}
}

// missingImages names those that pods waited for. A suite that has passed may have asked for them on purpose.
func missingImages(in Input) []finding.Finding {
	severity := finding.Warning
	if in.Window.ExitCode == 0 {
		severity = finding.Info
	}
	var found []finding.Finding
	for _, pod := range in.All.SortedPods() {
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			isKnown := slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Object.Name == c.Image })
			if waiting := c.State.Waiting; waiting != nil && waiting.Reason == node.ErrImagePull && !isKnown {
				f := finding.New(severity, finding.Image, "pod %s never ran, for want of image %s", pod.Name, c.Image)
				found = append(found, f.About(finding.Object{Name: c.Image}).WithEvidence(waiting.Message).WithFix(imageFix))
			}
		}
	}
	return found
}

// withoutRevoked leaves out the denials from the first of something that had been allowed. The suite has then taken a role away, as by uninstalling.
func withoutRevoked(op record.Operator) record.Operator {
	allowed, isRevoked := map[permission.Need]bool{}, false
	op.Requests = slices.DeleteFunc(slices.Clone(op.Requests), func(r record.Request) bool {
		need := needOf(r)
		if r.Verb == "create" && r.Subresource == "" { // it is authorized before its name is read
			need.Name = ""
		}
		if !isDenied(r) {
			allowed[need] = true
			return false
		}
		// A role is refused for what it grants, though another one was allowed.
		isRevoked = isRevoked || allowed[need] && !words.Escalation(r.Message)
		return isRevoked
	})
	return op
}
