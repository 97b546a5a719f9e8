"""The library never installs a provider or an exporter; the application does, once. These two print to the console."""

from endpoint import API_KEY, BASE_URL, MODEL
from openai import OpenAI
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

from otel_reasoning import wrap

resource = Resource.create({"service.name": "example"})
tracer_provider = TracerProvider(resource=resource)
tracer_provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
trace.set_tracer_provider(tracer_provider)
metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(ConsoleMetricExporter())], resource))

client = wrap(OpenAI(base_url=BASE_URL, api_key=API_KEY))
client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": "What is the capital of Ireland?"}])
