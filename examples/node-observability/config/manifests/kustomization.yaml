resources:
- bases/node-observability.clusterserviceversion.yaml
- ../base
- ../samples
