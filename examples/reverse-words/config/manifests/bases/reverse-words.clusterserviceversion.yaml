apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: reverse-words.v0.0.0
  namespace: placeholder
  annotations:
    alm-examples: "[]"
    capabilities: Seamless Upgrades
spec:
  displayName: Reverse Words
  description: Runs a web service that reverses words.
  version: 0.0.0
  maturity: alpha
  minKubeVersion: 1.29.0
  keywords: [example]
  provider:
    name: slipway
  customresourcedefinitions:
    owned:
    - name: reversewordsapps.apps.linuxera.org
      version: v1alpha1
      kind: ReverseWordsApp
      displayName: Reverse Words App
      description: ReverseWordsApp is a web service that reverses words.
  install:
    strategy: deployment
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: SingleNamespace, supported: true}
  - {type: MultiNamespace, supported: true}
  - {type: AllNamespaces, supported: true}
