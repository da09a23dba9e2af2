# This rule is not used by the project custom-operator itself.
# It is provided to allow the cluster admin to help manage permissions for users.
#
# Grants read-only access to replica.example.com resources.
# This role is intended for users who need visibility into these resources
# without permissions to modify them. It is ideal for monitoring purposes and limited-access viewing.

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: custom-operator
    app.kubernetes.io/managed-by: kustomize
  name: customoperator-viewer-role
rules:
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
  - customoperators/status
  verbs:
  - get
