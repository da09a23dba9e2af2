// Package node is the sandbox's kubelet. A container whose image is at hand
// really runs. Any other is simulated: Ready, with no process, and marked so in its status.
package node

// SimulatedPrefix starts the imageID and containerID of a simulated container.
const SimulatedPrefix = "simulated://"

// ReasonSkipped is the reason of an Event about something that the node did not do as a kubelet would.
const ReasonSkipped = "SkippedBySandbox"

// ReasonKilled is why a container has ended that Node.Kill was asked for.
const ReasonKilled = "KilledBySandbox"

// PinAnnotation on a pod holds IMAGE@DIGEST: containers that name that image run that build of it.
const PinAnnotation = "slipway.dev/built"

// SimulatedAnnotation set to "true" on a pod has every container simulated although its image is at hand.
const SimulatedAnnotation = "slipway.dev/simulated"

// NeedsImageAnnotation set to "true" on a pod has it wait for a missing image as on a kubelet.
const NeedsImageAnnotation = "slipway.dev/needs-image"

// HurriedAnnotation set to "true" on a pod has it treated as Options.Hurried says.
const HurriedAnnotation = "slipway.dev/hurried"

// QuitAnnotation set to "true" on a pod has its containers stopped with SIGQUIT, on which a Go program prints its stacks.
const QuitAnnotation = "slipway.dev/quit"

// ProgramsLabel marks an image that holds only a part of the real one. It names the programs that it has, with spaces between.
// A container that starts any other is simulated.
const ProgramsLabel = "slipway.dev/programs"

// PartialLabel marks an image that stands in for a real one, and lacks its base. A probe or a hook whose program it lacks is skipped.
const PartialLabel = "slipway.dev/partial"
