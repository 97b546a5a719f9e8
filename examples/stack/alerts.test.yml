# promtool test rules alerts.test.yml. Each test lists every alert that fires at the given times.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: steady repairs, steady lossy padding and an old fault are quiet, also across restarts
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app", instance="same"}
        values: 10+10x59 stale _ 10+10x57
      - series: otel_reasoning_repairs_total{job="app", instance="same", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: 20+20x59 stale _ 20+20x57
      - series: otel_reasoning_anomalies_total{job="app", instance="same", otel_reasoning_kind="empty_answer"}
        values: 2+2x59 stale _ 2+2x57
      - series: otel_reasoning_anomalies_total{job="app", instance="same", otel_reasoning_kind="internal_error"}
        values: 1x59 stale
      - series: otel_reasoning_calls_total{job="pods", instance="old"}
        values: 10+10x59 stale
      - series: otel_reasoning_calls_total{job="pods", instance="new"}
        values: _x60 10+10x59
      - series: otel_reasoning_repairs_total{job="pods", instance="old", otel_reasoning_kind="merged_reasoning_item", otel_reasoning_lossy="false"}
        values: 30+30x59 stale
      - series: otel_reasoning_repairs_total{job="pods", instance="new", otel_reasoning_kind="merged_reasoning_item", otel_reasoning_lossy="false"}
        values: _x60 30+30x59
    promql_expr_test:
      - expr: count(count_over_time(ALERTS[110m]))
        eval_time: 119m

  - name: a gap in collection does not make an old fault new
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app"}
        values: 10+10x29 _x20 510+10x20
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="repair_rejected"}
        values: 1x29 _x20 1x20
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="rejected_history"}
        values: 3x29 _x20 3x20
    promql_expr_test:
      - expr: count(count_over_time(ALERTS[60m]))
        eval_time: 70m

  - name: a kind that is new for a service fires on its first increment, and then stops
    interval: 1m
    input_series:
      - series: otel_reasoning_repairs_total{job="app", otel_reasoning_kind="unpacked_array_delta", otel_reasoning_lossy="false"}
        values: _x30 1x30
      - series: otel_reasoning_repairs_total{job="app", otel_reasoning_kind="normalized_envelope", otel_reasoning_lossy="false"}
        values: _x30 1x30
      - series: otel_reasoning_repairs_total{job="other", otel_reasoning_kind="unpacked_array_delta", otel_reasoning_lossy="false"}
        values: 1+1x60
      - series: otel_reasoning_anomalies_total{job="other", otel_reasoning_kind="leaked_markup"}
        values: _x30 1x30
    promql_expr_test:
      - expr: count by (alertname, job, otel_reasoning_kind) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="ReasoningNewKind", job="app", otel_reasoning_kind="unpacked_array_delta"}', value: 1}
          - {labels: '{alertname="ReasoningNewKind", job="other", otel_reasoning_kind="leaked_markup"}', value: 1}
      - expr: count(ALERTS)
        eval_time: 40m

  - name: a kind that was seen yesterday is not new
    interval: 1m
    input_series:
      - series: otel_reasoning_repairs_total{job="app", otel_reasoning_kind="restored_reasoning", otel_reasoning_lossy="false"}
        values: 1x10 stale _x1500 1x10
    promql_expr_test:
      - expr: count(count_over_time(ALERTS[1d]))
        eval_time: 1520m

  - name: shares that rise fire, from a steady level or from nothing
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app"}
        values: 100+100x70
      - series: otel_reasoning_repairs_total{job="app", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: 10+10x59 660+60x10
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="empty_answer"}
        values: _x60 40x10
    promql_expr_test:
      - expr: count(ALERTS)
        eval_time: 59m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 63m
        exp_samples:
          - {labels: '{alertname="ReasoningLossyShareRising"}', value: 1}
          - {labels: '{alertname="ReasoningAnomalyShareRising"}', value: 1}
          - {labels: '{alertname="ReasoningNewKind"}', value: 1}

  - name: more traffic at the same share is quiet
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app"}
        values: 10+10x59 700+100x10
      - series: otel_reasoning_repairs_total{job="app", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: 5+5x59 350+50x10
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="empty_answer"}
        values: 1+1x59 70+10x10
    promql_expr_test:
      - expr: count(count_over_time(ALERTS[60m]))
        eval_time: 70m

  - name: each fault fires on its first increment, on a later one, and on the first after a restart
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app"}
        values: 100+100x49 100+100x30
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="internal_error"}
        values: _x10 1x19 2x19 stale _x19 1x9
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="repair_rejected"}
        values: _x10 1x19 2x19 stale _x19 2x9
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="rejected_history"}
        values: _x10 1x19 2x19 stale _x19 3x9
    promql_expr_test:
      - &all_three
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="ReasoningInternalError"}', value: 1}
          - {labels: '{alertname="ReasoningRepairRejected"}', value: 1}
          - {labels: '{alertname="ReasoningRejectedHistory"}', value: 1}
      - {expr: count(ALERTS), eval_time: 25m}
      - {<<: *all_three, eval_time: 31m}
      - {expr: count(ALERTS), eval_time: 65m}
      - {<<: *all_three, eval_time: 71m}

  - name: routine cures page nobody, even in a burst, and nor does one retry that went as written
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app"}
        values: 20+20x90
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="cured_refusal"}
        values: _x30 40x20 41x38
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="suspended_repair"}
        values: _x70 1x20
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing"}[80m]))
        eval_time: 89m

  - name: cures that are paid for again and again fire, and so does a lasting suspension
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app"}
        values: 20+20x60
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="cured_refusal"}
        values: 10+10x60
      - series: otel_reasoning_anomalies_total{job="app", otel_reasoning_kind="suspended_repair"}
        values: 1+1x60
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="ReasoningCuresRepeating"}', value: 1}
          - {labels: '{alertname="ReasoningRepairSuspended"}', value: 1}
