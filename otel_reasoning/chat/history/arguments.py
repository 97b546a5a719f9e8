"""Repairs to the arguments of earlier tool calls, which many hosts parse for their chat template."""

from __future__ import annotations

import json
from typing import Any, NoReturn

from ... import kinds
from ...rules import names
from .draft import Draft


def repair_arguments(draft: Draft) -> None:
    """One stored call with blank or cut arguments gets every later request refused."""
    demands_json = names.DEMANDS_JSON_ARGUMENTS in draft.rules
    for entry in draft.with_calls:
        calls = entry.message.get("tool_calls")
        if not isinstance(calls, list):
            continue
        repaired, lossy = None, False
        for place, call in enumerate(calls):
            function = call.get("function") if isinstance(call, dict) else None
            if not isinstance(function, dict):
                continue
            own = function.get("arguments", None if demands_json else "{}")
            if own is None or (isinstance(own, str) and (not own or own.isspace())):
                text = "{}"
            elif not demands_json or _is_json_object(own):
                continue
            elif isinstance(own, dict):
                text = json.dumps(own, ensure_ascii=False)
            else:
                text, lossy = "{}", True
            repaired = repaired or list(calls)
            repaired[place] = {**call, "function": {**function, "arguments": text}}
        if repaired and draft.report(kinds.REPAIRED_ARGUMENTS, entry, lossy=lossy):
            entry.message = {**entry.message, "tool_calls": repaired}


def _is_json_object(arguments: Any) -> bool:
    try:
        return isinstance(arguments, str) and isinstance(_decode(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


# Numbers stay text, since Python refuses to convert very long ones.
_decode = json.JSONDecoder(parse_constant=_refuse_constant, parse_int=str).decode
