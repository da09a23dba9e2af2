# What a new OpenShift cluster has. OPENSHIFT_VERSION is filled in.
{apiVersion: v1, kind: Namespace, metadata: {name: openshift}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-config}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-config-managed}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-monitoring}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-service-ca}}
---
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata: {name: version}
spec: {clusterID: 00000000-0000-4000-8000-000000000000}
status:
  desired: {version: OPENSHIFT_VERSION, image: "slipway.invalid/openshift:simulated"}
  history:
  - {state: Completed, version: OPENSHIFT_VERSION, image: "slipway.invalid/openshift:simulated", verified: false, startedTime: "2026-01-01T00:00:00Z", completionTime: "2026-01-01T00:00:00Z"}
  conditions:
  - {type: Available, status: "True", message: Simulated by slipway, lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: Progressing, status: "False", lastTransitionTime: "2026-01-01T00:00:00Z"}
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
spec: {platformSpec: {type: None}}
status:
  infrastructureName: sandbox
  platform: None
  platformStatus: {type: None}
  controlPlaneTopology: HighlyAvailable
  infrastructureTopology: HighlyAvailable
  apiServerURL: https://kubernetes.default.svc
  apiServerInternalURI: https://kubernetes.default.svc
---
{apiVersion: config.openshift.io/v1, kind: Ingress, metadata: {name: cluster}, spec: {domain: apps.sandbox.invalid}}
---
{apiVersion: config.openshift.io/v1, kind: DNS, metadata: {name: cluster}, spec: {baseDomain: sandbox.invalid}}
---
{apiVersion: config.openshift.io/v1, kind: Network, metadata: {name: cluster}, spec: {networkType: OVNKubernetes}, status: {networkType: OVNKubernetes}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: config.openshift.io/v1, kind: APIServer, metadata: {name: cluster}, spec: {}}
- {apiVersion: config.openshift.io/v1, kind: Authentication, metadata: {name: cluster}, spec: {}}
- {apiVersion: config.openshift.io/v1, kind: Console, metadata: {name: cluster}, spec: {}}
- {apiVersion: config.openshift.io/v1, kind: FeatureGate, metadata: {name: cluster}, spec: {}}
- {apiVersion: config.openshift.io/v1, kind: Image, metadata: {name: cluster}, spec: {}}
- {apiVersion: config.openshift.io/v1, kind: OAuth, metadata: {name: cluster}, spec: {}}
- {apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, spec: {}}
- {apiVersion: config.openshift.io/v1, kind: Scheduler, metadata: {name: cluster}, spec: {}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 00-master
  labels: {machineconfiguration.openshift.io/role: master}
spec: {config: {ignition: {version: 3.2.0}}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 00-worker
  labels: {machineconfiguration.openshift.io/role: worker}
spec: {config: {ignition: {version: 3.2.0}}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: master
  labels: {pools.operator.machineconfiguration.openshift.io/master: ""}
spec:
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: master}}
  nodeSelector: {matchLabels: {node-role.kubernetes.io/master: ""}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
  labels: {pools.operator.machineconfiguration.openshift.io/worker: ""}
spec:
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}
  nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ""}}
