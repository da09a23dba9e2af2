---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps.linuxera.org
  resources:
  - reversewordsapps
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps.linuxera.org
  resources:
  - reversewordsapps/finalizers
  verbs:
  - update
- apiGroups:
  - apps.linuxera.org
  resources:
  - reversewordsapps/status
  verbs:
  - patch
