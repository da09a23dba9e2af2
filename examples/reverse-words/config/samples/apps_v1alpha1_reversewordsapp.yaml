apiVersion: apps.linuxera.org/v1alpha1
kind: ReverseWordsApp
metadata:
  name: sample
spec:
  replicas: 1
