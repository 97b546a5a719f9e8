"""Prints dashboards/otel-reasoning.json. Run `make dashboard` after changing this file."""

import json
import re
from itertools import count
from urllib.parse import quote

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as common_models
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from otel_reasoning import kinds

PROMETHEUS = common_models.DataSourceRef(type_val="prometheus", uid="prometheus")
KIND, PROVIDER, MODEL = "otel_reasoning_kind", "gen_ai_provider_name", "gen_ai_request_model"
CAUSE, ERROR = "otel_reasoning_cause", "error_type"
FILTERS = f'job=~"$service", {PROVIDER}=~"$provider", {MODEL}=~"$model"'
NOT_TIDYING = f'{KIND}!~"{"|".join(name for name, kind in kinds.KINDS.items() if kind.tidy)}"'
LOSSY, LOSSLESS = 'otel_reasoning_lossy="true"', 'otel_reasoning_lossy="false"'
FAILED = 'otel_reasoning_outcome="failed"'
CURED, NOT_CURED = (f'{KIND}{operator}"{kinds.CURED_REFUSAL.name}"' for operator in ("=", "!="))
panel_ids = count(1)


def counted(counter, *matchers, by=(), window="5m"):
    """increase() misses a counter's first increment, so a new series counts in full."""
    series = f"otel_reasoning_{counter}_total{{{', '.join((FILTERS, *matchers))}}}"
    new = f"last_over_time({series}[{window}]) unless last_over_time({series}[1h] offset {window})"
    return f"sum by ({', '.join(by)}) (({new}) or increase({series}[{window}]))"


def percentile(histogram, share):
    buckets = f"rate(gen_ai_client_operation_{histogram}_seconds_bucket{{{FILTERS}}}[5m])"
    return f"histogram_quantile({share}, sum by (le, {MODEL}) ({buckets}))"


def variable(name):
    return f"${{{name}:percentencode}}"


def label(name):
    return variable(f"__field.labels.{name}")


def has(kind_or_cause):
    return {f"otel_reasoning.has.{kind_or_cause}": "true"}


def traces(service, attributes):
    """A link to the spans with these attributes. Grafana's variables in them are left for it to fill in and encode."""
    pieces = re.split(r"(\$\{.*?\})", json.dumps(attributes, separators=(",", ":")))
    tags = "".join(piece if piece.startswith("$") else quote(piece, safe="") for piece in pieces)
    url = f"${{jaeger:raw}}/search?service={service}&start=${{__from}}000&end=${{__to}}000&lookback=custom&tags={tags}"
    return dashboard.DashboardLink("Matching traces in Jaeger").url(url).target_blank(True)


def panel(builder, title, description, width, height=8):
    builder.id(next(panel_ids)).title(title).description(description)
    return builder.datasource(PROMETHEUS).span(width).height(height)


def number(title, description, expression, colour):
    steps = [models.Threshold(None, "green"), models.Threshold(0.5, colour)]
    return (
        panel(stat.Panel(), title, description, 4, 4)
        .with_target(prometheus.Dataquery().ref_id("A").expr(expression).instant())
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(common_models.BigValueColorMode.BACKGROUND)
        .decimals(0)
        .no_value("0")
    )


def graph(title, description, queries, unit="short"):
    legend = common.VizLegendOptions().show_legend(True).placement(common_models.LegendPlacement.BOTTOM)
    builder = panel(timeseries.Panel(), title, description, 8).unit(unit).min(0).legend(legend)
    for reference, (name, expression) in zip("AB", queries.items(), strict=False):
        builder.with_target(prometheus.Dataquery().ref_id(reference).expr(expression).legend_format(name).range())
    return builder


def by_label(title, description, name, attributes, counter, *matchers):
    """One line for each service and value of a label, linked to the spans with these attributes."""
    queries = {f"{{{{{name}}}}} in {{{{job}}}}": counted(counter, *matchers, by=("job", name))}
    return graph(title, description, queries).data_links([traces(label("job"), attributes)])


def by_kind(title, description, counter, *matchers):
    return by_label(title, description, KIND, has(label(KIND)), counter, *matchers)


def one_kind(title, kind):
    return by_label(title, kind.explanation, MODEL, has(kind.name), "repairs", f'{KIND}="{kind.name}"')


