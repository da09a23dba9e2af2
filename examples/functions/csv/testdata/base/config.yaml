apiVersion: v1
kind: ConfigMap
metadata:
  name: config
data:
  minKubeVersion: 1.30.0
