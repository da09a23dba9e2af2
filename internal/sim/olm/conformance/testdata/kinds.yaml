# The kinds that scenarios name, and what a snapshot shows of each besides its owners and labels.
# Under `show`, ~ takes a value whole, {a: ~} takes some keys, and [SHAPE] takes a list in any order.
# `pairs` is for annotations, and `keys` for a map whose values differ between runs.
CatalogSource:
  apiVersion: operators.coreos.com/v1alpha1
  show:
    status.reason: ~
    status.connectionState: {address: ~, lastObservedState: ~}
    status.registryService: {protocol: ~, serviceName: ~, serviceNamespace: ~, port: ~}
Subscription:
  apiVersion: operators.coreos.com/v1alpha1
  show:
    metadata.annotations: pairs
    spec: {name: ~, channel: ~, source: ~, sourceNamespace: ~, startingCSV: ~, installPlanApproval: ~}
    status.state: ~
    status.currentCSV: ~
    status.installedCSV: ~
    status.installPlanRef.name: ~
    status.conditions: [{type: ~, status: ~, reason: ~}]
    status.catalogHealth: [{healthy: ~, catalogSourceRef: {namespace: ~, name: ~}}]
InstallPlan:
  apiVersion: operators.coreos.com/v1alpha1
  show:
    spec: {approval: ~, approved: ~, clusterServiceVersionNames: [~]}
    status.phase: ~
    status.conditions: [{type: ~, status: ~, reason: ~}]
    status.plan: [{resolving: ~, status: ~, resource: {kind: ~, name: ~, sourceName: ~}}]
ClusterServiceVersion:
  apiVersion: operators.coreos.com/v1alpha1
  show:
    metadata.annotations: pairs
    metadata.finalizers: ~
    spec.replaces: ~
    status.phase: ~
    status.reason: ~
    status.requirementStatus: [{kind: ~, name: ~, status: ~}]
OperatorGroup:
  apiVersion: operators.coreos.com/v1
  show:
    metadata.annotations: pairs
    status.namespaces: [~]
    status.serviceAccountRef.name: ~
    status.conditions: [{type: ~, status: ~, reason: ~}]
OperatorCondition:
  apiVersion: operators.coreos.com/v2
  show:
    spec: {deployments: [~], serviceAccounts: [~]}
    status.conditions: [{type: ~, status: ~, reason: ~}]
Operator: {apiVersion: operators.coreos.com/v1, clusterScoped: true}
OLMConfig: {apiVersion: operators.coreos.com/v1, clusterScoped: true, onRequest: true}
PackageManifest:
  apiVersion: packages.operators.coreos.com/v1
  onRequest: true
  show:
    status: {catalogSource: ~, catalogSourceNamespace: ~, catalogSourceDisplayName: ~, catalogSourcePublisher: ~, packageName: ~, defaultChannel: ~, provider: ~, deprecation: ~}
    status.channels:
    - name: ~
      currentCSV: ~
      entries: ~
      deprecation: ~
      currentCSVDesc: {displayName: ~, version: ~, provider: ~, annotations: ~, keywords: ~, installModes: ~, customresourcedefinitions: ~, relatedImages: [~]}

Namespace: {apiVersion: v1, clusterScoped: true}
ConfigMap: {apiVersion: v1}
Secret: {apiVersion: v1, show: {type: ~, data: keys}}
ServiceAccount: {apiVersion: v1, show: {imagePullSecrets: ~}}
Service:
  apiVersion: v1
  show:
    spec.ports: [{name: ~, port: ~, targetPort: ~}]
    spec.selector: pairs
Pod:
  apiVersion: v1
  show:
    spec: {serviceAccountName: ~, nodeSelector: ~, initContainers: [{name: ~}], securityContext: {runAsNonRoot: ~, runAsUser: ~, seccompProfile: ~}}
    spec.containers: [{name: ~, imagePullPolicy: ~, ports: ~, securityContext: ~}]
Deployment:
  apiVersion: apps/v1
  show:
    metadata.annotations: pairs
    spec: {revisionHistoryLimit: ~, selector: ~}
    spec.template.metadata.annotations: pairs
    spec.template.spec: {serviceAccountName: ~, nodeSelector: ~, tolerations: ~, affinity: ~}
    spec.template.spec.containers: [{name: ~, args: ~, env: [~], envFrom: ~, resources: {requests: ~, limits: ~}, volumeMounts: [~]}]
    spec.template.spec.volumes: [{name: ~, emptyDir: ~, configMap: {name: ~}, secret: {secretName: ~, items: [~]}}]
    status: {replicas: ~, updatedReplicas: ~, availableReplicas: ~}
Role: {apiVersion: rbac.authorization.k8s.io/v1, show: &role {rules: [~]}}
ClusterRole: {apiVersion: rbac.authorization.k8s.io/v1, clusterScoped: true, show: *role}
RoleBinding: {apiVersion: rbac.authorization.k8s.io/v1, show: &binding {roleRef: {kind: ~, name: ~}, subjects: [{kind: ~, namespace: ~, name: ~}]}}
ClusterRoleBinding: {apiVersion: rbac.authorization.k8s.io/v1, clusterScoped: true, show: *binding}
NetworkPolicy: {apiVersion: networking.k8s.io/v1}
PodDisruptionBudget: {apiVersion: policy/v1}
PriorityClass: {apiVersion: scheduling.k8s.io/v1, clusterScoped: true}
CustomResourceDefinition:
  apiVersion: apiextensions.k8s.io/v1
  clusterScoped: true
  show:
    metadata.annotations: pairs
    spec.versions: [{name: ~, served: ~, storage: ~, schema: {openAPIV3Schema: {properties: {size: ~}}}}]
    spec.conversion: {strategy: ~, webhook: {conversionReviewVersions: ~, clientConfig: {service: ~}}}
ValidatingWebhookConfiguration:
  apiVersion: admissionregistration.k8s.io/v1
  clusterScoped: true
  show: &webhooks
    webhooks: [{name: ~, clientConfig: {service: ~}, namespaceSelector: ~, rules: ~, failurePolicy: ~, sideEffects: ~}]
MutatingWebhookConfiguration: {apiVersion: admissionregistration.k8s.io/v1, clusterScoped: true, show: *webhooks}
APIService:
  apiVersion: apiregistration.k8s.io/v1
  clusterScoped: true
  show:
    spec: {service: ~, groupPriorityMinimum: ~, versionPriority: ~}
    status.conditions: [{type: ~, status: ~}]

# The operator's own kinds: that of its CRD, and that of its APIService.
Widget: {apiVersion: $app.example.com/v1, onRequest: true, show: {size: ~}}
Gadget: {apiVersion: $gadgets.example.com/v1, onRequest: true}
