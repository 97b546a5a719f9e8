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

  - name: a risen share fires in each minute of a 30-hour fault, for its model alone, and ends with it
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="small"}
        values: 10+10x1920
      - series: otel_reasoning_repairs_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="small", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: 1+1x59 66+6x1799 10861+1x60
      - series: otel_reasoning_anomalies_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="small", otel_reasoning_kind="empty_answer"}
        values: _x60 3+3x1799 5400x60
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="large"}
        values: 1000+1000x1920
      - series: otel_reasoning_repairs_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="large", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: 500+500x1920
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertname!="ReasoningNewKind"}[55m]))
        eval_time: 59m
      - expr: sum by (alertname, gen_ai_request_model) (count_over_time(ALERTS{alertname!="ReasoningNewKind"}[1790m] offset 30s))
        eval_time: 1859m
        exp_samples:
          - {labels: '{alertname="ReasoningLossyShareRising", gen_ai_request_model="small"}', value: 1790}
          - {labels: '{alertname="ReasoningAnomalyShareRising", gen_ai_request_model="small"}', value: 1790}
      - expr: count by (alertname, gen_ai_request_model) (ALERTS{alertname!="ReasoningNewKind"})
        eval_time: 1876m

  - name: a risen share keeps firing when traffic thins, and fires again after a night with none
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="m"}
        values: 20+20x89 1801x3 1802x3 1803x3 1804x3 1805x3 1806x3 1807x3 1808x3 1809x3 1810x3 1811x3 1812x3 1813x3 1814x3 1815x3 1815x599 1835+20x120
      - series: otel_reasoning_repairs_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="m", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: _x60 20+20x29 601x3 602x3 603x3 604x3 605x3 606x3 607x3 608x3 609x3 610x3 611x3 612x3 613x3 614x3 615x3 615x599 635+20x120
    promql_expr_test:
      - expr: sum by (alertname, gen_ai_request_model) (count_over_time(ALERTS{alertname!="ReasoningNewKind"}[80m] offset 30s))
        eval_time: 149m
        exp_samples:
          - {labels: '{alertname="ReasoningLossyShareRising", gen_ai_request_model="m"}', value: 80}
      - expr: count by (alertname, gen_ai_request_model) (ALERTS{alertname!="ReasoningNewKind"})
        eval_time: 700m
      - expr: sum by (alertname, gen_ai_request_model) (count_over_time(ALERTS{alertname!="ReasoningNewKind"}[115m] offset 30s))
        eval_time: 870m
        exp_samples:
          - {labels: '{alertname="ReasoningLossyShareRising", gen_ai_request_model="m"}', value: 115}

  - name: a model that is new to a service is held to the share of that service
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="old"}
        values: 100+100x59 6000x180
      - series: otel_reasoning_repairs_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="old", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: 10+10x59 600x180
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="alike"}
        values: _x60 50+50x180
      - series: otel_reasoning_repairs_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="alike", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: _x60 5+5x180
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="worse"}
        values: _x60 50+50x180
      - series: otel_reasoning_repairs_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="worse", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: _x60 50+50x180
    promql_expr_test:
      - expr: sum by (alertname, gen_ai_request_model) (count_over_time(ALERTS{alertname!="ReasoningNewKind"}[175m] offset 30s))
        eval_time: 240m
        exp_samples:
          - {labels: '{alertname="ReasoningLossyShareRising", gen_ai_request_model="worse"}', value: 175}

  - name: a few clean calls do not make steady padding a rise
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="m"}
        values: 2x29 22+20x90
      - series: otel_reasoning_repairs_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="m", otel_reasoning_kind="padded_reasoning", otel_reasoning_lossy="true"}
        values: _x30 10+10x90
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertname!="ReasoningNewKind"}[120m]))
        eval_time: 120m

  - name: calls that fail from the start fire for as long as they do, whatever the error, and a few failures do not
    interval: 1m
    input_series:
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="a/down&out", otel_reasoning_outcome="clean"}
        values: 30+30x360
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="a/down&out", otel_reasoning_outcome="failed", error_type="openai.RateLimitError"}
        values: 90+90x119 10800x240
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="a/down&out", otel_reasoning_outcome="failed", error_type="openai.APITimeoutError"}
        values: _x120 90+90x179 16200x60
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="busy", otel_reasoning_outcome="clean"}
        values: 200+200x360
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="busy", otel_reasoning_outcome="failed", error_type="openai.RateLimitError"}
        values: 10+10x360
      - series: otel_reasoning_calls_total{job="app", gen_ai_provider_name="deepseek", gen_ai_request_model="idle", otel_reasoning_outcome="failed", error_type="openai.RateLimitError"}
        values: _x30 4x330
    promql_expr_test:
      - expr: sum by (alertname, gen_ai_request_model) (count_over_time(ALERTS{alertname!="ReasoningNewKind"}[295m] offset 30s))
        eval_time: 299m
        exp_samples:
          - {labels: '{alertname="ReasoningCallsFailing", gen_ai_request_model="a/down&out"}', value: 295}
      - expr: count by (alertname, gen_ai_request_model) (ALERTS{alertname!="ReasoningNewKind"})
        eval_time: 316m
    alert_rule_test:
      - alertname: ReasoningCallsFailing
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, fault: failed_call, job: app, gen_ai_provider_name: deepseek, gen_ai_request_model: a/down&out}
            exp_annotations:
              summary: "app, calling a/down&out at deepseek: more than one call in ten fails"
              dashboard: http://127.0.0.1:3000/d/otel-reasoning?var-service=app&var-provider=deepseek&var-model=a%2Fdown%26out
              action: >-
                Find the error type on the dashboard and open a trace, which has the status, the provider's error code and
                its request id. For a 400 or 422, set OTEL_REASONING_SAVE_REFUSED.
              runbook: docs/on-call.md#reasoningcallsfailing
