package record

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/kubeapi/permission"
)

// Step says what a trial had just done when it took a window.
type Step string

// The steps. Each names the fields of Window that it fills in.
const (
	// Prepared: the cluster has what must be there before the operator. Nodes.
	Prepared Step = "prepared"
	// Installed: the release is at work. Bypassed, and after an upgrade Unfit.
	Installed Step = "installed"
	// Created: a round of samples was sent. Refusals and AtHome.
	Created Step = "created"
	// Settled: the operator has had its chance at the samples. Settling and OwnerLacks.
	Settled Step = "settled"
	// Recounted: the same, after a restart of the manager that gave it fresh counters. Settling.
	Recounted Step = "recounted"
	// Dumped: the manager was stopped so that it printed its stacks. DumpedSince.
	Dumped Step = "dumped"
	// Concluded: nothing more will be learnt of this round of samples. Settling, with only its Samples, if no manager runs.
	Concluded Step = "concluded"
	// Compared: the samples and their operands were read whole. State and Progressing, and after an upgrade Before.
	Compared Step = "compared"
	// Reapplied: Helm has upgraded to the same chart or with the old values, or has rolled back. Before, State and Unanswered.
	Reapplied Step = "reapplied"
	// Converted: objects were taken through each version of their kind and back. RoundTrips.
	Converted Step = "converted"
	// Primed: the user's assertions for the time before an upgrade were tried. Failed.
	Primed Step = "primed"
	// Asserted: the user's other assertions were tried. Failed.
	Asserted Step = "asserted"
	// Derived: the operator got objects that were derived from its schemas. Derived, unless that could not be tried.
	Derived Step = "derived"
	// Tested: the user's suite has ended. ExitCode, and Settling with only its Counters and Loop.
	Tested Step = "tested"
	// Explored: a deep campaign is over. Campaign.
	Explored Step = "explored"
	// Surveyed: the operator's requests were compared with its roles. Survey.
	Surveyed Step = "surveyed"
	// Ran: the manager's present pods have done all that they will be asked to. Redirected.
	Ran Step = "ran"
	// Removed: the operator has gone. Conversions and State.
	Removed Step = "removed"
	// Stopped: the stage cannot go on. Stop.
	Stopped Step = "stopped"
	// Aborted: slipway itself cannot go on. No check reads it, and the report still shows the operator's logs.
	Aborted Step = "aborted"
)

// Window is what one step saw.
type Window struct {
	Step Step
	At   time.Time
	// Since is when the release was installed, or its manager last restarted. Older pods are not the operator's.
	Since time.Time
	// Waited is how long the step's last wait had lasted.
	Waited   time.Duration
	Activity *Activity
	// Served are the kinds that the cluster has. They are read only where the operator may lack one.
	Served []schema.GroupVersionKind `json:",omitempty"`

	Nodes       []Node            `json:",omitempty"`
	Bypassed    []Webhook         `json:",omitempty"`
	Redirected  []string          `json:",omitempty"`
	Unfit       []Unfit           `json:",omitempty"`
	Refusals    []Refusal         `json:",omitempty"`
	Settling    *Settling         `json:",omitempty"`
	OwnerLacks  []permission.Need `json:",omitempty"`
	DumpedSince time.Time         `json:",omitzero"`
	AtHome      bool              `json:",omitempty"`
	Before      *State            `json:",omitempty"`
	State       *State            `json:",omitempty"`
	ExitCode    int               `json:",omitempty"`
	Progressing bool              `json:",omitempty"`
	// Unanswered is the API server's error for a webhook that it cannot call.
	Unanswered  string            `json:",omitempty"`
	RoundTrips  []RoundTrip       `json:",omitempty"`
	Failed      []FailedAssertion `json:",omitempty"`
	Derived     *DerivedObjects   `json:",omitempty"`
	Campaign    *Campaign         `json:",omitempty"`
	Survey      *Survey           `json:",omitempty"`
	Conversions []Conversion      `json:",omitempty"`
	Stop        *Stop             `json:",omitempty"`
}

// Node is one that the sandbox got because a sample asks for it.
type Node struct {
	Name string
	// Wanted is its index among the nodes that the plan's samples ask for.
	Wanted int
}

// Webhook is one that requests were let past, since the Deployment that serves it is simulated.
type Webhook struct{ Name, Deployment string }

// Unfit is an object that the installed release takes, and that lacks a field which the next one requires.
type Unfit struct{ Kind, Version, Field string }

// FailedAssertion is one of the user's that does not hold.
type FailedAssertion struct {
	Index   int
	Failure string
}

// DerivedObjects are those that were made up from the operator's schemas.
type DerivedObjects struct {
	Objects []DerivedObject
	// Images are those that were simulated only because these objects asked for them.
	Images []string
	// AreQueued is set if some never got their turn, because an earlier reconcile did not return.
	AreQueued bool
}

// DerivedObject is one of them.
type DerivedObject struct {
	Kind, Name string
	// Spec is JSON.
	Spec string
}

// Survey is what the operator has used, and what of that its roles do not grant.
type Survey struct{ Used, Missing []permission.Need }

// Conversion is a CRD that still has its objects converted by a Service, once the operator has gone.
type Conversion struct{ CRD, Service string }

// Reason is why a trial gave up on a stage.
type Reason string

// The reasons. Each names the fields of Stop that it fills in.
const (
	// OperatorFault: the activity shows a fault that no more waiting would cure.
	OperatorFault Reason = "operator-fault"
	// TimedOut: the rehearsal's time ran out. WaitingFor, and Text as the timeout.
	TimedOut Reason = "timed-out"
	// ClusterRefused: the cluster or its registry will not take the rehearsal. Obstacle.
	ClusterRefused Reason = "cluster-refused"
	// BadPrerequisite: Text is the server's refusal of the one that Index names.
	BadPrerequisite Reason = "bad-prerequisite"
	// NotInstalled: the installer got no further. Status, and Lasted as the time it stayed so.
	NotInstalled Reason = "not-installed"
	// NotRemoved: the uninstall got no further. Status, and Lasted.
	NotRemoved Reason = "not-removed"
	// Unpullable: Text says why the cluster cannot pull an image of Pod.
	Unpullable Reason = "unpullable"
	// NeverRan: the release is installed, and no process of its manager has started.
	NeverRan Reason = "never-ran"
	// NotLeading: the manager is Ready, and does not take its Lease.
	NotLeading Reason = "not-leading"
	// NotWatching: the manager leads, and does not watch its kinds.
	NotWatching Reason = "not-watching"
	// WebhookDown: Text says why no webhook answers for Sample.
	WebhookDown Reason = "webhook-down"
	// Undeleted: Sample stays, for its Finalizers or for the refusal in Text.
	Undeleted Reason = "undeleted"
)

// Stop is what a trial knew when it gave up.
type Stop struct {
	Reason     Reason
	Text       string
	WaitingFor string
	Index      int
	Pod        string
	Sample     Sample
	Finalizers []string
	Status     Status
	Lasted     time.Duration
	Obstacle   finding.Finding
	// Installed is set if the installer is content with the release all the same.
	Installed bool
}
