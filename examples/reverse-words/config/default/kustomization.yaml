namespace: reverse-words-system
namePrefix: reverse-words-
resources:
- ../crd
- ../rbac
- ../manager
