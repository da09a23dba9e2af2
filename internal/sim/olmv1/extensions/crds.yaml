# The two kinds of OLM v1, as its standard feature set has them. A test holds their fields to upstream's CRDs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercatalogs.olm.operatorframework.io
spec:
  group: olm.operatorframework.io
  scope: Cluster
  names: {kind: ClusterCatalog, listKind: ClusterCatalogList, plural: clustercatalogs, singular: clustercatalog}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: LastUnpacked, type: date, jsonPath: .status.lastUnpacked}
    - {name: Serving, type: string, jsonPath: '.status.conditions[?(@.type=="Serving")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [metadata, spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [source]
            properties:
              availabilityMode: {type: string, default: Available, enum: [Unavailable, Available]}
              priority: {type: integer, format: int32, default: 0, minimum: -2147483648, maximum: 2147483647}
              source:
                type: object
                required: [type]
                x-kubernetes-validations:
                - {rule: has(self.image), message: a source of type Image needs an image}
                properties:
                  type: {type: string, enum: [Image]}
                  image:
                    type: object
                    required: [ref]
                    x-kubernetes-validations:
                    - {rule: "!self.ref.contains('@') || !has(self.pollIntervalMinutes)", message: an image with a digest cannot be polled}
                    properties:
                      pollIntervalMinutes: {type: integer, minimum: 1}
                      ref:
                        type: string
                        maxLength: 1000
                        x-kubernetes-validations:
                        - rule: self.matches('^[a-zA-Z0-9][a-zA-Z0-9.:-]*/[a-z0-9][a-z0-9._/-]*[:@].+$')
                          message: the image needs a registry, a repository, and a tag or a digest
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterextensions.olm.operatorframework.io
spec:
  group: olm.operatorframework.io
  scope: Cluster
  names: {kind: ClusterExtension, listKind: ClusterExtensionList, plural: clusterextensions, singular: clusterextension}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Installed Bundle, type: string, jsonPath: .status.install.bundle.name}
    - {name: Version, type: string, jsonPath: .status.install.bundle.version}
    - {name: Installed, type: string, jsonPath: ".status.conditions[?(@.type=='Installed')].status"}
    - {name: Progressing, type: string, jsonPath: ".status.conditions[?(@.type=='Progressing')].status"}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [namespace, source]
            properties:
              namespace:
                type: string
                maxLength: 63
                x-kubernetes-validations:
                - {rule: self == oldSelf, message: namespace is immutable}
                - {rule: "!format.dns1123Label().validate(self).hasValue()", message: namespace must be a DNS label}
              serviceAccount:
                type: object
                minProperties: 1
                properties:
                  name:
                    type: string
                    minLength: 1
                    maxLength: 253
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: name is immutable}
                    - &subdomain {rule: "!format.dns1123Subdomain().validate(self).hasValue()", message: it must be a DNS subdomain}
              install:
                type: object
                x-kubernetes-validations:
                - {rule: has(self.preflight), message: install needs a preflight}
                properties:
                  preflight:
                    type: object
                    required: [crdUpgradeSafety]
                    properties:
                      crdUpgradeSafety:
                        type: object
                        required: [enforcement]
                        properties:
                          enforcement: {type: string, enum: [None, Strict]}
              source:
                type: object
                required: [sourceType]
                x-kubernetes-validations:
                - {rule: has(self.catalog), message: a source of type Catalog needs a catalog}
                properties:
                  sourceType: {type: string, enum: [Catalog]}
                  catalog:
                    type: object
                    required: [packageName]
                    properties:
                      packageName:
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                        - {rule: self == oldSelf, message: packageName is immutable}
                        - *subdomain
                      version: {type: string, maxLength: 64}
                      channels:
                        type: array
                        maxItems: 256
                        items: {type: string, maxLength: 253, x-kubernetes-validations: [*subdomain]}
                      upgradeConstraintPolicy: {type: string, default: CatalogProvided, enum: [CatalogProvided, SelfCertified]}
                      selector:
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          matchLabels: {type: object, additionalProperties: {type: string}}
                          matchExpressions:
                            type: array
                            x-kubernetes-list-type: atomic
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: {type: string}
                                operator: {type: string}
                                values: {type: array, x-kubernetes-list-type: atomic, items: {type: string}}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
