apiVersion: apps.example.com/v1alpha1
kind: Guestbook
metadata:
  name: sample
spec:
  title: Visitors
