"""One call's span, and the metrics that are recorded when it ends."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from opentelemetry import context, trace

from ..conventions import attributes, names
from ..conventions.attributes import Attributes, printable
from ..conventions.content import Content
from ..findings import Findings
from ..jsontypes import Json, changed
from ..kinds import KINDS
from ..rules.provider import Provider
from ..wire_format import WireFormat
from .instruments import OVERFLOW, Telemetry
from .peers import Peer, is_marked, peer_of
from .sites import CallSite, find_site
from .summary import Summary


class Remote(NamedTuple):
    """A client in another process."""

    user_agent: str
    trace: Callable[[], context.Context]
    """Reads the trace that its request carries."""


class CallTelemetry:
    """One call's span and metrics. Under the official instrumentor's span it adds only what is ours."""

    def __init__(
        self,
        telemetry: Telemetry,
        wire_format: WireFormat,
        provider: Provider,
        model: str,
        host: str,
        port: int | None,
        remote: Remote | None,
    ) -> None:
        self.content: Content | None = None
        self.host, self.model = printable(host), printable(model)
        self._telemetry, self._format = telemetry, wire_format
        self._provider = provider.conventional_name or provider.name
        self._server: Attributes = {names.SERVER_ADDRESS: self.host} if host else {}
        if port:
            self._server[names.SERVER_PORT] = port
        self._remote, self._context = remote, context.get_current()
        self._traced_above = remote is None and is_marked(self._context)
        self.is_recorded = self._traced_above or not telemetry.goes_nowhere
        """If not, as in a proxy with no exporter, nothing need be started or summed up."""
        self._gen_ai = self._histograms = telemetry.gen_ai is not False and not self._traced_above
        self._site = CallSite(printable(remote.user_agent)) if remote and remote.user_agent else None
        self._may_find_site = remote is None
        self._span: trace.Span = trace.INVALID_SPAN
        self._started_at, self._clock_start = time.time_ns(), time.perf_counter_ns()
        self._first_chunk: float | None = None
        self._elapsed_ns = 0
        self._request: Attributes = {}
        self._reply: Attributes = {}
        self._is_described = self._has_ended = False

    def start(self, body: Json, next_module: str) -> None:
        if self._traced_above:
            self._span = trace.get_current_span(self._context)
            return
        if self._remote:
            self._join_trace()
        elif self._telemetry.gen_ai is None:
            peer = peer_of(self._context, self.model, next_module, is_stream=bool(body.get("stream")))
            self._gen_ai, self._histograms = peer is Peer.NOTHING, peer is not Peer.SPAN_AND_METRICS
        known = self._server
        if self._gen_ai:
            known = {
                names.OPERATION: "chat",
                names.PROVIDER: self._provider,
                names.REQUEST_MODEL: self.model,
                names.API_TYPE: self._format.api_type,
                **known,
            }
        self._span = self._start_span(known)
        self._context = trace.set_span_in_context(self._span, self._context)
        if self._gen_ai and self._telemetry.captures_content and self._format.content and self._span.is_recording():
            self.content = self._format.content(body)

    def sending(self, body: Json, changes: Json, written: list[Any]) -> None:
        """Takes an attempt. The span gets the last one's parameters, at its end: none could be taken off again."""
        if self._gen_ai and self._span.is_recording():
            self._request = attributes.of_request(
                changed(body, changes) if changes else body, self._format.request_attributes
            )
        if self.content is not None:
            self.content.see_history(changes.get(self._format.history_field, written))

    def site(self) -> CallSite | None:
        """Where the call was made. It is found the first time, which must be before the request has returned."""
        if self._may_find_site:
            self._may_find_site = False
            self._site = find_site()
        return self._site

    def trace_id(self) -> str | None:
        with suppress(Exception):  # The log asks, also to tell of a fault.
            self._join_trace()
        span = trace.get_current_span(self._context).get_span_context()
        return trace.format_trace_id(span.trace_id) if span.is_valid else None

    def make_current(self) -> None:
        """Makes the span current while the request is sent. A stream is read in the caller's own context."""
        before = context.get_current()
        try:
            self._token = context.attach(self._context)
        except BaseException:
            # An interrupt may have come after the change, and taken its token along.
            context.attach(before)
            raise

    def restore(self) -> None:
        context.detach(self._token)

    def saw_first_chunk(self) -> None:
        self._first_chunk = (time.perf_counter_ns() - self._clock_start) / 1e9

    def saw_turn_end(self, summary: Summary) -> None:
        """The official instrumentor ends its span at a response's last event, so what is ours goes on it now."""
        if self._traced_above and self._format.span_ends_at_last_event and self._span.is_recording():
            self.stop_clock()
            self._describe(self._span, summary, ours=False)
            self._is_described = True

    def stop_clock(self) -> None:
        self._elapsed_ns = time.perf_counter_ns() - self._clock_start

    def end_span(self, summary: Summary) -> None:
        """Only the first time counts."""
        if self._has_ended:
            return
        span, ours = self._span, not self._traced_above
        if not (ours or self._is_described or span.is_recording()):
            # The other instrumentor ended its span first, and the findings still need one.
            span, ours = self._start_span(self._server), True
        try:
            if self._telemetry.has_metrics or span.is_recording():
                self._reply = summary.attributes(self._format)
            if span.is_recording() and not self._is_described:
                self._describe(span, summary, ours=ours)
        finally:
            if ours:
                span.end(self._started_at + self._elapsed_ns)
            self._has_ended = True

    def record_metrics(self, summary: Summary) -> None:
        if not self._telemetry.has_metrics:
            return
        instruments, linked = self._telemetry.instruments, self._context
        model = self.model if instruments.admits(names.REQUEST_MODEL, self.model) else OVERFLOW
        labels = {names.PROVIDER: self._provider, names.REQUEST_MODEL: model, names.MODE: self._telemetry.mode}
        for key, count in summary.findings.counts.items():
            kind, lossy = key
            found: Attributes = {**labels, names.KIND: kind}
            counter = instruments.anomalies
            if not KINDS[kind].anomaly:
                counter, found = instruments.repairs, {**found, names.LOSSY: lossy}
            causes = summary.findings.causes.get(key, {})
            for cause, part in causes.items():
                counter.add(part, {**found, names.CAUSE: cause}, linked)
            if rest := count - sum(causes.values()):
                counter.add(rest, found, linked)
        failed: Attributes = {}
        if failure := summary.failure():
            failed[names.ERROR_TYPE] = failure if instruments.admits(names.ERROR_TYPE, failure) else OVERFLOW
        instruments.calls.add(1, {**labels, names.OUTCOME: summary.outcome(), **failed})
        if summary.extra_requests:
            instruments.extra_requests.add(summary.extra_requests, labels, linked)
        if tokens := self._reply.get(names.REASONING_OUTPUT_TOKENS):
            instruments.reasoning_tokens.add(tokens, labels)
        if self._histograms:
            self._record_histograms(model, failed)

    def _join_trace(self) -> None:
        """Takes a remote client's trace for the parent, when that is first needed."""
        remote, self._remote = self._remote, None
        if remote:
            self._context = remote.trace()

    def _record_histograms(self, model: str, failed: Attributes) -> None:
        instruments, linked = self._telemetry.instruments, self._context
        labels: Attributes = {names.OPERATION: "chat", names.PROVIDER: self._provider, names.REQUEST_MODEL: model}
        if instruments.admits(names.SERVER_ADDRESS, tuple(self._server.values())):
            labels.update(self._server)
        if (answered_by := self._reply.get(names.RESPONSE_MODEL)) is not None:
            admitted = instruments.admits(names.RESPONSE_MODEL, (model, answered_by))
            labels[names.RESPONSE_MODEL] = answered_by if admitted else OVERFLOW
        instruments.duration.record(self._elapsed_ns / 1e9, {**labels, **failed}, linked)
        if self._first_chunk is not None:
            instruments.time_to_first_chunk.record(self._first_chunk, labels, linked)
        for token_type, name in (("input", names.INPUT_TOKENS), ("output", names.OUTPUT_TOKENS)):
            if name in self._reply:
                instruments.token_usage.record(self._reply[name], {**labels, names.TOKEN_TYPE: token_type})

    def _start_span(self, known: Attributes) -> trace.Span:
        return self._telemetry.tracer.start_span(
            f"chat {self.model}", self._context, trace.SpanKind.CLIENT, known, start_time=self._started_at
        )

    def _describe(self, span: trace.Span, summary: Summary, *, ours: bool) -> None:
        found: Attributes = {names.MODE: self._telemetry.mode, names.OUTCOME: summary.outcome()}
        if self._gen_ai:
            found.update(self._request, **self._reply)
            if self._first_chunk is not None:
                found[names.RESPONSE_TIME_TO_FIRST_CHUNK] = self._first_chunk
            if self.content is not None:
                found.update(self.content.attributes(summary.finish_reasons))
        if summary.extra_requests:
            found[names.EXTRA_REQUESTS] = summary.extra_requests
        if summary.cures:
            found[names.CURES] = [printable(name) for cure in summary.cures for name in cure.rules or (cure.label,)]
        if failure := summary.failure():
            found.update(summary.error_attributes)
            if ours:
                # The error's own text can quote the prompt.
                found[names.ERROR_TYPE] = failure
                span.set_status(trace.StatusCode.ERROR)
        if summary.internal_errors:
            found[names.INTERNAL_ERROR_AT] = attributes.well_formed("; ".join(summary.internal_errors))
        if self._site is not None and (failure or summary.findings.counts):
            found.update(self._site.attributes())
        if summary.findings.counts:
            found.update(self._add_events(span, summary.findings))
        span.set_attributes(found)

    def _add_events(self, span: trace.Span, findings: Findings) -> Attributes:
        """Returns the attributes by which each kind and cause can be searched for."""
        counts: Attributes = {}
        for kind, count in findings.totals().items():
            name = f"{names.ANOMALIES if KINDS[kind].anomaly else names.REPAIRS}.{kind}"
            lossy = (kind, True) in findings.counts
            event: Attributes = {names.KIND: kind, names.COUNT: count, names.LOSSY: lossy}
            if causes := findings.causes_of(kind):
                event[names.CAUSE] = counts[names.CAUSE] = causes[-1]
                counts.update({f"{names.HAS}.{cause}": True for cause in causes})
            span.add_event(
                name, {**event, names.POSITIONS: list(findings.positions[kind])}, self._started_at + self._elapsed_ns
            )
            counts[name] = count
            # Jaeger searches by equality only, so a count cannot find every span of a kind.
            counts[f"{names.HAS}.{kind}"] = True
        return counts
