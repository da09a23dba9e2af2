apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: node-observability.v0.0.0
  namespace: placeholder
  annotations:
    alm-examples: "[]"
    capabilities: Seamless Upgrades
spec:
  displayName: Node Observability
  description: Turns CRI-O's profiling on and off for selected nodes.
  version: 0.0.0
  maturity: alpha
  minKubeVersion: 1.29.0
  keywords: [example]
  provider:
    name: slipway
  nativeAPIs:
  - {group: machineconfiguration.openshift.io, version: v1, kind: MachineConfigPool}
  - {group: machineconfiguration.openshift.io, version: v1, kind: MachineConfig}
  install:
    strategy: deployment
  installModes:
  - {type: OwnNamespace, supported: false}
  - {type: SingleNamespace, supported: false}
  - {type: MultiNamespace, supported: false}
  - {type: AllNamespaces, supported: true}
