apiVersion: replica.example.com/v1alpha1
kind: CustomOperator
metadata:
  labels:
    app.kubernetes.io/name: custom-operator
    app.kubernetes.io/managed-by: kustomize
  name: customoperator-sample
spec:
  replicas: 1
  deploymentName: custom-operator-deployment
