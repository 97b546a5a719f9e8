apiVersion: 1
providers:
  - name: otel-reasoning
    type: file
    options:
      path: /etc/grafana/dashboards
