apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 5 # a local edit: the shop is busy
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
      - name: web
        image: nginx:1.29
        resources:
          limits:
            memory: 128Mi
