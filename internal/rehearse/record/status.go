package record

import "k8s.io/apimachinery/pkg/runtime/schema"

// Phase is how far an installer has got with a release.
type Phase string

// The phases.
const (
	// Pending means that the installer has not begun, as when OLM has made no InstallPlan.
	Pending Phase = "pending"
	// Unresolved means that it reports an error in place of beginning. That may pass.
	Unresolved Phase = "unresolved"
	// Working means that the next step is the installer's own.
	Working Phase = "working"
	// Lacking means that it waits for something that the cluster does not have.
	Lacking Phase = "lacking"
	// Refused means that it has met an error, which only a changed release would cure.
	Refused Phase = "refused"
	// Starting means that it waits for the operator's pods.
	Starting Phase = "starting"
	// Ready means that the release is installed, and that the one before it has gone.
	Ready Phase = "ready"
)

// Status is what an installer says of a release.
type Status struct {
	Phase Phase
	// Text is for people, and Said the error in the words of OLM or of the API server.
	Text, Said string
	// Final is set if the phase is known not to pass, so that it need not be waited out.
	Final bool
	// Cause is set for the kinds of trouble that are told apart.
	Cause StatusCause
	// API is the one that is missing, and Dependency the other operator that cannot be installed.
	API        schema.GroupVersionKind
	Dependency string
	// Hook names the Job or the Pod that Helm waits for, or that has failed.
	Hook string `json:",omitempty"`
}

// StatusCause is a kind of trouble with an install.
type StatusCause string

// The causes.
const (
	NoSuchAPI        StatusCause = "no-such-api"
	OldKubernetes    StatusCause = "old-kubernetes"
	UnsupportedMode  StatusCause = "unsupported-mode"
	UnmetDependency  StatusCause = "unmet-dependency"
	BrokenDependency StatusCause = "broken-dependency"
	HookWaits        StatusCause = "hook-waits"
	HookFailed       StatusCause = "hook-failed"
	// NotYetSeen means that what is lacking comes with the release, so the installer has probably not looked again yet.
	NotYetSeen StatusCause = "not-yet-seen"
)