def breakdown(title, counter, *matchers):
    expression = f"sort_desc({counted(counter, *matchers, by=('job', KIND, PROVIDER, MODEL), window='$__range')} > 0)"
    titles = {"job": "Service", KIND: "Kind", PROVIDER: "Provider", MODEL: "Model", "Value": "Count"}
    columns = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate(titles)},
        "renameByName": titles,
    }
    return (
        panel(table.Panel(), title, "Over the whole time range. Each row links to its traces.", 12)
        .with_target(prometheus.Dataquery().ref_id("A").expr(expression).instant().format(PromQueryFormat.TABLE))
        .with_transformation(models.DataTransformerConfig(id_val="organize", options=columns))
        .data_links([traces(variable("__data.fields.Service"), has(variable("__data.fields.Kind")))])
        .decimals(0)
    )


def filter_on(name, source):
    return (
        dashboard.QueryVariable(name)
        .label(name.title())
        .datasource(PROMETHEUS)
        .query(f"label_values(otel_reasoning_calls_total, {source})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .current(models.VariableOption(text="All", value="$__all"))
        .multi(True)
        .include_all(True)
        .all_value(".*")
    )


def latency(title, histogram):
    queries = {f"{name} {{{{{MODEL}}}}}": percentile(histogram, share) for name, share in (("p50", 0.5), ("p95", 0.95))}
    return graph(title, "From the GenAI conventions' histogram, over five minutes.", queries, "s")


def rows():
    recently = "In the last five minutes."
    yield (
        "Is anything being corrupted now?",
        [
            number(
                "Anomalies", f"Faults that could not be repaired. {recently}", counted("anomalies", NOT_CURED), "red"
            ),
            number(
                "Lossy repairs", f"Reasoning was padded or left out. {recently}", counted("repairs", LOSSY), "orange"
            ),
            number("Repaired calls", recently, counted("calls", 'otel_reasoning_outcome="repaired"'), "blue"),
            number("Failed calls", recently, counted("calls", FAILED), "red"),
            number(
                "Rescued calls",
                f"Refused, and then accepted with a cure. {recently}",
                counted("anomalies", CURED),
                "blue",
            ),
            number("Extra requests", f"What cures and resends cost. {recently}", counted("extra_requests"), "blue"),
            graph(
                "Calls by outcome",
                "Per five minutes.",
                {"{{otel_reasoning_outcome}}": counted("calls", by=("otel_reasoning_outcome",))},
            ),
            by_label(
                "Failed calls by error type", "Per five minutes.", ERROR, {"error.type": label(ERROR)}, "calls", FAILED
            ),
            by_kind("Anomalies by kind", "Per five minutes.", "anomalies"),
        ],
    )
    yield (
        "Which kind, provider and model?",
        [
            breakdown("Anomalies by source", "anomalies"),
            breakdown("Repairs by source", "repairs"),
        ],
    )
    yield (
        "What was repaired, and what was lost?",
        [
            by_kind(
                "Repaired without loss",
                "Per five minutes, without the kinds that only tidy a reply.",
                "repairs",
                LOSSLESS,
                NOT_TIDYING,
            ),
            by_kind("Lost", "Lossy repairs per five minutes.", "repairs", LOSSY),
            by_label(
                "Lost, by cause",
                "Why reasoning could not be restored, per five minutes. A trace names the line that made the call.",
                CAUSE,
                has(label(CAUSE)),
                "repairs",
                LOSSY,
                f'{CAUSE}!=""',
            ),
            one_kind("Merged reasoning items", kinds.MERGED_REASONING_ITEM),
            one_kind("Dropped empty reasoning", kinds.DROPPED_EMPTY_REASONING),
            one_kind("Unpacked array deltas", kinds.UNPACKED_ARRAY_DELTA),
        ],
    )
    yield (
        "Latency and tokens",
        [
            latency("Latency", "duration"),
            latency("Time to first chunk", "time_to_first_chunk"),
            graph(
                "Reasoning tokens",
                "Per five minutes.",
                {f"{{{{{MODEL}}}}}": counted("reasoning_tokens", by=(MODEL,))},
            ),
        ],
    )


def build():
    jaeger = "http://127.0.0.1:16686"
    builder = (
        dashboard.Dashboard("Reasoning traffic")
        .uid("otel-reasoning")
        .refresh("30s")
        .time("now-30m", "now")
        .with_variable(filter_on("service", "job"))
        .with_variable(filter_on("provider", PROVIDER))
        .with_variable(filter_on("model", MODEL))
        .with_variable(
            dashboard.TextBoxVariable("jaeger")
            .label("Jaeger URL")
            .default_value(jaeger)
            .current(models.VariableOption(text=jaeger, value=jaeger))
        )
    )
    for title, panels in rows():
        builder.with_row(dashboard.Row(title).id(next(panel_ids)))
        for each in panels:
            builder.with_panel(each)
    return builder.build()


if __name__ == "__main__":
    print(json.dumps(build(), cls=JSONEncoder, indent=2, sort_keys=True))
