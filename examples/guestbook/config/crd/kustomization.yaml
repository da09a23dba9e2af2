resources:
- bases/apps.example.com_guestbooks.yaml
