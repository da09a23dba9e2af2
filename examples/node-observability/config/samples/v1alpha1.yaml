apiVersion: nodeobservability.olm.openshift.io/v1alpha1
kind: NodeObservabilityMachineConfig
metadata:
  name: cluster
spec:
  debug:
    enableCrioProfiling: true
