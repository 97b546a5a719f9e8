# docs/on-call.md is the runbook. alerts.test.yml has each rule firing and quiet.
groups:
  - name: otel-reasoning
    rules:
      # How often something happened in the last five minutes. A counter's first increment creates its series at 1,
      # which increase() never sees. So a series counts in full if it is new, or lower than before a restart, or back
      # after being absent while its process was reporting; only otherwise does increase() count it.
      - record: model:otel_reasoning_repairs:count5m
        expr: |
          sum by (job, gen_ai_provider_name, gen_ai_request_model, otel_reasoning_kind, otel_reasoning_lossy) (
              (last_over_time(otel_reasoning_repairs_total[5m]) unless last_over_time(otel_reasoning_repairs_total[1h] offset 5m))
            or (last_over_time(otel_reasoning_repairs_total[5m]) < last_over_time(otel_reasoning_repairs_total[1h] offset 5m))
            or (
                (last_over_time(otel_reasoning_repairs_total[5m]) unless last_over_time(otel_reasoning_repairs_total[5m] offset 5m))
              and on (job, instance) last_over_time(otel_reasoning_calls_total[5m] offset 5m)
            )
            or increase(otel_reasoning_repairs_total[5m])
          )
      - record: model:otel_reasoning_anomalies:count5m
        expr: |
          sum by (job, gen_ai_provider_name, gen_ai_request_model, otel_reasoning_kind) (
              (last_over_time(otel_reasoning_anomalies_total[5m]) unless last_over_time(otel_reasoning_anomalies_total[1h] offset 5m))
            or (last_over_time(otel_reasoning_anomalies_total[5m]) < last_over_time(otel_reasoning_anomalies_total[1h] offset 5m))
            or (
                (last_over_time(otel_reasoning_anomalies_total[5m]) unless last_over_time(otel_reasoning_anomalies_total[5m] offset 5m))
              and on (job, instance) last_over_time(otel_reasoning_calls_total[5m] offset 5m)
            )
            or increase(otel_reasoning_anomalies_total[5m])
          )
      - record: model:otel_reasoning_outcomes:count5m
        expr: |
          sum by (job, gen_ai_provider_name, gen_ai_request_model, otel_reasoning_outcome) (
              (last_over_time(otel_reasoning_calls_total[5m]) unless last_over_time(otel_reasoning_calls_total[1h] offset 5m))
            or (last_over_time(otel_reasoning_calls_total[5m]) < last_over_time(otel_reasoning_calls_total[1h] offset 5m))
            or (
                (last_over_time(otel_reasoning_calls_total[5m]) unless last_over_time(otel_reasoning_calls_total[5m] offset 5m))
              and on (job, instance) last_over_time(otel_reasoning_calls_total[5m] offset 5m)
            )
            or increase(otel_reasoning_calls_total[5m])
          )
      - record: model:otel_reasoning_calls:count5m
        expr: sum without (otel_reasoning_outcome) (model:otel_reasoning_outcomes:count5m)

      # The three faults whose share of calls is watched. A cured refusal harms nobody, so it is left out.
      - record: model:otel_reasoning_faults:count5m
        labels: {fault: failed_call}
        expr: sum without (otel_reasoning_outcome) (model:otel_reasoning_outcomes:count5m{otel_reasoning_outcome="failed"})
      - record: model:otel_reasoning_faults:count5m
        labels: {fault: lossy_repair}
        expr: |
          sum without (otel_reasoning_kind, otel_reasoning_lossy) (model:otel_reasoning_repairs:count5m{otel_reasoning_lossy="true"})
          or 0 * model:otel_reasoning_calls:count5m
      - record: model:otel_reasoning_faults:count5m
        labels: {fault: anomaly}
        expr: |
          sum without (otel_reasoning_kind) (model:otel_reasoning_anomalies:count5m{otel_reasoning_kind!="cured_refusal"})
          or 0 * model:otel_reasoning_calls:count5m

      - record: model:otel_reasoning_faults:day_before
        expr: sum_over_time(model:otel_reasoning_faults:count5m[1d:5m] offset 5m)
      - record: model:otel_reasoning_calls:day_before
        expr: sum_over_time(model:otel_reasoning_calls:count5m[1d:5m] offset 5m) > 0

      # The share of calls above which a fault alerts. The first line that has a value decides:
      # - One call in ten may fail.
      # - A limit that was exceeded stays, or a lasting fault would become the usual share. Three days outlast a weekend.
      # - Twice the share of the day before, and at least one in twenty. The 5 keeps a few clean calls from setting it.
      # - A model that is new to a running service, as after a failover, is held to that service's share.
      - record: model:otel_reasoning_faults:limit
        expr: |
          0.1 + 0 * model:otel_reasoning_faults:count5m{fault="failed_call"}
          or last_over_time(model:otel_reasoning_faults:exceeded_limit[3d])
          or clamp_min(
              2 * (model:otel_reasoning_faults:day_before + 5) / ignoring (fault) group_left model:otel_reasoning_calls:day_before
            or 0 * model:otel_reasoning_faults:count5m + on (job, fault) group_left
                2 * (sum by (job, fault) (model:otel_reasoning_faults:day_before) + 5)
                / on (job) group_left sum by (job) (model:otel_reasoning_calls:day_before),
            0.05
          )

      # It takes five faults to exceed a limit, and fewer to stay above it, so that thin traffic ends no alert.
      - record: model:otel_reasoning_faults:exceeded_limit
        expr: |
          model:otel_reasoning_faults:limit
            < model:otel_reasoning_faults:count5m / ignoring (fault) group_left () (model:otel_reasoning_calls:count5m > 0)
          and (model:otel_reasoning_faults:count5m >= 5 or last_over_time(model:otel_reasoning_faults:exceeded_limit[10m]))

      # Few enough series to look a week back.
      - record: job:otel_reasoning_kinds:seen
        expr: |
          group by (job, otel_reasoning_kind) (
            model:otel_reasoning_repairs:count5m or model:otel_reasoning_anomalies:count5m
          )

      # Left out: the kinds that only tidy a reply, and those that have an alert of their own below.
      - alert: ReasoningNewKind
        expr: |
          sum by (job, gen_ai_provider_name, gen_ai_request_model, otel_reasoning_kind) (
              model:otel_reasoning_repairs:count5m{
                otel_reasoning_kind!~"normalized_envelope|normalized_reasoning_details|deduplicated_reasoning|normalized_framing"
              }
            or model:otel_reasoning_anomalies:count5m{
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
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            the first {{ $labels.otel_reasoning_kind }} in a week
          dashboard: &dashboard "http://127.0.0.1:3000/d/otel-reasoning?var-service={{ urlquery $labels.job }}\
            &var-provider={{ urlquery $labels.gen_ai_provider_name }}&var-model={{ urlquery $labels.gen_ai_request_model }}"
          action: >-
            Open a trace from the dashboard. Look for a recent change of model, gateway or framework version.
          runbook: docs/on-call.md#reasoningnewkind

      - alert: ReasoningCallsFailing
        expr: last_over_time(model:otel_reasoning_faults:exceeded_limit{fault="failed_call"}[10m])
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            more than one call in ten fails
          dashboard: *dashboard
          action: >-
            Find the error type on the dashboard and open a trace, which has the status, the provider's error code and
            its request id. For a 400 or 422, set OTEL_REASONING_SAVE_REFUSED.
          runbook: docs/on-call.md#reasoningcallsfailing

      - alert: ReasoningLossyShareRising
        expr: last_over_time(model:otel_reasoning_faults:exceeded_limit{fault="lossy_repair"}[10m])
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            over twice the usual lossy repairs per call
          dashboard: *dashboard
          action: >-
            The model is losing part of its history. Find the cause on the dashboard and open a trace, which names the
            line that made the call.
          runbook: docs/on-call.md#reasoninglossysharerising

      - alert: ReasoningAnomalyShareRising
        expr: last_over_time(model:otel_reasoning_faults:exceeded_limit{fault="anomaly"}[10m])
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            over twice the usual anomalies per call
          dashboard: *dashboard
          action: >-
            Users are getting replies that cannot be repaired. Find the kind on the dashboard; raise the token budget,
            mend the server's parser, or route around the provider.
          runbook: docs/on-call.md#reasoninganomalysharerising

      - alert: ReasoningInternalError
        expr: model:otel_reasoning_anomalies:count5m{otel_reasoning_kind="internal_error"} > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.job }}{{ with $labels.gen_ai_request_model }}, calling {{ . }} at {{ $labels.gen_ai_provider_name }}{{ end }}:
            otel_reasoning, a callback or the memory failed
          dashboard: *dashboard
          action: >-
            Calls go on, unrepaired where the fault was. The service's log names the place; if it is the memory,
            check Redis or the SQLite file.
          runbook: docs/on-call.md#reasoninginternalerror

      - alert: ReasoningRepairRejected
        expr: model:otel_reasoning_anomalies:count5m{otel_reasoning_kind="repair_rejected"} > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            the provider refused a repaired history and took the original
          dashboard: *dashboard
          action: >-
            Calls succeed but are sent twice. A trace shows which repairs were made; name the right provider, or put the
            kind in OTEL_REASONING_DISABLE.
          runbook: docs/on-call.md#reasoningrepairrejected

      # A cure is routine when it is paid for once. This is for one that is paid for in every tenth call.
      - alert: ReasoningCuresRepeating
        expr: |
          sum without (otel_reasoning_kind) (model:otel_reasoning_anomalies:count5m{otel_reasoning_kind="cured_refusal"})
            > clamp_min(model:otel_reasoning_calls:count5m / 10, 10)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            refusals that were cured before keep coming
          dashboard: *dashboard
          action: >-
            Calls succeed, with extra requests. Give short-lived workers one memory with OTEL_REASONING_MEMORY, or pin
            the route that the log prints.
          runbook: docs/on-call.md#reasoningcuresrepeating

      - alert: ReasoningRepairSuspended
        expr: model:otel_reasoning_anomalies:count5m{otel_reasoning_kind="suspended_repair"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            a repair that the provider keeps rejecting is held back
          dashboard: *dashboard
          action: >-
            Calls succeed without that repair. The service's log names it; name the right provider, or put the kind in
            OTEL_REASONING_DISABLE.
          runbook: docs/on-call.md#reasoningrepairsuspended

      - alert: ReasoningRejectedHistory
        expr: model:otel_reasoning_anomalies:count5m{otel_reasoning_kind="rejected_history"} > 0
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.job }}, calling {{ $labels.gen_ai_request_model }} at {{ $labels.gen_ai_provider_name }}:
            the provider refuses a conversation's history
          dashboard: *dashboard
          action: >-
            Calls are failing. The service's log says what to set. For more, set OTEL_REASONING_SAVE_REFUSED and give a
            saved request to otel-reasoning check.
          runbook: docs/on-call.md#reasoningrejectedhistory
