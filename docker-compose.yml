# Jaeger, Prometheus, Alertmanager and Grafana for one machine. Anyone can read them, so ports stay on loopback.
#   docker compose up                                      the stack
#   docker compose --profile demo up                       the stack, with the demo as a source of traffic
#   UPSTREAM=https://… docker compose --profile proxy up   the stack, with the proxy on http://127.0.0.1:8787/v1
name: otel-reasoning

services:
  jaeger:
    image: jaegertracing/jaeger:2.19.0
    ports:
      - 127.0.0.1:16686:16686
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318

  prometheus:
    image: prom/prometheus:v3.13.1
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
      - --web.external-url=http://127.0.0.1:9090
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./examples/stack/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./examples/stack/alerts.yml:/etc/prometheus/alerts.yml:ro
    depends_on: [alertmanager]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports:
      - 127.0.0.1:9093:9093
    volumes:
      - ./examples/stack/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro

  grafana:
    image: grafana/grafana:13.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/otel-reasoning.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./examples/stack/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./examples/stack/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./examples/stack/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on: [prometheus, jaeger]

  demo:
    profiles: [demo]
    build: &build
      context: .
      dockerfile: examples/stack/Dockerfile
    command: [demo, --duration, "3600"]
    environment: &exporting
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
      OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: http://prometheus:9090/api/v1/otlp/v1/metrics
      OTEL_METRIC_EXPORT_INTERVAL: "10000"
      PYTHONUNBUFFERED: "1"
    depends_on: [prometheus, jaeger]

  proxy:
    profiles: [proxy]
    build: *build
    # With no UPSTREAM, the command says so and stops.
    command: [serve, --host, 0.0.0.0, --upstream, "${UPSTREAM:-}"]
    environment:
      <<: *exporting
      OTEL_REASONING_CONFIG: /etc/otel-reasoning.toml
      # Passed on if they are set.
      OTEL_REASONING_PROVIDER:
      OTEL_REASONING_MODE:
      OTEL_REASONING_MEMORY:
      OTEL_REASONING_ENABLE:
      OTEL_REASONING_DISABLE:
      OTEL_REASONING_SAVE_REFUSED:
      OTEL_REASONING_LOG:
      OTEL_REASONING_GEN_AI_TELEMETRY:
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT:
    volumes:
      # Saved requests and an SQLite memory outlive the container under /var/tmp, which is its working directory.
      - proxy-files:/var/tmp
      - type: bind
        source: ${OTEL_REASONING_CONFIG:-./examples/stack/settings.toml}
        target: /etc/otel-reasoning.toml
        read_only: true
        bind: {create_host_path: false}
    ports:
      - 127.0.0.1:8787:8787
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8787/healthz')"]
    # Longer than the proxy waits for open streams.
    stop_grace_period: 11m
    depends_on: [prometheus, jaeger]

volumes:
  proxy-files:
