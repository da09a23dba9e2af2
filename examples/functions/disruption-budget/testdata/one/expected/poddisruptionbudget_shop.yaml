apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop
spec:
  selector:
    matchLabels:
      app: shop
  maxUnavailable: 25%
