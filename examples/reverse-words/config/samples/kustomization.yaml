resources:
- apps_v1alpha1_reversewordsapp.yaml
