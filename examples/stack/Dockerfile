FROM python:3.13-slim
COPY pyproject.toml README.md /source/
COPY otel_reasoning /source/otel_reasoning
RUN pip install --no-cache-dir "/source[otlp,prometheus,redis,serve]"
USER nobody
ENTRYPOINT ["otel-reasoning"]
