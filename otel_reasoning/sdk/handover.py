"""The shortcut for requests: plain JSON goes round the SDK's parameter transform, which walks it slowly for nothing.

`create` hands the history and the tools over in `extra_body`, with empty lists keeping their places among the keys.
Our `request` takes them back, so whatever lies below it sees the options of a bare client.
"""

from __future__ import annotations

import sys
import typing
from collections.abc import Callable, Coroutine
from itertools import chain
from typing import Any

from ..models import SCALARS
from .internals import is_sdk_function, passes
from .patches import Arguments, patch_in

_STEPS_OF_CREATE = ("maybe_transform", "async_maybe_transform", "make_request_options")
_PROBE = [
    {"content": [{"type": "text", "text": " é\n", "unknown": None}], "role": "user", "name": None},
    {"role": "assistant", "content": {"not": "a list"}, "tool_calls": [{"function": {"arguments": ""}}]},
    {"type": "function", "function": {"parameters": {"default": None}}, "parameters": {"a": [1.0]}, "strict": None},
]


class _HandedOver(list[Any]):
    """A list that we, and not the caller, put in `extra_body`."""


class _NotPlainError(Exception):
    """A value holds something other than dicts, lists and scalars."""


def handed_over(create: Any, history_field: str, arguments: Arguments) -> Arguments:
    """The arguments with which the SDK's own bound `create` sends the same bytes sooner."""
    theirs = {} if arguments.get("extra_body") is None else arguments["extra_body"]
    if type(theirs) is not dict or not _goes_straight_to_our_request(create):
        return arguments
    ours = {}
    for name in (history_field, "tools"):
        items = arguments.get(name)
        if type(items) is list and name not in theirs and passes(name, create.__func__, _is_sent_as_is, create, name):
            try:
                ours[name] = _HandedOver(_plain_items(items))
            except (_NotPlainError, RecursionError):
                continue
    return {**arguments, **{name: [] for name in ours}, "extra_body": {**theirs, **ours}} if ours else arguments


def take_back(options: Any) -> None:
    """Moves what was handed over into the body of these options, which the SDK has just made for this call."""
    extra = options.extra_json
    if type(extra) is dict and (
        ours := {name: [*items] for name, items in extra.items() if type(items) is _HandedOver}
    ):
        options.json_data = {**options.json_data, **ours}
        options.extra_json = {name: value for name, value in extra.items() if name not in ours} or None


def when_awaited(send: Callable[[], Any], unstarted: Any) -> Coroutine[Any, Any, Any]:
    """A coroutine in place of the SDK's, which has checked the arguments but reads the lists only when awaited."""

    async def create() -> Any:
        return await send()

    unstarted.close()
    create.__name__, create.__qualname__ = unstarted.__name__, unstarted.__qualname__
    return create()


def _goes_straight_to_our_request(create: Any) -> bool:
    """Whether all on the way is the SDK's own. A mock, a subclass or a patch there must see the real history."""
    resource, module = create.__self__, vars(sys.modules[create.__module__])
    client = getattr(resource, "_client", None)
    post: Any = getattr(resource, "_post", None)
    if getattr(post, "__self__", None) is not client or not patch_in(vars(client).get("request")):
        return False
    if not all(map(is_sdk_function, (getattr(post, "__func__", None), *map(module.get, _STEPS_OF_CREATE)))):
        return False
    options = post.__globals__.get("FinalRequestOptions")
    steps = [value for name, value in module["maybe_transform"].__globals__.items() if "transform" in name]
    return all(map(is_sdk_function, (getattr(getattr(options, "construct", None), "__func__", None), *steps)))


def _is_sent_as_is(create: Any, name: str) -> bool:
    """The self-check. A probe cannot find a renamed field that it does not know of, so the types are read too."""
    declared = typing.get_type_hints(create.__func__, include_extras=True)[name]
    pending, seen = [declared], {}
    while pending:
        if id(hint := pending.pop()) in seen:
            continue
        seen[id(hint)] = hint
        if any(getattr(note, "alias", None) for note in getattr(hint, "__metadata__", ())):
            return False
        is_typed_dict = isinstance(hint, type) and hasattr(hint, "__total__")
        pending += typing.get_type_hints(hint, include_extras=True).values() if is_typed_dict else typing.get_args(hint)
    return repr(sys.modules[create.__module__].maybe_transform(_PROBE, declared)) == repr(_PROBE)


def _plain_items(items: list[Any]) -> Any:
    """A copy, as the transform makes: the caller may edit its history while a retry waits."""
    # Text turns are dicts of scalars. That is quick to tell, since these loops run in C.
    values = chain.from_iterable(map(dict.values, items))
    if {dict}.issuperset(map(type, items)) and SCALARS.issuperset(map(type, values)):
        return map(dict.copy, items)
    return _plain_copy(items)


def _plain_copy(value: Any) -> Any:
    if type(value) is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) not in SCALARS:
                copy[key] = _plain_copy(item)
        return copy
    if type(value) is list:
        return [item if type(item) in SCALARS else _plain_copy(item) for item in value]
    raise _NotPlainError
