// Package check reads records and returns findings. It has no cluster and no clock, so a
// saved record gives the same result as the run that made it. Of the project, it reads only files.
//
// Three kinds of function are here:
//
//   - A Check looks at a window for one kind of fault that leaves the operator working. The list is below.
//   - Input.Fault and Input.Outcomes say whether the operator has failed, and what has become of each
//     sample. A trial asks them as it waits, to learn whether more waiting can change anything.
//   - Case.Judge puts these together into the result of a stage.
package check

import (
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// Check finds one kind of fault. An error among its findings fails the stage, and does not stop it.
type Check struct {
	Rule finding.Rule
	// Reads is the step whose windows it gets.
	Reads record.Step
	Run   func(Input) []finding.Finding

	// Needs are the signals that it cannot run without, and Lost says what is then not known.
	Needs record.Signals
	Lost  string
	// Via, if set, is the one way of installing that it applies to.
	Via plan.Via
	// Earlier has it look at earlier releases too. Their errors become warnings, and their warnings are dropped.
	Earlier bool
}

// checks run in this order, which is that of their findings.
var checks = []Check{
	{Rule: finding.Simulated, Reads: record.Prepared, Run: addedNodes, Earlier: true},
	{Rule: finding.Simulated, Reads: record.Installed, Run: bypassedWebhooks, Earlier: true},
	{Rule: finding.Simulated, Reads: record.Installed, Run: simulatedHooks, Via: plan.Helm},
	{Rule: finding.Schema, Reads: record.Installed, Run: unfitObjects, Earlier: true},

	{Rule: finding.HotLoop, Reads: record.Settled, Run: hotLoop, Earlier: true,
		Needs: record.Audit, Lost: "it is not known who changes an object, so a loop shows only as unsettled"},
	{Rule: finding.Unsettled, Reads: record.Settled, Run: unsettled},
	{Rule: finding.WatchScope, Reads: record.Settled, Run: watchScope, Via: plan.OLM,
		Needs: record.Audit, Lost: "it is not known where the operator watches"},
	{Rule: finding.Memory, Reads: record.Settled, Run: memory,
		Needs: record.Audit, Lost: "it is not known what the operator caches"},
	{Rule: finding.PodSecurity, Reads: record.Settled, Run: unrestrictedOperands},
	{Rule: finding.OwnerRBAC, Reads: record.Settled, Run: ownerPermissions},
	{Rule: finding.Image, Reads: record.Settled, Run: retiredOperandImages},

	{Rule: finding.DataLoss, Reads: record.Compared, Run: lostObjects, Earlier: true},
	{Rule: finding.DataLoss, Reads: record.Compared, Run: abandonedClaims, Earlier: true},
	{Rule: finding.DataLoss, Reads: record.Compared, Run: lostCredentials, Earlier: true},
	{Rule: finding.DataLoss, Reads: record.Compared, Run: rewrittenSamples, Earlier: true},
	{Rule: finding.Regression, Reads: record.Compared, Run: regressions, Earlier: true},
	{Rule: finding.OperandImmutable, Reads: record.Compared, Run: swallowedRefusals},
	{Rule: finding.Leftover, Reads: record.Compared, Run: unpruned, Via: plan.Manifests},
	{Rule: finding.Divergence, Reads: record.Compared, Run: divergence},
	{Rule: finding.DisruptionBudget, Reads: record.Compared, Run: strictBudgets},
	{Rule: finding.Restart, Reads: record.Compared, Run: restartedOperands},
	{Rule: finding.Finalizer, Reads: record.Compared, Run: strandedFinalizers, Via: plan.Helm},
	{Rule: finding.DataLoss, Reads: record.Converted, Run: lossyConversions},

	{Rule: finding.DataLoss, Reads: record.Reapplied, Run: lostObjects, Earlier: true},
	{Rule: finding.DataLoss, Reads: record.Reapplied, Run: lostCredentials, Earlier: true},
	{Rule: finding.WebhookCert, Reads: record.Reapplied, Run: regeneratedCertificates},

	{Rule: finding.Assertion, Reads: record.Primed, Run: failedPrimers},
	{Rule: finding.Assertion, Reads: record.Asserted, Run: failedAssertions},
	{Rule: finding.Panic, Reads: record.Derived, Run: crashOnDerived},

	{Rule: finding.Suite, Reads: record.Tested, Run: failedSuite},
	{Rule: finding.Image, Reads: record.Tested, Run: missingImages},
	{Rule: finding.HotLoop, Reads: record.Tested, Run: hotLoop},

	{Rule: finding.RBAC, Reads: record.Ran, Run: ofOperator(shruggedDenials)},
	{Rule: finding.Crash, Reads: record.Ran, Run: ofOperator(restarts)},
	{Rule: finding.RemovedAPI, Reads: record.Ran, Run: ofOperator(probedRemovals)},
	{Rule: finding.ChartCRDs, Reads: record.Ran, Run: prunedByOldCRD, Via: plan.Helm},
	{Rule: finding.Simulated, Reads: record.Ran, Run: skippedByNode},
	{Rule: finding.Simulated, Reads: record.Ran, Run: grownCluster},
	{Rule: finding.Image, Reads: record.Ran, Run: redirectedImages, Earlier: true},

	{Rule: finding.Conversion, Reads: record.Removed, Run: leftConversions},
	{Rule: finding.Leftover, Reads: record.Removed, Run: leftBehind},
	{Rule: finding.Finalizer, Reads: record.Removed, Run: strandedObjects},
	{Rule: finding.Simulated, Reads: record.Removed, Run: simulatedHooks, Via: plan.Helm},
}

// ofOperator makes a check of a function that needs only the operator's own activity.
func ofOperator(run func(Subject) []finding.Finding) func(Input) []finding.Finding {
	return func(in Input) []finding.Finding { return run(in.Subject) }
}

// weakened says what is left, with no audit stream, of the decisions that are no Check.
var weakened = []report.Check{
	{Check: string(finding.RBAC), Reason: "a denied request is seen only if the operator logs it"},
	{Check: string(finding.NotReconciled), Reason: "it is not known which kinds the operator watches"},
	{Check: string(finding.OperandImmutable), Reason: "a refused update shows only as a failing reconcile"},
	{Check: "leftovers", Reason: "what the operator makes without an owner is neither compared nor reported, and is not cleared between installs, nor at all outside the rehearsal's namespaces"},
}

// Skipped returns what cannot be checked on a cluster, for want of a signal.
func Skipped(cluster record.Cluster) (skipped []report.Check) {
	if !cluster.Signals.Has(record.Audit) {
		skipped = append(skipped, weakened...)
	}
	for _, c := range checks {
		if !cluster.Signals.Has(c.Needs) {
			skipped = append(skipped, report.Check{Check: string(c.Rule), Reason: c.Lost})
		}
	}
	for i := range skipped {
		skipped[i].Reason = "with no audit stream, " + skipped[i].Reason
	}
	return skipped
}

// runChecks returns the findings of the checks that read a step.
func (in Input) runChecks(step record.Step) (found []finding.Finding) {
	for _, c := range checks {
		switch {
		case c.Reads != step:
		case !in.Cluster.Signals.Has(c.Needs):
		case c.Via != "" && c.Via != in.Plan.Via:
		case in.IsEarlier() && !c.Earlier:
		default:
			found = append(found, c.Run(in)...)
		}
	}
	return found
}
