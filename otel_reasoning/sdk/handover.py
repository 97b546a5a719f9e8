"""The shortcut for requests: plain JSON goes round the SDK's parameter transform, which walks it slowly for nothing.

`create` hands the history and the tools over in `extra_body`, with empty lists keeping their places among the keys.
Our `request` takes them back, so whatever lies below it sees the options of a bare client.
"""

from __future__ import annotations

import sys
import typing
from collections.abc import Callable, Coroutine
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from openai import BaseModel

from ..call.internal_errors import raise_if_interrupt
from ..models import IS_PYDANTIC_2, SCALARS
from .internals import is_sdk_function, passes
from .patches import Arguments, patch_in

_STEPS_OF_CREATE = ("maybe_transform", "async_maybe_transform", "make_request_options")
_PROBE: list[dict[str, Any]] = [
    {"content": [{"type": "text", "text": " é\n", "unknown": None}], "role": "user", "name": None},
    {"role": "assistant", "content": {"not": "a list"}, "tool_calls": [{"function": {"arguments": ""}}]},
    {"type": "function", "function": {"parameters": {"default": None}}, "parameters": {"a": [1.0]}, "strict": None},
]


class _HandedOver(list[Any]):
    """A list that we, and not the caller, put in `extra_body`."""


class _NotPlainError(Exception):
    """A list holds something that is left to the SDK."""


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
                ours[name] = _HandedOver(_transformed(items, create, name))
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
    transforms = module["maybe_transform"].__globals__
    steps = map(transforms.get, _steps_of_transform(transforms["__name__"]))
    return all(map(is_sdk_function, (getattr(getattr(options, "construct", None), "__func__", None), *steps)))


@cache
def _steps_of_transform(module: str) -> list[str]:
    return [name for name in vars(sys.modules[module]) if "transform" in name]


def _is_sent_as_is(create: Any, name: str) -> bool:
    """The self-check. A probe cannot find a renamed field that it does not know of, so the types are read too."""
    declared, transform = _declared(create.__func__, name), sys.modules[create.__module__].maybe_transform
    pending, seen = [declared], {}
    while pending:
        if id(hint := pending.pop()) in seen:
            continue
        seen[id(hint)] = hint
        if any(getattr(note, "alias", None) for note in getattr(hint, "__metadata__", ())):
            return False
        is_typed_dict = isinstance(hint, type) and hasattr(hint, "__total__")
        pending += typing.get_type_hints(hint, include_extras=True).values() if is_typed_dict else typing.get_args(hint)
    model = BaseModel.construct(**_PROBE[0])
    return repr(transform([*_PROBE, model], declared)) == repr([*_PROBE, transform(model, object)])


@cache
def _declared(create: Any, name: str) -> Any:
    return typing.get_type_hints(create, include_extras=True)[name]


def _transformed(items: list[Any], create: Any, name: str) -> Any:
    """What the transform would make, which is a copy: the caller may edit its history while a retry waits."""
    # Text turns are dicts of scalars. That is quick to tell, since these loops run in C.
    values = chain.from_iterable(map(dict.values, items))
    if {dict}.issuperset(map(type, items)) and SCALARS.issuperset(map(type, values)):
        return map(dict.copy, items)
    with_models: set[int] = set()
    copies = [_copy(item, position, with_models) for position, item in enumerate(items)]
    transform, declared = sys.modules[create.__module__].maybe_transform, _declared(create.__func__, name)
    for position in sorted(with_models):
        # pydantic 2 dumps a whole item as plain JSON. Whether a model inside one is dumped depends on its place.
        item = items[position]
        is_whole = IS_PYDANTIC_2 and isinstance(item, BaseModel)
        try:
            copies[position] = transform(item, object) if is_whole else transform([item], declared)[0]
        except Exception as error:  # The SDK will raise it again, as it does bare.
            raise_if_interrupt(error)
            raise _NotPlainError from error
    return copies


def _copy(value: Any, position: int, with_models: set[int]) -> Any:
    """Copies plain JSON, and notes the item's position if it holds one of the SDK's models."""
    if type(value) is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) not in SCALARS:
                copy[key] = _copy(item, position, with_models)
        return copy
    if type(value) is list:
        return [item if type(item) in SCALARS else _copy(item, position, with_models) for item in value]
    if not _is_sdk_model(value.__class__):
        raise _NotPlainError
    with_models.add(position)
    return value


@lru_cache
def _is_sdk_model(kind: type) -> bool:
    """False for one with excluded fields too, which some releases leave out only for sync clients."""
    return issubclass(kind, BaseModel) and not hasattr(kind, "__api_exclude__")
