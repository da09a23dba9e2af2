# What scenarios patch. The words in capitals are filled in from a bundle's name, or from the step.
csv:
  apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  metadata:
    name: PACKAGE.vMAJOR
    annotations: {release: "MAJOR"}
  spec:
    displayName: Widgets
    provider: {name: Example}
    version: MAJOR.0.0
    installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
    customresourcedefinitions:
      owned: [{name: widgets.GROUP, version: v1, kind: Widget}]
    install:
      strategy: deployment
      spec:
        permissions:
        - {serviceAccountName: PACKAGE, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}
        clusterPermissions:
        - {serviceAccountName: PACKAGE, rules: [{apiGroups: [GROUP], resources: [widgets], verbs: [list]}]}
        deployments:
        - name: PACKAGE
          spec:
            selector: {matchLabels: {app: PACKAGE}}
            template:
              metadata: {labels: {app: PACKAGE}}
              spec:
                serviceAccountName: PACKAGE
                terminationGracePeriodSeconds: 1
                containers: [{name: manager, image: $REGISTRY/operator:latest}]

crd:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.GROUP}
  spec:
    group: GROUP
    names: {kind: Widget, plural: widgets}
    scope: Namespaced
    versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}

source:
  kind: CatalogSource
  metadata: {name: SOURCE, namespace: NAMESPACE}
  spec: {sourceType: grpc, image: IMAGE, displayName: Widgets and more, publisher: Example}

group:
  kind: OperatorGroup
  metadata: {name: $group}
  spec: {targetNamespaces: [$home]}

subscription:
  kind: Subscription
  metadata: {name: PACKAGE}
  spec: {name: PACKAGE, channel: stable, source: $main, sourceNamespace: $home}
