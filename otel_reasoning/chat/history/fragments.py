"""Telling when a caller kept only the end of some reasoning. The JavaScript SDK's stream helper does that."""

from __future__ import annotations

from typing import Any

from ...reasoning.blocks import is_thinking, read_thought
from ...reasoning.details import seal_of, text_of_details


def is_last_fragment(own: Any, sent: Any) -> bool:
    """Whether a field's value is a proper end of what the provider sent: of its text, or of each of its details."""
    if isinstance(own, str) and isinstance(sent, str):
        return len(own) < len(sent) and sent.endswith(own)
    if not (isinstance(own, list) and isinstance(sent, list)) or own == sent:
        return False
    # One iterator, so that the fragments must come in the order of their details.
    details = iter(sent)
    is_shorter = sum(len(_text(item)) for item in own) < sum(len(_text(item)) for item in sent)
    return is_shorter and all(any(_ends_with(detail, item) for detail in details) for item in own)


def _ends_with(detail: Any, fragment: Any) -> bool:
    return seal_of(fragment) in (None, seal_of(detail)) and _text(detail).endswith(_text(fragment))


def _text(item: Any) -> str:
    return read_thought(item).text if is_thinking(item) else text_of_details([item])
