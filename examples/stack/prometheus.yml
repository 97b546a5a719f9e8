# Metrics arrive over OTLP, so there is nothing to scrape. `service.name` becomes the label `job`.
global:
  evaluation_interval: 15s

storage:
  tsdb:
    # Pushed batches can overtake each other.
    out_of_order_time_window: 30m

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]
