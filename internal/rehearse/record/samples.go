package record

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Sample is an object that a trial has created, or tried to.
type Sample struct {
	// Version and Index say which sample of which release it is.
	Version string
	Index   int
	// Namespace and Name are those that it has in the cluster.
	Namespace, Name string
	UID             types.UID
	Created         time.Time
	// Existed is set if the operator had made it by itself.
	Existed bool
}

// Refusal is a sample that could not be created.
type Refusal struct {
	Sample Sample
	Why    RefusalKind
	// Text is in the server's words.
	Text string
}

// RefusalKind says who refused a sample.
type RefusalKind string

// The kinds.
const (
	// Invalid means that its schema or a webhook does not allow it.
	Invalid RefusalKind = "invalid"
	// NoSuchKind means that the cluster has no CRD for it.
	NoSuchKind RefusalKind = "no-such-kind"
	// NoWebhook means that it needs a webhook which no process serves.
	NoWebhook RefusalKind = "no-webhook"
	// NoConversion means that it was not sent, since its conversion webhook is simulated.
	NoConversion RefusalKind = "no-conversion"
)

// Settling is the state of a wait for the samples.
type Settling struct {
	// Since is when the wait's evidence begins. What the operator wrote before that does not count.
	Since time.Time
	// Restarted is set if the manager was restarted, to count afresh.
	Restarted bool
	// Counters are nil if the manager serves none.
	Counters Counters
	Samples  []Reading
	// StillGoing says what had not stopped when the wait ended, if anything. Provoked is set if a nudge may be all that it was.
	StillGoing string
	Provoked   bool
	// Loop is set if that was one object, which the operator changes without pause.
	Loop *Loop
}

// Loop is an object in a hot loop, and what differs from one state of it to the next.
type Loop struct {
	Key           Key
	Kind, Version string
	Differences   []Difference
}

// Difference is a field that two states of an object disagree on.
type Difference struct {
	Field         string
	Before, After any
}

// Reading is a sample as it is at one moment, and what was done to learn more of it.
type Reading struct {
	Sample
	// Gone is set if it has been deleted.
	Gone bool
	// Unreadable is the failure of a webhook, if it could not be read in each version.
	Unreadable string
	Conditions []Condition
	// HasStatus is set if it has any, and Rewritten if something else than the trial has written to it.
	HasStatus, Rewritten bool

	Last LastReconcile
	// FailingSince is when its reconcile was first seen to fail, if it still does.
	FailingSince time.Time
	// Nudges is how often it was nudged for want of counters.
	Nudges int
	// Deleted is an operand of it that was deleted, to see whether the operator restores that.
	Deleted *DeletedOperand
}

// Condition is one in a sample's status.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// DeletedOperand is an object as it was before its deletion.
type DeletedOperand struct {
	Key Key
	UID types.UID
}

// Result is how a sample's last reconcile ended.
type Result string

// The results.
const (
	// Unmetered means that the operator serves no counters.
	Unmetered Result = ""
	// Uncounted means that no controller has counted a reconcile that can be this sample's.
	Uncounted Result = "uncounted"
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	// Hung means that a reconcile of its controller does not return.
	Hung Result = "hung"
	// Mixed means that its controller has both failed and succeeded, and that only a restart can tell which came last.
	Mixed Result = "mixed"
	// Partly means that its controller keeps failing, but not on every object, and that it is not known on which.
	Partly Result = "partly"
)

// LastReconcile is what controller-runtime's counters have shown of one sample.
type LastReconcile struct {
	Result Result
	// Controllers are those that were counted.
	Controllers []string
	// OwnedKind is set if they are not the sample's own, but those of an object that it owns, of this kind.
	OwnedKind string
	// Guessed is set when none of them is known to be the sample's, by its name or by its answer to a nudge.
	Guessed bool
	// Unsettled is set while another reading may say more.
	Unsettled bool
}
