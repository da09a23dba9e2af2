apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: app.v1.0.0
  annotations:
    alm-examples: |
      [{"apiVersion": "example.com/v1", "kind": "App", "metadata": {"name": "sample"}, "spec": {"size": 1}, "status": {"ready": true}}]
spec:
  displayName: App
  version: 1.0.0
  minKubeVersion: 1.30.0
  installModes: [{type: AllNamespaces, supported: true}]
  install: {strategy: deployment, spec: {deployments: []}}
  customresourcedefinitions:
    owned:
    - name: apps.example.com
      version: v1
      kind: App
      resources: [{kind: Deployment, version: v1, name: ''}]
      specDescriptors: [{path: size}]
      statusDescriptors: [{path: ready}]
