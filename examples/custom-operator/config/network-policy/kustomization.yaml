resources:
- allow-metrics-traffic.yaml
