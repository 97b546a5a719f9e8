"""Lets a plain-JSON history skip the SDK's parameter transform, which walks it slowly and changes nothing.

If the other parameters are all scalars, what the SDK made of them last time is used again too.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..internals import class_attribute
from ..models import SCALARS, changed_copy
from .self_check import is_as_proven

_SKIPPED_PARAMETERS = ("messages", "tools")
_MAX_PREPARED = 256


class _Prepared(NamedTuple):
    """What `create` and `post` gave to `request`, less the skipped parameters. It does not depend on the client."""

    cast_to: Any
    options: Any
    keywords: dict[str, Any]


_prepared: dict[tuple[type, str], _Prepared] = {}


def create_without_transform(completions: Any, arguments: dict[str, Any]) -> Callable[[], Any] | None:
    """Does what `completions.create(**arguments)` does.

    None if an instrumentor has wrapped `create`: it would not see the messages.
    """
    if not (is_as_proven(completions, "create") and hasattr(completions, "_post")):
        return None
    try:
        skipped = {
            name: _plain_copy(value) for name in _SKIPPED_PARAMETERS if type(value := arguments.get(name)) is list
        }
    except (_NotPlainError, RecursionError):
        return None
    client, emptied = completions._client, {**arguments, **dict.fromkeys(skipped, ())}
    key = None
    if all(type(value) in SCALARS or name in skipped for name, value in arguments.items()) and _posts_as_proven(
        completions
    ):
        key = (type(completions), repr(emptied))
        if (prepared := _prepared.get(key)) is not None:
            return partial(client.request, prepared.cast_to, _filled(prepared.options, skipped), **prepared.keywords)
    return partial(class_attribute(completions, "create"), _StandIn(completions, skipped, key), **emptied)


class _StandIn:
    """Is the `self` of the SDK's `create`, and of its `post` when the result is to be kept.

    From `_post` down, whoever else is watching sees the body as it would have been.
    """

    def __init__(self, completions: Any, skipped: dict[str, Any], key: tuple[type, str] | None) -> None:
        self._completions, self._skipped, self._key = completions, skipped, key

    def _post(self, path: str, *, body: dict[str, Any], **rest: Any) -> Any:
        if self._key is None:
            return self._completions._post(path, body={**body, **self._skipped}, **rest)
        return self._completions._post.__func__(self, path, body=body, **rest)

    def request(self, cast_to: Any, options: Any, **keywords: Any) -> Any:
        if len(_prepared) >= _MAX_PREPARED:
            _prepared.clear()
        if self._key is not None:
            _prepared[self._key] = _Prepared(cast_to, options, keywords)
        return self._completions._client.request(cast_to, _filled(options, self._skipped), **keywords)


class _NotPlainError(Exception):
    pass


def _posts_as_proven(completions: Any) -> bool:
    client = completions._client
    own = getattr(completions._post, "__func__", None) is class_attribute(client, "post")
    return own and is_as_proven(client, "post")


def _filled(options: Any, skipped: dict[str, Any]) -> Any:
    """Its dicts are copied, since a subclass of the client may edit them."""
    filled = changed_copy(options, json_data={**options.json_data, **skipped})
    fields = vars(filled)
    for name, value in fields.items():
        if type(value) is dict and name != "json_data":
            fields[name] = dict(value)
    return filled


def _plain_copy(value: Any) -> Any:
    """A copy, as the transform makes: the caller may edit its history while a retry waits."""
    if type(value) is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) not in SCALARS:
                copy[key] = _plain_copy(item)
        return copy
    if type(value) is list:
        return [item if type(item) in SCALARS else _plain_copy(item) for item in value]
    raise _NotPlainError
