route:
  receiver: team
  group_by: [alertname, job, gen_ai_provider_name, gen_ai_request_model]
  # Well under the five minutes for which a single fault keeps its alert firing.
  group_wait: 10s
  group_interval: 1m

receivers:
  # Alerts show at http://127.0.0.1:9093. To be told of them, add for example:
  #   webhook_configs:
  #     - url: https://example.org/alerts
  - name: team
