# What goes into the OLM bundle.
resources:
- bases/custom-operator.clusterserviceversion.yaml
- ../default
- ../scorecard
- ../samples
