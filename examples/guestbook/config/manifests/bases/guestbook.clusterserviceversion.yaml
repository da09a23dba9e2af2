apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: guestbook.v0.0.0
  namespace: placeholder
  annotations:
    alm-examples: "[]"
    capabilities: Seamless Upgrades
spec:
  displayName: Guestbook
  description: Runs guestbooks, each with a volume and a password.
  version: 0.0.0
  maturity: alpha
  minKubeVersion: 1.29.0
  keywords: [example]
  provider:
    name: slipway
  customresourcedefinitions:
    owned:
    - name: guestbooks.apps.example.com
      version: v1alpha1
      kind: Guestbook
      displayName: Guestbook
      description: Guestbook is a web service that keeps what its visitors write.
  install:
    strategy: deployment
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: SingleNamespace, supported: true}
  - {type: MultiNamespace, supported: true}
  - {type: AllNamespaces, supported: true}
