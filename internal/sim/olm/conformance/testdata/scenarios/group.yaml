# OperatorGroups: install modes, RBAC, copied CSVs, and groups that do not fit.

own-namespace:
  steps:
  - install: $app.v1
  - await:
      ClusterServiceVersion/$app.v1:
        status.conditions:
        - {phase: Pending, reason: RequirementsUnknown}
        - {phase: InstallReady, reason: AllRequirementsMet}
        - {phase: Installing, reason: InstallSucceeded}
        - {phase: Succeeded, reason: InstallSucceeded}

single-namespace:
  namespaces: {$a: {}, $b: {}}
  steps:
  - group: {spec: {targetNamespaces: [$a]}}
  - install: $app.v1
  - phase: {$a/$app.v1: Succeeded/Copied}
  - delete: [ClusterServiceVersion/$a/$app.v1]
  - phase: {$a/$app.v1: Succeeded/Copied}

multi-namespace:
  namespaces: {$a: {}, $b: {}}
  steps:
  - group: {spec: {targetNamespaces: [$b, $home, $a]}}
  - install: $app.v1
  - phase: {$a/$app.v1: Succeeded/Copied, $b/$app.v1: Succeeded/Copied}
  - snapshot: installed
  - patch: {OperatorGroup/$group: {spec: {targetNamespaces: [$home, $a]}}}
  - gone: [ClusterServiceVersion/$b/$app.v1]

all-namespaces:
  steps:
  - group: {spec: {targetNamespaces: null}}
  - install: $app.v1
  - create: [{kind: Namespace, metadata: {name: $later}}]
  - phase: {$later/$app.v1: Succeeded/Copied}
  - snapshot: installed
  - delete: [Subscription/$app, ClusterServiceVersion/$app.v1]
  - gone: [ClusterServiceVersion/$later/$app.v1]

copies-disabled:
  embedded: true
  apart: OLMConfig is the whole cluster's
  steps:
  - group: {spec: {targetNamespaces: null}}
  - install: $app.v1
  - phase: {kube-system/$app.v1: Succeeded/Copied}
  - patch: {OLMConfig/cluster: {spec: {features: {disableCopiedCSVs: true}}}}
  - gone: [ClusterServiceVersion/kube-system/$app.v1]
  finally:
  - patch: {OLMConfig/cluster: {spec: {features: {disableCopiedCSVs: null}}}}

selector:
  namespaces: {$a: {team: $blue}, $b: {}}
  steps:
  - group: {spec: {targetNamespaces: null, selector: {matchLabels: {team: $blue}}}}
  - install: $app.v1
  - patch: {Namespace/$b: {metadata: {labels: {team: $blue}}}}
  - phase: {$b/$app.v1: Succeeded/Copied}

no-target-namespaces:
  steps:
  - group: {spec: {targetNamespaces: null, selector: {matchLabels: {team: $nobody}}}}
  - apply: $app.v1
  - phase: {$app.v1: Failed/NoTargetNamespaces}

# SingleNamespace does not cover a group that targets its own.
unsupported:
  embedded: true
  namespaces: {$a: {}}
  bundles: {$app.v1: {csv: {spec: {installModes: [{type: SingleNamespace, supported: true}]}}}}
  steps:
  - subscribe: {}
  - phase: {$app.v1: Failed/UnsupportedOperatorGroup}
  - snapshot: refused
  - patch: {OperatorGroup/$group: {spec: {targetNamespaces: [$a]}}}
  - phase: {$app.v1: Succeeded}

made-after-subscription:
  steps:
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{type: CatalogSourcesUnhealthy}]}}
  - snapshot: without a group
  - group: {}
  - phase: {$app.v1: Succeeded}

two-before-install:
  steps:
  - group: {}
  - group: {metadata: {name: $second}}
  - subscribe: {}
  - await: {OperatorGroup/$second: {status.conditions: [{reason: MultipleOperatorGroupsFound}]}}

two-after-install:
  embedded: true
  steps:
  - group: {}
  - install: $app.v1
  - group: {metadata: {name: $second}}
  - phase: {$app.v1: Failed/TooManyOperatorGroups}
  - snapshot: with two
  - delete: [OperatorGroup/$second]
  - phase: {$app.v1: Succeeded}

overlapping:
  namespaces: {$a: {}}
  steps:
  - group: {}
  - group: {metadata: {namespace: $a, name: $second}}
  - install: $app.v1
  - create: [{kind: CatalogSource, metadata: {name: $main, namespace: $a}, spec: {sourceType: grpc, address: "$main.$home.svc:50051"}}]
  - subscribe: {metadata: {namespace: $a}, spec: {sourceNamespace: $a}}
  - phase: {$a/$app.v1: Failed/InterOperatorGroupOwnerConflict}

static-apis:
  steps:
  - group: {spec: {staticProvidedAPIs: true}}
  - subscribe: {}
  - phase: {$app.v1: Failed/CannotModifyStaticOperatorGroupProvidedAPIs}

# The plan is applied with the rights of an account that has none, until it gets some.
service-account:
  steps:
  - create: [{kind: ServiceAccount, metadata: {name: $installer}}]
  - group: {spec: {serviceAccountName: $installer}}
  - subscribe: {}
  - await: {InstallPlan/*: {status.message: "*forbidden*"}}
  - create:
    - {kind: ClusterRole, metadata: {name: $installer}, rules: [{apiGroups: ["", apps, operators.coreos.com, rbac.authorization.k8s.io, $app.example.com], resources: ["*"], verbs: ["*"]}]}
    - kind: ClusterRoleBinding
      metadata: {name: $installer}
      roleRef: {kind: ClusterRole, name: $installer}
      subjects: [{kind: ServiceAccount, namespace: $home, name: $installer}]
  - phase: {$app.v1: Succeeded}
