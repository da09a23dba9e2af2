version: 1.2.0
tagPrefix: operator/
manifests:
  kustomize: config/manifests
  extraServiceAccounts: [agent]
build:
  name: example.com/operator
  main: ./cmd
  base: example.com/base:1
  ldflags: -X main.version={version}
  tags: [netgo]
  entrypoint: [/manager]
  workdir: /
  files: [{from: assets, to: /assets}]
images: [{name: example.com/app, main: ./cmd/app}]
generators:
  disabled: true
  paths: [./api/...]
  commands: [crd paths=./api/... output:dir=deploy/crds]
  embeddedMetadata: true
  trimDescriptions: true
install:
  namespace: shop
  mode: OwnNamespace
  profile: openshift
  env: {DEBUG: "true"}
  args: [--verbose]
prerequisites: [hack/crds]
simulate: [cert-manager]
samples:
  files: [hack/samples]
  exclude: [Backup]
  ready: {Cart: Available}
assertions:
- {apiVersion: v1, kind: Service, name: cart, namespace: shop, cel: size(self.spec.ports) == 1}
- command: [./hack/check]
accept: [{rule: pod-security, match: Cart, reason: It needs root.}]
timing: {quiet: 2s, soak: 5s, patience: 1m}
publish:
  image: example.com/operator
  bundleImage: example.com/bundle
  catalogImage: example.com/catalog:latest
  catalog: fbc
  platforms: [linux/amd64, linux/arm64]
pipeline:
  mutators: [{image: set-labels, configMap: {team: a}}]
  validators: [{script: hack/check.ts, files: [policy.yaml]}]
releases:
  v0.9.0:
    manifests: {bundle: bundle}
    build: {main: ./main.go}
