package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

// Exits returns the runs that ended by themselves, but for init containers that completed.
func Exits(op record.Operator) (exits []record.Run) {
	initContainers := map[string]bool{}
	for _, pod := range op.Pods {
		for _, c := range pod.Spec.InitContainers {
			initContainers[c.Name] = true
		}
	}
	for _, run := range op.Runs {
		if run.Exit != nil && !run.Ordered && (run.Exit.ExitCode != 0 || !initContainers[run.Container]) {
			exits = append(exits, run)
		}
	}
	return exits
}

// crashes finds a container that has exited twice. Some operators restart once on purpose,
// after writing their certificates or configuration.
func crashes(s Subject) []finding.Finding {
	seen := map[string]bool{}
	for _, run := range Exits(s.Operator) {
		if key := string(run.Pod) + "/" + run.Container; !seen[key] {
			seen[key] = true
			continue
		}
		f := finding.New(finding.Error, finding.Crash, "container %s keeps exiting: %s", run.Container, describeExit(run)).
			WithEvidence(tail(run)).Quoting(run.Exit.Message, tail(run)).WithFix("see why in its log; upstream OLM can report such an operator as Succeeded")
		if run.Exit.Reason == "StartError" {
			f.Message = fmt.Sprintf("container %s cannot start: %s", run.Container, run.Exit.Message)
			f.Fix = "make the container's command name a program that the image has"
		}
		return []finding.Finding{f}
	}
	return nil
}

func restarts(s Subject) (found []finding.Finding) {
	for _, run := range Exits(s.Operator) {
		ranOn := slices.ContainsFunc(s.Runs, func(next record.Run) bool {
			return next.Pod == run.Pod && next.Container == run.Container && (next.Exit == nil || next.Ordered)
		})
		if !ranOn || run.Exit.Reason == "StartError" {
			continue
		}
		found = append(found, finding.New(finding.Warning, finding.Crash, "container %s exited once with code %d, and ran on after a restart", run.Container, run.Exit.ExitCode).
			WithEvidence(tail(run)).Quoting(tail(run)))
	}
	return found
}

func describeExit(run record.Run) string {
	return fmt.Sprintf("code %d, %s after it started", run.Exit.ExitCode, run.Ended.Sub(run.Started).Round(100*time.Millisecond))
}
