package machineconfigcontroller

// The names of OpenShift's node observability operator, which its resources in a cluster have.
const (
	MCAPIVersion    = "machineconfiguration.openshift.io/v1"
	MCKind          = "MachineConfig"
	MCPoolKind      = "MachineConfigPool"
	MCRoleLabelName = "machineconfiguration.openshift.io/role"

	NodeObservabilityNodeRoleLabelName = "node-role.kubernetes.io/nodeobservability"
	NodeObservabilityNodeRoleName      = "nodeobservability"
	ProfilingMCPName                   = "nodeobservability"

	WorkerNodeRoleLabelName = "node-role.kubernetes.io/worker"
	WorkerNodeRoleName      = "worker"
	WorkerNodeMCPName       = "worker"

	ResourceLabelsPath      = "/metadata/labels"
	CrioUnixSocketEnvString = "ENABLE_PROFILE_UNIX_SOCKET=true"
)

const (
	configName = "10-crio-nodeobservability"
	finalizer  = "nodeobservability.olm.openshift.io/machine-config"
	// formerFinalizer is that operator's, which has no domain.
	formerFinalizer = "NodeObservabilityMachineConfig"
	eventSource     = "node-observability-operator"
	eventReason     = "ConfigUpdate"
)

var (
	// NodeSelectorLabels puts a node in the pool.
	NodeSelectorLabels = map[string]string{NodeObservabilityNodeRoleLabelName: ""}
	// MachineConfigLabels are those of the MachineConfig and of the pool.
	MachineConfigLabels = map[string]string{MCRoleLabelName: NodeObservabilityNodeRoleName}
)
