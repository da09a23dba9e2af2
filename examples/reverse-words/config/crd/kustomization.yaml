resources:
- bases/apps.linuxera.org_reversewordsapps.yaml
