apiVersion: v1
kind: Secret
metadata:
  namespace: test
  name: example
type: Opaque
data:
  required: ZGF0YQ==
