# docs/on-call.md is the runbook. alerts.test.yml has each rule firing and quiet.
groups:
  - name: otel-reasoning
    rules:
      # How often something happened in the last five minutes. A counter's first increment creates its series at 1,
      # which increase() never sees. So a series counts in full if it is new, or lower than before a restart, or back
      # after being absent while its process was reporting; only otherwise does increase() count it.
      - record: job:otel_reasoning_repairs:count5m
        expr: |
          sum by (job, otel_reasoning_kind, otel_reasoning_lossy) (
              (last_over_time(otel_reasoning_repairs_total[5m]) unless last_over_time(otel_reasoning_repairs_total[1h] offset 5m))
            or (last_over_time(otel_reasoning_repairs_total[5m]) < last_over_time(otel_reasoning_repairs_total[1h] offset 5m))
            or (
                (last_over_time(otel_reasoning_repairs_total[5m]) unless last_over_time(otel_reasoning_repairs_total[5m] offset 5m))
              and on (job, instance) last_over_time(otel_reasoning_calls_total[5m] offset 5m)
            )
            or increase(otel_reasoning_repairs_total[5m])
          )
      - record: job:otel_reasoning_anomalies:count5m
        expr: |
          sum by (job, otel_reasoning_kind) (
              (last_over_time(otel_reasoning_anomalies_total[5m]) unless last_over_time(otel_reasoning_anomalies_total[1h] offset 5m))
            or (last_over_time(otel_reasoning_anomalies_total[5m]) < last_over_time(otel_reasoning_anomalies_total[1h] offset 5m))
            or (
                (last_over_time(otel_reasoning_anomalies_total[5m]) unless last_over_time(otel_reasoning_anomalies_total[5m] offset 5m))
              and on (job, instance) last_over_time(otel_reasoning_calls_total[5m] offset 5m)
            )
            or increase(otel_reasoning_anomalies_total[5m])
          )
      - record: job:otel_reasoning_calls:count5m
        expr: |
          sum by (job) (
              (last_over_time(otel_reasoning_calls_total[5m]) unless last_over_time(otel_reasoning_calls_total[1h] offset 5m))
            or (last_over_time(otel_reasoning_calls_total[5m]) < last_over_time(otel_reasoning_calls_total[1h] offset 5m))
            or (
                (last_over_time(otel_reasoning_calls_total[5m]) unless last_over_time(otel_reasoning_calls_total[5m] offset 5m))
              and on (job, instance) last_over_time(otel_reasoning_calls_total[5m] offset 5m)
            )
            or increase(otel_reasoning_calls_total[5m])
          )

      # A cured refusal harms nobody, so it is left out.
      - record: job:otel_reasoning_faults:count5m
        expr: sum by (job) (job:otel_reasoning_anomalies:count5m{otel_reasoning_kind!="cured_refusal"})

      # Few enough series to look a week back.
      - record: job:otel_reasoning_kinds:seen
        expr: |
          group by (job, otel_reasoning_kind) (
            job:otel_reasoning_repairs:count5m or job:otel_reasoning_anomalies:count5m
          )

      # Left out: the kinds that only tidy a reply, and those that have an alert of their own below.
      - alert: ReasoningNewKind
        expr: |
          sum by (job, otel_reasoning_kind) (
              job:otel_reasoning_repairs:count5m{
                otel_reasoning_kind!~"normalized_envelope|normalized_reasoning_details|deduplicated_reasoning|normalized_framing"
              }
            or job:otel_reasoning_anomalies:count5m{
                otel_reasoning_kind!~"internal_error|repair_rejected|rejected_history|cured_refusal|suspended_repair"
              }
          ) > 0
          unless on (job, otel_reasoning_kind) (
              last_over_time(job:otel_reasoning_kinds:seen[7d] offset 5m)
            or last_over_time(otel_reasoning_repairs_total[1h] offset 5m)
            or last_over_time(otel_reasoning_anomalies_total[1h] offset 5m)
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has its first {{ $labels.otel_reasoning_kind }} in a week"
          action: >-
            Find the provider and model on the dashboard and open a trace. Look for a recent change of model,
            gateway or framework version.
          runbook: docs/on-call.md#reasoningnewkind

      # At least five, at least one in twenty calls, and twice the share of the hour before.
      - alert: ReasoningLossyShareRising
        expr: |
          sum by (job) (job:otel_reasoning_repairs:count5m{otel_reasoning_lossy="true"}) >= 5
          and sum by (job) (job:otel_reasoning_repairs:count5m{otel_reasoning_lossy="true"}) / job:otel_reasoning_calls:count5m
            > clamp_min(
                2 * (
                  sum by (job) (sum_over_time(job:otel_reasoning_repairs:count5m{otel_reasoning_lossy="true"}[1h] offset 5m))
                  or 0 * job:otel_reasoning_calls:count5m
                ) / (sum_over_time(job:otel_reasoning_calls:count5m[1h] offset 5m) > 0),
                0.05
              )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has twice the lossy repairs per call of the hour before"
          action: >-
            Models are losing their earlier reasoning. For padded_reasoning, give all workers one memory with
            OTEL_REASONING_MEMORY, or a larger one. For removed_reasoning, look for a failover to a model that refuses it.
          runbook: docs/on-call.md#reasoninglossysharerising

      - alert: ReasoningAnomalyShareRising
        expr: |
          job:otel_reasoning_faults:count5m >= 5
          and job:otel_reasoning_faults:count5m / job:otel_reasoning_calls:count5m
            > clamp_min(
                2 * (
                  sum_over_time(job:otel_reasoning_faults:count5m[1h] offset 5m)
                  or 0 * job:otel_reasoning_calls:count5m
                ) / (sum_over_time(job:otel_reasoning_calls:count5m[1h] offset 5m) > 0),
                0.05
              )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has twice the anomalies per call of the hour before"
          action: >-
            Users are getting replies that cannot be repaired. Find the kind and model on the dashboard; raise the
            token budget, mend the server's parser, or route around the provider.
          runbook: docs/on-call.md#reasoninganomalysharerising

      - alert: ReasoningInternalError
        expr: job:otel_reasoning_anomalies:count5m{otel_reasoning_kind="internal_error"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}: otel_reasoning, a callback or the memory failed"
          action: >-
            Calls go on, unrepaired where the fault was. The service's log names the place; if it is the memory,
            check Redis or the SQLite file.
          runbook: docs/on-call.md#reasoninginternalerror

      - alert: ReasoningRepairRejected
        expr: job:otel_reasoning_anomalies:count5m{otel_reasoning_kind="repair_rejected"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}: a provider refused a repaired history and took the original"
          action: >-
            Calls succeed but are sent twice. A trace shows which repairs were made; name the right provider, or put the
            kind in OTEL_REASONING_DISABLE.
          runbook: docs/on-call.md#reasoningrepairrejected

      # A cure is routine when it is paid for once. This is for one that is paid for in every tenth call.
      - alert: ReasoningCuresRepeating
        expr: |
          sum by (job) (job:otel_reasoning_anomalies:count5m{otel_reasoning_kind="cured_refusal"})
            > clamp_min(job:otel_reasoning_calls:count5m / 10, 10)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} keeps paying for refusals that it has cured before"
          action: >-
            Calls succeed, with extra requests. Give short-lived workers one memory with OTEL_REASONING_MEMORY, or pin
            the route that the log prints.
          runbook: docs/on-call.md#reasoningcuresrepeating

      - alert: ReasoningRepairSuspended
        expr: job:otel_reasoning_anomalies:count5m{otel_reasoning_kind="suspended_repair"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} is holding back a repair that a provider keeps rejecting"
          action: >-
            Calls succeed without that repair. The service's log names it; name the right provider, or put the kind in
            OTEL_REASONING_DISABLE.
          runbook: docs/on-call.md#reasoningrepairsuspended

      - alert: ReasoningRejectedHistory
        expr: job:otel_reasoning_anomalies:count5m{otel_reasoning_kind="rejected_history"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }}: a provider refuses a conversation's history"
          action: >-
            Calls are failing. The service's log says what to set. For more, set OTEL_REASONING_SAVE_REFUSED and give a
            saved request to otel-reasoning check.
          runbook: docs/on-call.md#reasoningrejectedhistory
