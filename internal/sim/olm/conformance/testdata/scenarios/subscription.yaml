# What a Subscription installs, when, and with which settings.

head-of-default-channel:
  bundles:
    $app.v1: {}
    $app.v2: {replaces: $app.v1}
    $app.v3: {channels: [alpha]}
  steps:
  - subscribe: {spec: {channel: null}}
  - phase: {$app.v2: Succeeded}
  - await: {InstallPlan/*: {status.plan.0.resource.kind: ClusterServiceVersion}}

manual:
  bundles:
    $app.v1: {}
    $app.v2: {replaces: $app.v1}
  steps:
  - subscribe: {spec: {installPlanApproval: Manual, startingCSV: $app.v1}}
  - await: {InstallPlan/*: {status.phase: RequiresApproval}}
  - snapshot: before approval
  - approve: $app.v1
  - phase: {$app.v1: Succeeded}
  - await: {InstallPlan/*: {spec.clusterServiceVersionNames: [$app.v2], status.phase: RequiresApproval}}
  - snapshot: the upgrade needs its own approval
  - approve: $app.v2
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]

manual-plan-deleted:
  embedded: true
  steps:
  - subscribe: {spec: {installPlanApproval: Manual}}
  - await: {Subscription/$app: {status.conditions: [{type: InstallPlanPending, reason: RequiresApproval}]}}
  - delete: [InstallPlan/*]
  - await: {InstallPlan/*: {status.phase: RequiresApproval}}

manual-holds-the-namespace:
  embedded: true
  bundles: {$app.v1: {}, $lib.v1: {}}
  steps:
  - install: $app.v1
  - patch: {Subscription/$app: {spec: {installPlanApproval: Manual}}}
  - subscribe: {spec: {name: $lib}}
  - await: {InstallPlan/*: {spec.clusterServiceVersionNames: [$lib.v1], status.phase: RequiresApproval}}

# Each is in a namespace of its own, since one failure is reported on all of a namespace.
unknown-names:
  namespaces: {$b: {}, $c: {}, $d: {}}
  steps:
  - group: {}
  - group: {metadata: {namespace: $b}, spec: {targetNamespaces: [$b]}}
  - group: {metadata: {namespace: $c}, spec: {targetNamespaces: [$c]}}
  - group: {metadata: {namespace: $d}, spec: {targetNamespaces: [$d]}}
  - create:
    - {kind: CatalogSource, metadata: {name: $main, namespace: $b}, spec: &alias {sourceType: grpc, address: "$main.$home.svc:50051"}}
    - {kind: CatalogSource, metadata: {name: $main, namespace: $c}, spec: *alias}
    - {kind: CatalogSource, metadata: {name: $main, namespace: $d}, spec: *alias}
  - subscribe: {spec: {name: $nothing}}
  - subscribe: {metadata: {namespace: $b}, spec: {sourceNamespace: $b, channel: nightly}}
  - subscribe: {metadata: {namespace: $c}, spec: {sourceNamespace: $c, startingCSV: $app.v9}}
  - subscribe: {metadata: {namespace: $d}, spec: {sourceNamespace: $d, source: $nowhere}}
  - await:
      Subscription/$nothing: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*package $nothing*"}]}
      Subscription/$b/$app: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*nightly*"}]}
      Subscription/$c/$app: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*$app.v9*"}]}
      Subscription/$d/$app: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*$nowhere*"}]}

one-failure-blocks-all:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: {channels: [next], replaces: $app.v1}
  steps:
  - install: $app.v1
  - subscribe: {spec: {name: $nothing}}
  - await: {Subscription/$app: {status.conditions: [{type: ResolutionFailed}]}}
  - channel: next
  - snapshot: blocked
  - delete: [Subscription/$nothing]
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]

deprecated-property:
  bundles: {$app.v1: {properties: [{type: olm.deprecated, value: {}}]}}
  steps:
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*deprecated*"}]}}

config:
  embedded: true
  bundles:
    $app.v1:
      container:
        env: [{name: LEVEL, value: info}, {name: KEPT, value: "1"}]
        resources: {requests: {cpu: 1m}, limits: {memory: 128Mi}}
        volumeMounts: [{name: data, mountPath: /data}]
      deployment:
        template:
          metadata: {annotations: {owner: bundle, release: overridden}}
          spec:
            nodeSelector: {absent: label}
            tolerations: [{key: a, operator: Exists}]
            volumes: [{name: data, configMap: {name: absent}}]
  steps:
  - create: [{kind: ConfigMap, metadata: {name: $settings}}]
  - subscribe:
      spec:
        config:
          env: [{name: LEVEL, value: debug}, {name: ADDED, value: "1"}]
          envFrom: [{configMapRef: {name: $settings}}]
          resources: {requests: {memory: 16Mi}}
          nodeSelector: {kubernetes.io/os: linux}
          tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]
          volumes: [{name: data, emptyDir: {}}, {name: extra, emptyDir: {}}]
          volumeMounts: [{name: data, mountPath: /moved}, {name: extra, mountPath: /extra}]
          annotations: {owner: subscription, added: subscription}
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}
  - await: {Deployment/$app: {spec.template.spec.containers.0.env: [{name: ADDED}], status.availableReplicas: 1}}
  - phase: {$app.v1: Succeeded}

config-changed:
  embedded: true
  steps:
  - install: $app.v1
  - patch: {Subscription/$app: {spec: {config: {env: [{name: LEVEL, value: debug}]}}}}
  - await: {Deployment/$app: {spec.template.spec.containers.0.env: [{name: LEVEL}]}}
  - phase: {$app.v1: Succeeded}
