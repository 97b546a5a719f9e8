"""Whether somebody else traces a call too, in which case its tokens are theirs to count."""

from __future__ import annotations

import sys
from enum import Enum, auto

from opentelemetry import context, trace

from ..conventions import names
from .sites import INSTRUMENTOR, way_here

_INFERENCE = ("chat", "text_completion", "generate_content")
_OPENLLMETRY = "opentelemetry.instrumentation.openai."
_ITS_RESPONSES = f"{_OPENLLMETRY}v1.responses_wrappers"
_RAW_RESPONSE = "openai._legacy_response"
_tracing_packages: set[str] = set()
"""The frameworks whose requests were seen under a span for the inference. A span that is not sampled shows nothing."""


class Peer(Enum):
    """What the other tracer of a call records."""

    NOTHING = auto()
    SPAN = auto()
    """OpenInference has no metrics, and OpenLLMetry none for Responses."""
    SPAN_AND_METRICS = auto()


def is_marked(current: context.Context) -> bool:
    """The official instrumentor marks the context while it traces a call, and takes our attributes on its span.

    Its package is looked up and never imported: if nobody has imported it, nobody has set the mark.
    """
    key = getattr(sys.modules.get("opentelemetry.util.genai.invocation"), "CLIENT_INFERENCE_CONTEXT_KEY", None)
    return key is not None and context.get_value(key, current) is not None


def peer_of(current: context.Context, model: str, next_module: str, *, is_stream: bool) -> Peer:
    """Goes by the current span, and by the instrumentors that the call has come through or goes through next."""
    span = trace.get_current_span(current)
    modules: list[str] = []
    package = None
    shown = _shown_by(span, model) if span.is_recording() else Peer.NOTHING
    may_hide_one = _tracing_packages and span.get_span_context().is_valid and not span.is_recording()
    if shown is Peer.SPAN_AND_METRICS or may_hide_one or "opentelemetry.instrumentation.instrumentor" in sys.modules:
        modules, package = way_here()
    instrumentors = list(filter(INSTRUMENTOR.match, (*modules, next_module)))
    is_openllmetry = _are_all(instrumentors, _OPENLLMETRY)
    if is_openllmetry and is_stream and _RAW_RESPONSE in modules:
        return Peer.NOTHING  # It does not look inside a raw response for the stream.
    if shown is Peer.SPAN_AND_METRICS:
        if package and not instrumentors:
            _tracing_packages.add(package)
        return shown
    if may_hide_one and package in _tracing_packages:
        return Peer.SPAN_AND_METRICS
    if not instrumentors:
        return shown
    lacks_metrics = _are_all(instrumentors, "openinference.") or (is_openllmetry and _ITS_RESPONSES in instrumentors)
    return Peer.SPAN if lacks_metrics else Peer.SPAN_AND_METRICS


def _are_all(modules: list[str], prefix: str) -> bool:
    return bool(modules) and all(module.startswith(prefix) for module in modules)


def _shown_by(span: trace.Span, model: str) -> Peer:
    """A span for an inference by this model is taken to be for this call. An agent's or a tool's is not."""
    shown = getattr(span, "attributes", None) or {}
    theirs = shown.get(names.REQUEST_MODEL) or shown.get("llm.model_name") or model
    is_ours = getattr(getattr(span, "instrumentation_scope", None), "name", None) == names.SCOPE
    # A router puts the provider before the model's name.
    if is_ours or not str(theirs).endswith(model):
        return Peer.NOTHING
    if shown.get(names.OPERATION) in _INFERENCE:
        return Peer.SPAN_AND_METRICS
    return Peer.SPAN if shown.get("openinference.span.kind") == "LLM" else Peer.NOTHING
