"""Wraps one client, by patching the instance. None of the SDK's classes, no other client and no HTTP client changes.

The repairs hang on `request`, which every way to call goes through: `create`, `parse`, `stream`, raw responses, `post`.

`create` is patched too, as soon as the SDK makes its resource, which a `__dict__` of our own tells us. We do not make
one ourselves: that would import it, and bind it to the `post` of that moment, so that a later mock would be bypassed.
"""

from __future__ import annotations

import os
import warnings
from functools import partial
from typing import Any

from ..call import Call, Settings
from ..call.log import logger
from . import handover
from .copies import HOOK_ATTRIBUTE, follow_own_copy_method, reduce_bare, wrapping_copies
from .exchange import Exchange, read_request
from .internals import Client, is_async, missing_internals, real_client
from .patches import Arguments, Patch, WatchedAttributes, patch_in
from .results import before_parsing
from .validation import validated_reply

_COPYING_METHODS = ("copy", "with_options", "__deepcopy__")
_RESOURCES = {"chat": {"completions": "messages"}, "responses": "input"}
"""The attributes that lead from a client to each `create`, and the name of its history."""
_warned: set[str] = set()


def attach(candidate: Client, settings: Settings) -> None:
    """Wraps a client, or a proxy of one. Whatever is refused is refused before anything changes."""
    client, with_shortcuts = real_client(candidate), settings.mode != "off" and shortcuts_wanted()
    if client is None:  # A mock.
        return
    if settings.memory is not None and not settings.memory.serves_sync_clients and not is_async(client):
        raise TypeError("A RedisMemory on an asyncio Redis client serves only async clients; give it a URL instead")
    # Even with the mode off there is a hook, which only passes that on to copies: zero-code would wrap them.
    if settings.mode != "off" and (missing := missing_internals()):
        _warn_once(f"This version of openai lacks {', '.join(missing)}, so its calls are not repaired or traced.")
        settings.record_internal_error("wrap", None)
    else:
        _install(client, settings, with_shortcuts)


def detach(client: Client) -> None:
    if hook := _hook_of(client):
        hook.remove()


def settings_of(client: Client) -> Settings | None:
    return hook.settings if (hook := _hook_of(client)) else None


def shortcuts_wanted() -> bool:
    """Reads the variable, and raises ValueError if its value is not a valid one."""
    value = os.environ.get("OTEL_REASONING_SHORTCUTS", "").strip().lower() or "on"
    if value not in ("on", "off"):
        raise ValueError(f"Unknown value {value!r} in OTEL_REASONING_SHORTCUTS. The values are: on, off")
    return value == "on"


def _install(client: Client, settings: Settings, with_shortcuts: bool) -> None:
    """Hooks a client, or gives new settings to the hook that it has."""
    hook = _hook_of(client)
    if hook is not None and hook.fits(settings, with_shortcuts):
        hook.settings = settings
        return
    if hook is not None:
        hook.remove()
    # A subclass's own way of copying may have carried another client's patches over.
    for patch in filter(None, map(patch_in, list(vars(client).values()))):
        if patch.owner is not client:
            patch.remove_from(client)
    vars(client)[HOOK_ATTRIBUTE] = Hook(client, settings, with_shortcuts)


def _hook_of(candidate: Client) -> Hook | None:
    client = real_client(candidate)
    hook: Hook | None = None if client is None else vars(client).get(HOOK_ATTRIBUTE)
    return hook if hook is not None and hook.client is client else None


