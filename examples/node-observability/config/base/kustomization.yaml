# All but the webhook's certificate, which comes from OLM or, in ../default, from OpenShift's service CA.
namespace: node-observability-system
namePrefix: node-observability-
resources:
- ../crd
- ../rbac
- ../manager
- ../webhook
