resources:
- ../base
patches:
- path: service_ca.yaml
