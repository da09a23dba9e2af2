resources:
- v1alpha2.yaml
- v1alpha1.yaml
