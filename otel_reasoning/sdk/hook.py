"""Patches one client instance. No class, no other client and no HTTP client changes.

The repairs hang on `request`, which every way to call goes through: `create`, `parse`, `stream`, raw responses, `post`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import wrapt

from ..call import Call, Settings
from .exchange import Exchange
from .internals import Client, class_attribute, is_async, is_client
from .requests import read_request
from .shortcuts import create_without_transform

_ATTRIBUTE = "_otel_reasoning_hook"
_Arguments = dict[str, Any]


def install(client: Client, settings: Settings) -> None:
    if hook := _hook_of(client):
        hook.settings = settings
    else:
        setattr(client, _ATTRIBUTE, _Hook(client, settings))


def uninstall(client: Client) -> None:
    if hook := _hook_of(client):
        delattr(client, _ATTRIBUTE)
        hook.remove()


def settings_of(client: Client) -> Settings | None:
    return hook.settings if (hook := _hook_of(client)) else None


def _hook_of(client: Client) -> _Hook | None:
    hook: _Hook | None = vars(client).get(_ATTRIBUTE)
    return hook


class _Patch:
    def __init__(self, owner: object, name: str, around: Callable[[_Patch, tuple[Any, ...], _Arguments], Any]) -> None:
        self.owner, self.name = owner, name
        self.earlier = vars(owner).get(name)
        """Somebody else's patch on the same instance."""
        self._wrapper = wrapt.FunctionWrapper(
            getattr(owner, name), lambda _, __, args, kwargs: around(self, args, kwargs)
        )
        setattr(owner, name, self._wrapper)

    def below(self) -> Any:
        """Looked up at each call, or an instrumentor that patches the class later would be bypassed."""
        if self.earlier is not None:
            return self.earlier
        method = class_attribute(self.owner, self.name)
        return method.__get__(self.owner, type(self.owner)) if hasattr(type(method), "__get__") else method

    def remove(self) -> None:
        """If somebody has patched over us, we stay under them and do nothing."""
        if vars(self.owner).get(self.name) is self._wrapper:
            delattr(self.owner, self.name)
            if self.earlier is not None:
                setattr(self.owner, self.name, self.earlier)


class _Hook:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.client = client
        self.settings: Settings | None = settings
        completions = client.chat.completions
        self._patches = [
            _Patch(completions, "create", self._create),
            _Patch(client, "request", self._request_async if is_async(client) else self._request),
            _Patch(client, "copy", self._copy),
            _Patch(client, "with_options", self._copy),
            _Patch(client, "__reduce_ex__", self._reduce),
        ]

    def remove(self) -> None:
        self.settings = None
        for patch in self._patches:
            patch.remove()

    def _create(self, patch: _Patch, args: tuple[Any, ...], kwargs: _Arguments) -> Any:
        shortcut = None
        if (settings := self.settings) is not None and patch.earlier is None:
            try:
                shortcut = create_without_transform(patch.owner, kwargs)
            except Exception as error:
                settings.report_fault("a shortcut", error)
        if shortcut is not None:
            stand_in, arguments = shortcut
            return class_attribute(patch.owner, "create")(stand_in, *args, **arguments)
        return patch.below()(*args, **kwargs)

    def _request(self, patch: _Patch, args: tuple[Any, ...], kwargs: _Arguments) -> Any:
        if exchange := self._begin(args, kwargs):
            return exchange.send(partial(_call_with_options, patch.below(), args, kwargs))
        return patch.below()(*args, **kwargs)

    async def _request_async(self, patch: _Patch, args: tuple[Any, ...], kwargs: _Arguments) -> Any:
        if exchange := self._begin(args, kwargs):
            return await exchange.send_async(partial(_call_with_options, patch.below(), args, kwargs))
        return await patch.below()(*args, **kwargs)

    def _copy(self, patch: _Patch, args: tuple[Any, ...], kwargs: _Arguments) -> Any:
        copy = patch.below()(*args, **kwargs)
        if (settings := self.settings) is not None and is_client(copy):
            try:
                install(copy, settings)
            except Exception as error:
                settings.report_fault("wrapping a copy", error)
        return copy

    def _reduce(self, patch: _Patch, args: tuple[Any, ...], kwargs: _Arguments) -> Any:
        """For `copy.copy`, whose result would share our patches and so send with the original's key and URL."""
        if (settings := self.settings) is None:
            return patch.below()(*args, **kwargs)
        state = {name: value for name, value in vars(self.client).items() if name != _ATTRIBUTE}
        for own in self._patches:
            if own.owner is self.client:
                state.pop(own.name, None)
        return _shallow_copy, (type(self.client), state, settings)

    def _begin(self, args: tuple[Any, ...], kwargs: _Arguments) -> Exchange | None:
        if (settings := self.settings) is None:
            return None
        try:
            options = args[1] if len(args) > 1 else kwargs["options"]
            request = read_request(self.client, options)
            if request is None:
                return None
            return Exchange(self.client, Call(settings, request), options, streamed=bool(kwargs.get("stream")))
        except Exception as error:
            settings.report_fault("the SDK hook", error)
            return None


def _shallow_copy(client_class: type[Client], state: _Arguments, settings: Settings) -> Any:
    copy: Any = object.__new__(client_class)
    vars(copy).update(state)
    copy.chat = type(copy.chat)(copy)
    install(copy, settings)
    return copy


def _call_with_options(request: Any, args: tuple[Any, ...], kwargs: _Arguments, options: Any) -> Any:
    if len(args) > 1:
        return request(args[0], options, *args[2:], **kwargs)
    return request(*args, **{**kwargs, "options": options})
