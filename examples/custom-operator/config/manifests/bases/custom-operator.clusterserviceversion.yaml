# What users see in a catalog. The Deployment, permissions, APIs and samples are filled in from config/.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: custom-operator.v0.0.0
  namespace: placeholder
  annotations:
    alm-examples: '[]'
    capabilities: Basic Install
spec:
  displayName: "Custom Operator"
  description: Keeps a Deployment of nginx at a number of replicas.
  provider:
    name: slipway
  keywords:
  - "custom-operator"
  maturity: alpha
  version: 0.0.0
  install:
    strategy: deployment
  installModes:
  - type: OwnNamespace
    supported: true
  - type: SingleNamespace
    supported: true
  - type: MultiNamespace
    supported: true
  - type: AllNamespaces
    supported: true
