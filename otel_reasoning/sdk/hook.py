"""Patches one client instance. No class, no other client and no HTTP client changes.

The repairs hang on `request`, which every way to call goes through: `create`, `parse`, `stream`, raw responses, `post`.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from openai.types.chat import ChatCompletion

from ..call import Call, Settings
from .exchange import Exchange
from .internals import Client, is_async, is_client
from .patches import Arguments, Patch
from .requests import read_request
from .shortcuts.parameters import create_without_transform
from .shortcuts.replies import may_validate, validated_completion
from .shortcuts.urls import KeptUrl, may_keep_url

_ATTRIBUTE = "_otel_reasoning_hook"


def install(client: Client, settings: Settings) -> None:
    hook = _hook_of(client)
    if hook and hook.settings and (hook.settings.mode == "off") == (settings.mode == "off"):
        hook.settings = settings
        return
    detach(client)
    setattr(client, _ATTRIBUTE, _Hook(client, settings))


def detach(client: Client) -> None:
    if hook := _hook_of(client):
        delattr(client, _ATTRIBUTE)
        hook.remove()


def settings_of(client: Client) -> Settings | None:
    return hook.settings if (hook := _hook_of(client)) else None


def _hook_of(client: Client) -> _Hook | None:
    hook: _Hook | None = vars(client).get(_ATTRIBUTE)
    return hook


class _Hook:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.client = client
        self.settings: Settings | None = settings
        self._patches = [
            Patch(client, "copy", self._copy),
            Patch(client, "with_options", self._copy),
            Patch(client, "__reduce_ex__", self._reduce),
        ]
        if settings.mode == "off":
            return
        self._patches.append(Patch(client.chat.completions, "create", self._create))
        self._patches.append(Patch(client, "request", self._request_async if is_async(client) else self._request))
        if "_process_response_data" not in vars(client) and may_validate(client):
            self._patches.append(Patch(client, "_process_response_data", self._build))
        if "_prepare_url" not in vars(client) and may_keep_url(client):
            self._url = KeptUrl(client)
            self._patches.append(Patch(client, "_prepare_url", self._join_url))

    def remove(self) -> None:
        self.settings = None
        for patch in self._patches:
            patch.remove()

    def _create(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        shortcut = None
        if (settings := self.settings) is not None and patch.earlier is None and not args:
            try:
                shortcut = create_without_transform(patch.owner, kwargs)
            except Exception as error:
                settings.record_fault("a shortcut", error)
        if shortcut is not None:
            return shortcut()
        return patch.below()(*args, **kwargs)

    def _request(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if exchange := self._begin(args, kwargs):
            return exchange.send(partial(_call_with_options, patch.below(), args, kwargs))
        return patch.below()(*args, **kwargs)

    async def _request_async(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if exchange := self._begin(args, kwargs):
            return await exchange.send_async(partial(_call_with_options, patch.below(), args, kwargs))
        return await patch.below()(*args, **kwargs)

    def _build(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if kwargs.get("cast_to") is ChatCompletion and self.settings is not None and may_validate(self.client):
            completion = validated_completion(kwargs.get("data"))
            if completion is not None:
                return completion
        return patch.below()(*args, **kwargs)

    def _join_url(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return self._url.joined(args[0], patch.below) if args else patch.below()(**kwargs)

    def _copy(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        copy = patch.below()(*args, **kwargs)
        if (settings := self.settings) is not None and is_client(copy):
            try:
                install(copy, settings)
            except Exception as error:
                settings.record_fault("wrapping a copy", error)
        return copy

    def _reduce(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        """For `copy.copy`, whose result would share our patches and so send with the original's key and URL."""
        if (settings := self.settings) is None:
            return patch.below()(*args, **kwargs)
        state = {name: value for name, value in vars(self.client).items() if name != _ATTRIBUTE}
        for own in self._patches:
            if own.owner is self.client:
                state.pop(own.name, None)
        return _shallow_copy, (type(self.client), state, settings)

    def _begin(self, args: tuple[Any, ...], kwargs: Arguments) -> Exchange | None:
        if (settings := self.settings) is None:
            return None
        try:
            options = args[1] if len(args) > 1 else kwargs["options"]
            request = read_request(self.client, options)
            if request is None:
                return None
            return Exchange(self.client, Call(settings, request), request, options, streamed=bool(kwargs.get("stream")))
        except Exception as error:
            settings.record_fault("the SDK hook", error)
            return None


def _shallow_copy(client_class: type[Client], state: Arguments, settings: Settings) -> Any:
    copy: Any = object.__new__(client_class)
    vars(copy).update(state)
    copy.chat = type(copy.chat)(copy)
    install(copy, settings)
    return copy


def _call_with_options(request: Any, args: tuple[Any, ...], kwargs: Arguments, options: Any) -> Any:
    if len(args) > 1:
        return request(args[0], options, *args[2:], **kwargs)
    return request(*args, **{**kwargs, "options": options})