class Hook:
    """The patches on one client, and the settings that they work by."""

    def __init__(self, client: Client, settings: Settings, with_shortcuts: bool) -> None:
        self.client, self.settings, self._with_shortcuts = client, settings, with_shortcuts
        self._is_removed = False
        self._watched: list[object] = []
        self._patches = [Patch(client, name, self._copy) for name in _COPYING_METHODS if hasattr(type(client), name)]
        self._patches.append(Patch(client, "__reduce_ex__", self._reduce))
        follow_own_copy_method(type(client), _wrap_like)
        if settings.mode == "off":
            return
        self._patches.append(Patch(client, "request", self._request_async if is_async(client) else self._request))
        self._patches.append(Patch(client, "_process_response", _show_response))
        if with_shortcuts:
            self._patches.append(Patch(client, "_process_response_data", self._build_reply))
        self._watch(client, _RESOURCES)

    def fits(self, settings: Settings, with_shortcuts: bool) -> bool:
        """Whether these patches can serve those settings. Undoing a mock that was set before ours removes ours too."""
        same_needs = (settings.mode == "off", with_shortcuts) == (self.settings.mode == "off", self._with_shortcuts)
        return same_needs and all(patch.name in vars(patch.owner) for patch in self._patches)

    def remove(self) -> None:
        self._is_removed, self._with_shortcuts = True, False
        vars(self.client).pop(HOOK_ATTRIBUTE, None)
        for patch in self._patches:
            patch.remove_from(patch.owner)
        for owner in self._watched:
            object.__setattr__(owner, "__dict__", dict(vars(owner)))

    def wrap_copy(self, copy: Any) -> Any:
        """Gives a copy of the client the same settings, and returns it."""
        try:
            if not self._is_removed and (client := real_client(copy)) is not None:
                _install(client, self.settings, self._with_shortcuts)
        except Exception as error:
            self.settings.record_internal_error("wrapping a copy", error)
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        """For code that copies or pickles the client's attributes one by one."""
        return type(None), ()

    def _watch(self, owner: object, ways: dict[str, Any]) -> None:
        """Follows these attributes, both those that are there and those that the SDK makes on first use."""
        attributes = WatchedAttributes(vars(owner))
        attributes.see = partial(self._follow, ways)
        object.__setattr__(owner, "__dict__", attributes)
        self._watched.append(owner)
        for name in ways.keys() & attributes.keys():
            self._follow(ways, name, attributes[name])

    def _follow(self, ways: dict[str, Any], name: str, resource: Any) -> None:
        try:
            # A subclass's own `__copy__` may share the original's resources.
            if name not in ways or getattr(resource, "_client", None) is not self.client:
                return
            if isinstance(way := ways[name], dict):
                self._watch(resource, way)
            elif "create" not in vars(resource):  # Somebody else's patch or mock stays on top.
                create = partial(self._create, way)
                self._patches += Patch(resource, "create", create), Patch(resource, "__reduce_ex__", reduce_bare)
        except Exception as error:
            self.settings.record_internal_error("wrap", error)

    def _create(self, history_field: str, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        create = patch.below()
        if not (self._with_shortcuts and patch.sdk_method()):
            return create(*args, **kwargs)

        def send() -> Any:
            try:
                arguments = handover.handed_over(create, history_field, kwargs)
            except Exception as error:
                self.settings.record_internal_error("a shortcut", error)
                arguments = kwargs
            return create(*args, **arguments)

        return handover.when_awaited(send, create(*args, **kwargs)) if is_async(self.client) else send()

    def _request(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if exchange := self._begin(patch, args, kwargs):
            return exchange.send(partial(_call_with_options, patch.below(), args, kwargs))
        return patch.below()(*args, **kwargs)

    async def _request_async(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if exchange := self._begin(patch, args, kwargs):
            return await exchange.send_async(partial(_call_with_options, patch.below(), args, kwargs))
        return await patch.below()(*args, **kwargs)

    def _begin(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Exchange | None:
        """Starts the exchange for a request. None for one that is to pass untouched."""
        if self._is_removed:
            return None
        try:
            options = args[1] if len(args) > 1 else kwargs["options"]
            handover.take_back(options)
            request = read_request(self.client, options, patch.wrapped_by())
            if request is None:
                return None
            call = Call(self.settings, request)
            return Exchange(self.client, call, request, options, streamed=bool(kwargs.get("stream")))
        except Exception as error:
            self.settings.record_internal_error("the SDK hook", error)
            return None

    def _build_reply(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        reply = None
        try:
            if self._with_shortcuts and (process := patch.sdk_method()):
                reply = validated_reply(process, kwargs.get("cast_to"), kwargs.get("data"))
        except Exception as error:
            self.settings.record_internal_error("a shortcut", error)
        return patch.below()(*args, **kwargs) if reply is None else reply

    def _copy(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return self.wrap_copy(patch.below()(*args, **kwargs))

    def _reduce(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return wrapping_copies(self.client, reduce_bare(patch, args, kwargs), self.wrap_copy)


def _show_response(patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    before_parsing(kwargs.get("options"), kwargs.get("response"))
    return patch.below()(*args, **kwargs)


def _wrap_like(original: Client, copy: Any) -> Any:
    return hook.wrap_copy(copy) if (hook := _hook_of(original)) else copy


def _call_with_options(request: Any, args: tuple[Any, ...], kwargs: Arguments, options: Any) -> Any:
    if len(args) > 1:
        return request(args[0], options, *args[2:], **kwargs)
    return request(*args, **{**kwargs, "options": options})


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        try:
            warnings.warn(f"otel_reasoning: {message}", RuntimeWarning, stacklevel=4)
        except RuntimeWarning:
            # Warnings are errors here, and the client must still work.
            logger.warning(message)
