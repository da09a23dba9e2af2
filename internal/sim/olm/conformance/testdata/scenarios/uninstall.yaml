# What each deletion removes. A snapshot after the first shows only what has changed: the rest was left.

subscription-then-csv:
  show: [Widget]
  bundles:
    $app.v1:
      objects:
      - {kind: ConfigMap, metadata: {name: $extra}}
      - {kind: Secret, metadata: {name: $extra}, stringData: {key: value}}
      - {kind: Service, metadata: {name: $extra}, spec: {ports: [{port: 80}]}}
      - {kind: PodDisruptionBudget, metadata: {name: $extra}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: $extra}}}}
      - {kind: NetworkPolicy, metadata: {name: $extra}, spec: {podSelector: {matchLabels: {app: $extra}}}}
      - {kind: PriorityClass, metadata: {name: $extra}, value: 1}
      - {kind: ServiceAccount, metadata: {name: $extra}}
      - {kind: Role, metadata: {name: $extra}, rules: &rules [{apiGroups: [$app.example.com], resources: [widgets], verbs: [get]}]}
      - {kind: ClusterRole, metadata: {name: $extra}, rules: *rules}
      - {kind: RoleBinding, metadata: {name: $extra}, roleRef: {kind: Role, name: $extra}, subjects: &subjects [{kind: ServiceAccount, namespace: $home, name: $extra}]}
      - {kind: ClusterRoleBinding, metadata: {name: $extra}, roleRef: {kind: ClusterRole, name: $extra}, subjects: *subjects}
  steps:
  - install: $app.v1
  - create: [{kind: Widget, metadata: {name: sample}, size: 7}]
  - snapshot: installed
  - delete: [Subscription/$app]
  - gone: [InstallPlan/*]
  - snapshot: without the Subscription
  - delete: [ClusterServiceVersion/$app.v1]
  - gone: [Deployment/$app]

csv-alone:
  embedded: true
  steps:
  - install: $app.v1
  - snapshot: installed # until upstream is still, a late pass of the plan would bring the CSV back
  - delete: [ClusterServiceVersion/$app.v1]
  - await: {Subscription/$app: {status.state: UpgradePending}}
  - snapshot: not reinstalled
  - delete: [Subscription/$app]
  - gone: [InstallPlan/*]
  - install: $app.v1

subscribing-again:
  embedded: true
  steps:
  - install: $app.v1
  - delete: [Subscription/$app]
  - gone: [InstallPlan/*]
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*not referenced by a subscription*"}]}}

completed-plan:
  embedded: true
  steps:
  - install: $app.v1
  - delete: [InstallPlan/*]

catalog:
  show: [PackageManifest]
  steps:
  - install: $app.v1
  - snapshot: installed
  - delete: [CatalogSource/$main]
  - gone: [Pod/$main-*, PackageManifest/$app]

group:
  embedded: true
  steps:
  - install: $app.v1
  - snapshot: installed
  - delete: [OperatorGroup/$group]
  - phase: {$app.v1: Failed/NoOperatorGroup}
