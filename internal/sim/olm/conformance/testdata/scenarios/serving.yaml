# Webhooks and APIServices. The operator really serves them, so a call proves the Service and the certificates.

admission:
  show: [Widget]
  bundles:
    $app.v1:
      csv: &webhooks
        spec:
          webhookdefinitions:
          - &validating
            type: ValidatingAdmissionWebhook
            generateName: $validate.example.com
            webhookPath: /validate
            deploymentName: $app
            containerPort: 443
            targetPort: 9443
            sideEffects: None
            admissionReviewVersions: [v1]
            rules: &widgets [{apiGroups: [$app.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
          - type: MutatingAdmissionWebhook
            generateName: $mutate.example.com
            webhookPath: /mutate
            deploymentName: $app
            containerPort: 443
            targetPort: 9443
            sideEffects: None
            admissionReviewVersions: [v1]
            rules: *widgets
  steps:
  - install: $app.v1
  - &refused {refuse: {too large: {kind: Widget, metadata: {name: large}, size: 11}}}
  - create: [{kind: Widget, metadata: {name: sample}}]
  - await: {Widget/sample: {size: 5}}
  - snapshot: installed
  - delete: [Subscription/$app, ClusterServiceVersion/$app.v1]
  - gone: [ValidatingWebhookConfiguration/$validate*]

admission-upgraded:
  embedded: true
  bundles:
    $app.v1: {csv: *webhooks}
    $app.v2: {channels: [next], replaces: $app.v1, csv: {spec: {webhookdefinitions: [*validating]}}}
  steps:
  - install: $app.v1
  - channel: next
  - phase: {$app.v2: Succeeded}
  - gone: [ClusterServiceVersion/$app.v1]
  - *refused

admission-restored:
  embedded: true
  bundles: {$app.v1: {csv: *webhooks}}
  steps:
  - install: $app.v1
  - delete: [ValidatingWebhookConfiguration/$validate*]
  - await: {ValidatingWebhookConfiguration/$validate*: {}}
  - *refused

repeated-name:
  embedded: true
  bundles: {$app.v1: {csv: {spec: {webhookdefinitions: [*validating, *validating]}}}}
  steps: &invalid
  - subscribe: {}
  - phase: {$app.v1: Failed/InvalidWebhookDescription}

# Should an OLM accept it, the webhook matches no object.
forbidden-rule:
  embedded: true
  bundles:
    $app.v1:
      csv:
        spec:
          webhookdefinitions:
          - type: ValidatingAdmissionWebhook
            generateName: $validate.example.com
            deploymentName: $app
            sideEffects: None
            admissionReviewVersions: [v1]
            rules: [{apiGroups: [operators.coreos.com], apiVersions: [v1], resources: [nothings], operations: [CREATE]}]
  steps: *invalid

conversion:
  embedded: true
  show: [Widget]
  bundles:
    $app.v1:
      crd:
        spec:
          versions:
          - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
          - {name: v2, served: true, storage: false, schema: *schema}
      csv:
        spec:
          installModes: [{type: AllNamespaces, supported: true}]
          webhookdefinitions:
          - type: ConversionWebhook
            generateName: $convert.example.com
            webhookPath: /convert
            deploymentName: $app
            containerPort: 9443
            sideEffects: None
            admissionReviewVersions: [v1]
            conversionCRDs: [widgets.$app.example.com]
  steps:
  - group: {spec: {targetNamespaces: null}}
  - install: $app.v1
  - create: [{apiVersion: $app.example.com/v2, kind: Widget, metadata: {name: sample}, size: 30}]
  - await: {Widget/sample: {size: 3}}
  - snapshot: installed
  - delete: [Subscription/$app, ClusterServiceVersion/$app.v1]
  - await: {CustomResourceDefinition/widgets.$app.example.com: {spec.conversion.strategy: None}}

api-service:
  embedded: true
  apart: while an APIService is unavailable, discovery fails and no namespace can end
  bundles:
    $app.v1:
      csv: {spec: {apiservicedefinitions: {owned: [{group: $gadgets.example.com, version: v1, kind: Gadget, name: gadgets, deploymentName: $app, containerPort: 8443}]}}}
  steps:
  - install: $app.v1
  - await: {Gadget/served: {}}
  - snapshot: installed
  - delete: [Subscription/$app, ClusterServiceVersion/$app.v1]
  - gone: [APIService/v1.$gadgets.example.com]
