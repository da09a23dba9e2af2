apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: cache.v0.0.0
spec:
  description: Runs caches.
