# CatalogSources and PackageManifests.

image:
  show: [PackageManifest]
  bundles:
    $app.v1: {channels: [stable, fast]}
    $app.v2: {channels: [stable, fast], replaces: $app.v1}
    $app.v3: {channels: [fast], replaces: $app.v2}
    $lib.v1:
      csv:
        metadata: {labels: {operatorframework.io/arch.arm64: supported, tier: gold}}
        spec: {keywords: [library], provider: {url: example.com}}
  steps:
  - catalog: {source: {metadata: {labels: {team: blue}}}}
  - await: {PackageManifest/$app: {status.channels.0.name: fast}}

address:
  namespaces: {$store: {}}
  show: [PackageManifest]
  steps:
  - catalog: {namespace: $store}
  - create: [{kind: CatalogSource, metadata: {name: $main}, spec: {sourceType: grpc, address: "$main.$store.svc:50051"}}]
  - install: $app.v1

extract-content:
  steps:
  - catalog: {bare: true, source: {spec: {grpcPodConfig: {extractContent: {catalogDir: /configs}}}}}
  - install: $app.v1

restricted-namespace:
  namespaces: {$strict: {pod-security.kubernetes.io/enforce: restricted}}
  steps:
  - catalog: {namespace: $strict, source: {spec: {secrets: [$login]}}}

new-image:
  bundles: &two
    $app.v1: {}
    $app.v2: {replaces: $app.v1}
  steps:
  - catalog: {bundles: [$app.v1]}
  - install: $app.v1
  - catalog: {}
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]

polling:
  bundles: *two
  show: [PackageManifest]
  steps:
  - catalog: {bundles: [$app.v1], source: {spec: {updateStrategy: {registryPoll: {interval: 15s}}}}}
  - install: $app.v1
  - catalog: {sameTag: true}
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]
  - await:
      CatalogSource/$main: {status.latestImageRegistryPoll: "*"}
      PackageManifest/$app: {status.channels.0.currentCSV: $app.v2}

# Without polling, a tag that was pushed again counts only once the pod is made anew.
pod-deleted:
  embedded: true
  bundles: *two
  steps:
  - catalog: {bundles: [$app.v1]}
  - install: $app.v1
  - catalog: {sameTag: true}
  - snapshot: after the push
  - delete: [Pod/$main-*]
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]

invalid-spec:
  steps:
  - create:
    - {kind: CatalogSource, metadata: {name: $empty}, spec: {sourceType: grpc}}
    - {kind: CatalogSource, metadata: {name: $unknown}, spec: {sourceType: http}}
  - await:
      CatalogSource/$empty: {status.reason: SpecInvalidError}
      CatalogSource/$unknown: {status.reason: SpecInvalidError}

invalid-interval:
  steps:
  - catalog: {source: {spec: {updateStrategy: {registryPoll: {interval: often}}}}}

# A catalog that nobody subscribes to blocks the namespace all the same.
unreachable:
  steps:
  - create: [{kind: CatalogSource, metadata: {name: $broken}, spec: {sourceType: grpc, address: "$main.$home.svc:1"}}]
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{type: ResolutionFailed, reason: ErrorPreventedResolution, message: "*$broken*"}]}}
  - snapshot: blocked
  - delete: [CatalogSource/$broken]
  - phase: {$app.v1: Succeeded}

image-missing:
  show: [PackageManifest]
  steps:
  - catalog: {name: $good}
  - create: [{kind: CatalogSource, metadata: {name: $main}, spec: {sourceType: grpc, image: "$REGISTRY/absent:1"}}]
  - await: {CatalogSource/$main: {status.connectionState.lastObservedState: TRANSIENT_FAILURE}}
  - subscribe: {}
  - await: {Subscription/$app: {status.conditions: [{type: ResolutionFailed, reason: ErrorPreventedResolution}]}}

other-namespace:
  namespaces: {$store: {}}
  show: [PackageManifest]
  steps:
  - catalog: {namespace: $store}
  - subscribe: {spec: {sourceNamespace: $store}}
  - await: {Subscription/$app: {status.conditions: [{type: ResolutionFailed, reason: ConstraintsNotSatisfiable}]}}

# The global catalog is given by address, so that it is never unready for others.
global:
  embedded: true
  apart: every namespace sees a global catalog
  namespaces: {$store: {}, $closed: {}}
  show: [PackageManifest]
  steps:
  - catalog: {namespace: $store}
  - group: {}
  - group:
      metadata: {namespace: $closed, annotations: {olm.operatorframework.io/exclude-global-namespace-resolution: "true"}}
      spec: {targetNamespaces: [$closed]}
  - create: [{kind: CatalogSource, metadata: {name: $global, namespace: olm}, spec: {sourceType: grpc, address: "$main.$store.svc:50051"}}]
  - await: {PackageManifest/$app: {status.catalogSourceNamespace: olm}}
  - subscribe: {spec: {source: $global, sourceNamespace: olm}}
  - subscribe: {metadata: {namespace: $closed}, spec: {source: $global, sourceNamespace: olm}}
  - phase: {$app.v1: Succeeded}
  - await: {Subscription/$closed/$app: {status.conditions: [{type: ResolutionFailed}]}}

deprecations:
  show: [PackageManifest]
  steps:
  - catalog:
      deprecations:
      - {reference: {schema: olm.package}, message: the package is ending}
      - {reference: {schema: olm.channel, name: stable}, message: the channel is ending}
      - {reference: {schema: olm.bundle, name: $app.v1}, message: the bundle is ending}
  - install: $app.v1
  - await:
      Subscription/$app:
        status.conditions:
        - {type: PackageDeprecated, message: "*the package is ending*"}
        - {type: ChannelDeprecated, message: "*the channel is ending*"}
        - {type: BundleDeprecated, message: "*the bundle is ending*"}

deprecation-ends-with-upgrade:
  embedded: true
  bundles:
    $app.v1: {}
    $app.v2: {channels: [next], replaces: $app.v1}
  steps:
  - catalog: {deprecations: [{reference: {schema: olm.bundle, name: $app.v1}, message: the bundle is ending}]}
  - install: $app.v1
  - await: {Subscription/$app: {status.conditions: [{type: BundleDeprecated}]}}
  - channel: next
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]
