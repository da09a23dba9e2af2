# Plans and CSVs that fail, and what OLM repairs.

bundle-image-missing:
  bundles: {$app.v1: {unpushed: true}}
  steps:
  - group: {metadata: {annotations: {operatorframework.io/bundle-unpack-timeout: 10s}}}
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{type: BundleUnpackFailed}]}}

bundle-has-unsupported-kind:
  bundles:
    $app.v1: {objects: [{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: $extra}}]}
  steps:
  - subscribe: {}
  - await: {InstallPlan/*: {status.phase: Failed}}

bundle-needs-absent-api:
  bundles:
    $app.v1: {objects: [{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: $extra}}]}
  steps:
  - subscribe: {}
  - await: {InstallPlan/*: {status.phase: Failed, status.conditions: [{message: "*ServiceMonitor*"}]}}

applied-by-hand:
  steps:
  - apply: $app.v1
  - phase: {$app.v1: Pending/RequirementsNotMet}

# By hand and with no account, since upstream keeps its first requirementStatus, from before or after a plan's steps.
requirements-not-met:
  bundles:
    $app.v1: {csv: {spec: {minKubeVersion: 9.0.0, install: {spec: {permissions: [], clusterPermissions: []}}}}}
    $lib.v1: {csv: {spec: {nativeAPIs: [{group: $absent.example.com, version: v1, kind: Thing}], install: {spec: {permissions: [], clusterPermissions: []}}}}}
  steps:
  - apply: $app.v1
  - apply: $lib.v1
  - phase: {$app.v1: Pending/RequirementsNotMet, $lib.v1: Pending/RequirementsNotMet}

requirement-lost:
  embedded: true
  steps:
  - install: $app.v1
  - delete: [CustomResourceDefinition/widgets.$app.example.com]
  - await: {ClusterServiceVersion/$app.v1: {status.conditions: [{phase: Failed, reason: RequirementsNotMet}]}}
  - phase: {$app.v1: Pending/RequirementsNotMet}

invalid-install-modes:
  embedded: true
  bundles: {$app.v1: {csv: {spec: {installModes: [{type: OwnNamespace, supported: true}, {type: OwnNamespace, supported: false}]}}}}
  steps:
  - subscribe: {}
  - phase: {$app.v1: Failed/InvalidInstallModes}

invalid-strategy:
  bundles: {$app.v1: {csv: {spec: {install: {strategy: helm}}}}}
  steps:
  - apply: $app.v1
  - phase: {$app.v1: Failed/InvalidInstallStrategy}

owner-conflict:
  bundles:
    $app.v1: {csv: &no-rbac {spec: {install: {spec: {permissions: null, clusterPermissions: null}}}}, deployment: &default-account {template: {spec: {serviceAccountName: null}}}}
    $alt.v1: {api: $app, csv: *no-rbac, deployment: *default-account}
  steps:
  - apply: $app.v1
  - phase: {$app.v1: Succeeded}
  - apply: $alt.v1
  - await: {ClusterServiceVersion/$alt.v1: {status.conditions: [{phase: Failed, reason: OwnerConflict}]}}
  - delete: [ClusterServiceVersion/$app.v1]
  - phase: {$alt.v1: Succeeded}

deployment-forbidden:
  bundles: {$app.v1: {csv: *no-rbac, deployment: *default-account}}
  steps:
  - create: [{kind: ServiceAccount, metadata: {name: $installer}}]
  - group: {spec: {serviceAccountName: $installer}}
  - await: {OperatorGroup/$group: {status.serviceAccountRef.name: $installer}}
  - apply: $app.v1
  - await: {ClusterServiceVersion/$app.v1: {status.conditions: [{phase: Failed, reason: InstallComponentFailedNoRetry}]}}
  - create:
    - {kind: Role, metadata: {name: $installer}, rules: [{apiGroups: ["", apps, operators.coreos.com], resources: ["*"], verbs: ["*"]}]}
    - {kind: RoleBinding, metadata: {name: $installer}, roleRef: {kind: Role, name: $installer}, subjects: [{kind: ServiceAccount, name: $installer}]}
  - phase: {$app.v1: Succeeded}

never-ready:
  bundles: {$app.v1: {container: {readinessProbe: {tcpSocket: {port: 8080}}}}}
  steps:
  - subscribe: {}
  - phase: {$app.v1: Installing/InstallWaiting}

# Only the accounts that have permissions are created.
account-not-created:
  bundles: {$app.v1: {deployment: {progressDeadlineSeconds: 5, template: {spec: {serviceAccountName: $other}}}}}
  steps:
  - subscribe: {}
  - phase: {$app.v1: Failed/InstallCheckFailed}

deployment-deleted:
  steps:
  - install: $app.v1
  - delete: [Deployment/$app]
  - await: {ClusterServiceVersion/$app.v1: {status.conditions: [{phase: Failed, reason: ComponentUnhealthy}, {phase: Pending, reason: NeedsReinstall}]}}
  - phase: {$app.v1: Succeeded}

deployment-edited:
  embedded: true
  steps:
  - install: $app.v1
  - patch: {Deployment/$app: {spec: {revisionHistoryLimit: 4}}}
