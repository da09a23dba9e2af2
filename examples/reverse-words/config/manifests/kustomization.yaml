resources:
- bases/reverse-words.clusterserviceversion.yaml
- ../default
- ../samples
