apiVersion: v1
kind: Service
metadata:
  name: webhook-service
  namespace: system
spec:
  selector:
    app.kubernetes.io/name: node-observability
    control-plane: controller-manager
  ports:
  - {port: 443, targetPort: 9443}
