---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - replica.example.com
  resources:
  - customoperators
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - replica.example.com
  resources:
  - customoperators/finalizers
  verbs:
  - update
- apiGroups:
  - replica.example.com
  resources:
  - customoperators/status
  verbs:
  - patch
