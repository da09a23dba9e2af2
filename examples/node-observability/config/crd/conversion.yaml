apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeobservabilitymachineconfigs.nodeobservability.olm.openshift.io
spec:
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: node-observability-system, name: node-observability-webhook-service, path: /convert}
