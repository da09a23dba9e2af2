apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservabilityMachineConfig
metadata:
  name: cluster
spec:
  nodeSelector:
    node-role.kubernetes.io/worker: ""
  debug:
    enableCrioProfiling: true
