resources:
- bases/guestbook.clusterserviceversion.yaml
- ../default
- ../samples
