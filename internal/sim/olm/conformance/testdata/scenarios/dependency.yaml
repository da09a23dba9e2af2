# Dependencies, the choice among providers, and conflicts. Where only the choice matters, the plan is left unapproved.

package:
  bundles:
    $app.v1: {properties: [{type: olm.package.required, value: {packageName: $lib, versionRange: "<2.0.0"}}]}
    $lib.v1: {}
    $lib.v2: {replaces: $lib.v1}
  steps:
  - subscribe: {}
  - phase: {$app.v1: Succeeded, $lib.v1: Succeeded}

api:
  bundles:
    $app.v1: {csv: &needs-lib {spec: {customresourcedefinitions: {required: [{name: widgets.$lib.example.com, version: v1, kind: Widget}]}}}}
    $lib.v1: {}
  steps:
  - subscribe: {}
  - phase: {$app.v1: Succeeded, $lib.v1: Succeeded}
  - snapshot: installed
  - delete: [Subscription/$app, ClusterServiceVersion/$app.v1]

transitive:
  embedded: true
  bundles:
    $app.v1: {csv: *needs-lib}
    $lib.v1: {properties: [{type: olm.label.required, value: {label: $storage}}]}
    $db.v1: {properties: [{type: olm.label, value: {label: $storage}}]}
  steps: &plan
  - subscribe: {spec: {installPlanApproval: Manual}}
  - await: {InstallPlan/*: {status.phase: RequiresApproval}}

already-installed:
  bundles:
    $app.v1: {csv: *needs-lib}
    $alt.v1: {api: $lib}
    $lib.v1: {}
  steps:
  - install: $lib.v1
  - install: $app.v1

missing-package:
  bundles: {$app.v1: {properties: [{type: olm.package.required, value: {packageName: $lib, versionRange: ">=2.0.0"}}]}, $lib.v1: {}}
  steps: &unmet
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*$lib*"}]}}

bare-crd-is-no-provider:
  bundles: {$app.v1: {csv: *needs-lib}, $lib.v1: {}}
  steps:
  - catalog: {bundles: [$app.v1]}
  - apply: $lib.v1
  - phase: {$lib.v1: Pending/RequirementsNotMet}
  - delete: [ClusterServiceVersion/$lib.v1]
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*$lib.example.com*"}]}}

# The head cannot be installed, so the entry before it is, and nothing is said about the upgrade.
unmet-in-head:
  bundles:
    $app.v1: {}
    $app.v2: {replaces: $app.v1, csv: *needs-lib}
  steps:
  - install: $app.v1

constraint-all:
  embedded: true
  bundles:
    $app.v1:
      properties:
      - type: olm.constraint
        value:
          all:
            constraints:
            - package: {packageName: $lib, versionRange: ">=1.0.0"}
            - gvk: {group: $db.example.com, version: v1, kind: Widget}
    $db.v1: {}
    $lib.v1: {api: $db}
    $lib.v2: {replaces: $lib.v1}
  steps: *plan

constraint-any:
  embedded: true
  bundles:
    $app.v1:
      properties:
      - type: olm.constraint
        value:
          any:
            constraints:
            - package: {packageName: $absent, versionRange: ">=1.0.0"}
            - gvk: {group: $lib.example.com, version: v1, kind: Widget}
    $lib.v1: {}
  steps: *plan

constraint-not:
  embedded: true
  bundles:
    $app.v1:
      properties:
      - type: olm.constraint
        value:
          all:
            constraints:
            - package: {packageName: $lib, versionRange: ">=1.0.0"}
            - not: {constraints: [{package: {packageName: $lib, versionRange: 2.0.0}}]}
    $lib.v1: {}
    $lib.v2: {replaces: $lib.v1}
  steps: *plan

constraint-cel:
  embedded: true
  bundles:
    $app.v1:
      properties:
      - {type: olm.constraint, value: {cel: {rule: 'properties.exists(p, p.type == "certified" && semver_compare(p.value, "2.0.0") >= 0)'}}}
    $db.v1: {properties: [{type: certified, value: 1.0.0}]}
    $lib.v1: {properties: [{type: certified, value: 2.1.0}]}
  steps: *plan

constraint-unmet:
  bundles:
    $app.v1: {properties: [{type: olm.constraint, value: {failureMessage: install $lib first, cel: {rule: 'properties.exists(p, p.type == "absent")'}}}]}
  steps: *unmet

prefers-own-catalog:
  embedded: true
  bundles: &providers
    $app.v1: {csv: *needs-lib}
    $alt.v1: {api: $lib}
    $lib.v1: {}
  steps:
  - catalog: {bundles: [$app.v1, $lib.v1]}
  - catalog: {name: $extra, bundles: [$alt.v1], source: {spec: {priority: 10}}}
  - subscribe: {spec: {installPlanApproval: Manual}}
  - await: {InstallPlan/*: {status.phase: RequiresApproval}}

prefers-priority:
  embedded: true
  bundles: *providers
  steps:
  - catalog: {bundles: [$app.v1]}
  - catalog: {name: $a, bundles: [$alt.v1]}
  - catalog: {name: $b, bundles: [$lib.v1], source: {spec: {priority: 10}}}
  - subscribe: {spec: {installPlanApproval: Manual}}
  - await: {InstallPlan/*: {status.phase: RequiresApproval}}

prefers-default-channel:
  embedded: true
  bundles:
    $app.v1: {csv: *needs-lib}
    $lib.v1: {}
    $lib.v2: {channels: [alpha]}
  steps: *plan

two-providers-of-an-api:
  bundles: {$app.v1: {}, $alt.v1: {api: $app}}
  steps:
  - install: $app.v1
  - subscribe: {spec: {name: $alt}}
  - await: {Subscription/$alt: {status.conditions: [{reason: ConstraintsNotSatisfiable, message: "*Widget*"}]}}

conflicting-versions:
  bundles:
    $app.v1:
      properties:
      - {type: olm.package.required, value: {packageName: $lib, versionRange: 1.0.0}}
      - {type: olm.package.required, value: {packageName: $db, versionRange: 1.0.0}}
    $db.v1: {properties: [{type: olm.package.required, value: {packageName: $lib, versionRange: 2.0.0}}]}
    $lib.v1: {}
    $lib.v2: {replaces: $lib.v1}
  steps: *unmet
