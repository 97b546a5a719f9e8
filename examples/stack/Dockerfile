FROM python:3.13-slim
COPY pyproject.toml README.md /source/
COPY otel_reasoning /source/otel_reasoning
RUN pip install --no-cache-dir "/source[otlp,prometheus,redis,serve]"
USER nobody
# The compose file has a volume here, so that what a relative path names is kept too.
WORKDIR /var/tmp
ENTRYPOINT ["otel-reasoning"]
