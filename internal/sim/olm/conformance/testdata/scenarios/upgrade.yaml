# Upgrade edges, the checks on CRDs, and upgrades that get stuck. Most start one by a change of channel.

replaces-hop-by-hop:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: {replaces: $app.v1}
    $app.v3: {replaces: $app.v2}
  steps:
  - subscribe: {spec: {startingCSV: $app.v1, installPlanApproval: Manual}}
  - approve: $app.v1
  - phase: {$app.v1: Succeeded}
  - approve: $app.v2
  - phase: {$app.v2: Succeeded}
  - approve: $app.v3
  - phase: {$app.v3: Succeeded}
  - gone: [ClusterServiceVersion/$app.v2]

starting-csv:
  bundles:
    $app.v1: {}
    $app.v2: {replaces: $app.v1}
    $app.v3: {replaces: $app.v2}
  steps:
  - subscribe: {spec: {startingCSV: $app.v2}}
  - phase: {$app.v3: Succeeded}
  - gone: [ClusterServiceVersion/$app.v2]

skips:
  bundles:
    $app.v1: {}
    $app.v2: {channels: [next], replaces: $app.v1}
    $app.v3: {channels: [next], replaces: $app.v1, skips: [$app.v2]}
  steps: &to-v3
  - install: $app.v1
  - channel: next
  - phase: {$app.v3: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]

skip-range:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: {channels: [next], replaces: $app.v1}
    $app.v3: {channels: [next], replaces: $app.v2, skipRange: ">=1.0.0 <3.0.0"}
  steps: *to-v3

versions-are-not-compared:
  embedded: true
  bundles:
    $app.v2: {}
    $app.v1: {channels: [next], skips: [$app.v2]}
  steps:
  - install: $app.v2
  - channel: next
  - phase: {$app.v1: Succeeded}
  - gone: [ClusterServiceVersion/$app.v2]

no-edge:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: {channels: [next]}
  steps:
  - install: $app.v1
  - channel: next

# The CRD gains a version, the Deployment gets another name, and only the old bundle has a ConfigMap.
changed-objects:
  show: [Widget]
  bundles:
    $app.v1: {objects: [{kind: ConfigMap, metadata: {name: $old}}, {kind: ConfigMap, metadata: {name: $both}}]}
    $app.v2:
      channels: [next]
      replaces: $app.v1
      objects: [{kind: ConfigMap, metadata: {name: $both}}]
      crd:
        spec:
          versions:
          - {name: v1, served: true, storage: false, schema: &schema {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
          - &v2 {name: v2, served: true, storage: true, schema: *schema}
      csv:
        spec:
          install:
            spec:
              deployments:
              - name: $renamed
                spec:
                  selector: {matchLabels: {app: renamed}}
                  template:
                    metadata: {labels: {app: renamed}}
                    spec: {serviceAccountName: $app, containers: [{name: manager, image: "$REGISTRY/operator:latest"}]}
  steps:
  - install: $app.v1
  - create: &widget [{kind: Widget, metadata: {name: sample}, size: 7}]
  - channel: next
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1, Deployment/$app]

crd-invalidates-object:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2:
      channels: [next]
      replaces: $app.v1
      crd: {spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, maximum: 5}}}}}]}}
  steps:
  - install: $app.v1
  - create: *widget
  - channel: next
  - await: {InstallPlan/*: {status.phase: Failed, status.conditions: [{message: "*size*"}]}}
  - &failed {await: {Subscription/$app: {status.conditions: [{type: InstallPlanFailed}]}}}
  - &stuck {await: {Subscription/$app: {status.conditions: [{type: ResolutionFailed}]}}}

crd-drops-stored-version:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2:
      channels: [next]
      replaces: $app.v1
      crd: {spec: {versions: [*v2]}}
      csv: {spec: {customresourcedefinitions: {owned: [{name: widgets.$app.example.com, version: v2, kind: Widget}]}}}
  steps:
  - install: $app.v1
  - channel: next
  - await: {InstallPlan/*: {status.phase: Failed, status.conditions: [{message: "*stored*"}]}}
  - *failed
  - *stuck

changed-selector:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2:
      channels: [next]
      replaces: $app.v1
      deployment: {selector: {matchLabels: {tier: new}}, template: {metadata: {labels: {tier: new}}}}
  steps:
  - install: $app.v1
  - channel: next
  - await: {ClusterServiceVersion/$app.v2: {status.conditions: [{phase: Failed, reason: InstallComponentFailed}, {phase: Pending, reason: NeedsReinstall}]}}
  - phase: {$app.v1: Replacing/BeingReplaced}
  - delete: [Deployment/$app]
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]

install-mode-dropped:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: {channels: [next], replaces: $app.v1, csv: {spec: {installModes: [{type: AllNamespaces, supported: true}]}}}
  steps:
  - install: $app.v1
  - channel: next
  - phase: {$app.v2: Failed/UnsupportedOperatorGroup}
  - *stuck

new-pod-crashes:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: &crashing
      channels: [next]
      replaces: $app.v1
      container: {args: [crash], readinessProbe: {tcpSocket: {port: 8080}}}
      deployment: {progressDeadlineSeconds: 5}
  steps:
  - install: $app.v1
  - channel: next
  - phase: {$app.v2: Failed/InstallCheckFailed}
  - *stuck

fail-forward:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: *crashing
    $app.v3: {channels: [fixed], replaces: $app.v2}
  steps:
  - group: {spec: {upgradeStrategy: TechPreviewUnsafeFailForward}}
  - install: $app.v1
  - channel: next
  - phase: {$app.v2: Failed/InstallCheckFailed}
  - channel: fixed
  - phase: {$app.v3: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1, ClusterServiceVersion/$app.v2]

not-upgradeable:
  embedded: true
  bundles: &next
    $app.v1: {}
    $app.v2: {channels: [next], replaces: $app.v1}
  steps:
  - install: $app.v1
  - &hold
    patch:
      OperatorCondition/$app.v1:
        spec: {conditions: [{type: Upgradeable, status: "False", reason: Migrating, message: busy, lastTransitionTime: "2026-01-01T00:00:00Z"}]}
  - await: &mirrored {OperatorCondition/$app.v1: {status.conditions: [{type: Upgradeable, status: "False"}]}}
  - channel: next
  - phase: {$app.v2: Pending/OperatorConditionNotUpgradeable}
  - *stuck
  - snapshot: held
  - patch:
      OperatorCondition/$app.v1:
        spec: {conditions: [{type: Upgradeable, status: "True", reason: Migrated, message: done, lastTransitionTime: "2026-01-01T00:00:01Z"}]}
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]

not-upgradeable-overridden:
  embedded: true
  bundles: *next
  steps:
  - install: $app.v1
  - *hold
  - await: *mirrored
  - channel: next
  - phase: {$app.v2: Pending/OperatorConditionNotUpgradeable}
  - patch: {OperatorCondition/$app.v1: {spec: {overrides: [{type: Upgradeable, status: "True", reason: Approved, message: go on}]}}}
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]
