"""Patches one client instance. None of the SDK's classes, no other client and no HTTP client changes.

The repairs hang on `request`, which every way to call goes through: `create`, `parse`, `stream`, raw responses, `post`.

Nothing here touches `client.chat` or `client.responses`. The SDK makes those on first use and binds them to the `post`
of that moment, so making them early would bypass a mock that is set later.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from ..call import Call, Settings
from .clients import Client, is_async, real_client
from .copies import HOOK_ATTRIBUTE, drop_inherited, follow_own_copy_method, reduce_bare, wrapping_copies
from .exchange import Exchange
from .patches import Arguments, Patch
from .requests import read_request
from .results import before_parsing
from .shortcuts import Shortcuts

_COPYING_METHODS = ("copy", "with_options", "__deepcopy__")


def install(client: Client, settings: Settings, *, with_shortcuts: bool) -> None:
    """Hooks a client, or gives new settings to the hook that it has."""
    hook = hook_of(client)
    if hook is not None and hook.fits(settings, with_shortcuts=with_shortcuts):
        hook.settings = settings
        return
    if hook is not None:
        hook.remove()
    drop_inherited(client)
    vars(client)[HOOK_ATTRIBUTE] = Hook(client, settings, with_shortcuts=with_shortcuts)


def hook_of(client: Client) -> Hook | None:
    hook: Hook | None = vars(client).get(HOOK_ATTRIBUTE)
    return hook if hook is not None and hook.client is client else None


class Hook:
    """The patches on one client, and the settings that they work by."""

    def __init__(self, client: Client, settings: Settings, *, with_shortcuts: bool) -> None:
        self.client, self.settings = client, settings
        self._is_removed = False
        self._with_shortcuts = with_shortcuts
        self._shortcuts: Shortcuts | None = None
        self._patches = [Patch(client, name, self._copy) for name in _COPYING_METHODS if hasattr(type(client), name)]
        self._patches.append(Patch(client, "__reduce_ex__", self._reduce))
        follow_own_copy_method(type(client), _wrap_like)
        if settings.mode != "off":
            self._patches.append(Patch(client, "request", self._request_async if is_async(client) else self._request))
            self._patches.append(Patch(client, "_process_response", _show_response))
            if with_shortcuts:
                self._shortcuts = Shortcuts(client, self._shortcut_failed)

    def fits(self, settings: Settings, *, with_shortcuts: bool) -> bool:
        """Whether these patches can serve those settings. Undoing a mock that was set before ours removes ours too."""
        same_needs = (settings.mode == "off", with_shortcuts) == (self.settings.mode == "off", self._with_shortcuts)
        return same_needs and all(patch.name in vars(self.client) for patch in self._patches)

    def remove(self) -> None:
        self._is_removed = True
        vars(self.client).pop(HOOK_ATTRIBUTE, None)
        for patch in self._patches:
            patch.remove()
        if self._shortcuts is not None:
            self._shortcuts.remove()

    def wrap_copy(self, copy: Any) -> Any:
        """Gives a copy of the client the same settings, and returns it."""
        try:
            if not self._is_removed and (client := real_client(copy)) is not None:
                install(client, self.settings, with_shortcuts=self._with_shortcuts)
        except Exception as error:
            self.settings.record_internal_error("wrapping a copy", error)
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        """For code that copies or pickles the client's attributes one by one."""
        return type(None), ()

    def _request(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if exchange := self._begin(args, kwargs):
            return exchange.send(partial(_call_with_options, patch.below(), args, kwargs))
        return patch.below()(*args, **kwargs)

    async def _request_async(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        if exchange := self._begin(args, kwargs):
            return await exchange.send_async(partial(_call_with_options, patch.below(), args, kwargs))
        return await patch.below()(*args, **kwargs)

    def _begin(self, args: tuple[Any, ...], kwargs: Arguments) -> Exchange | None:
        """Starts the exchange for a request. None for one that is to pass untouched."""
        if self._is_removed:
            return None
        try:
            options = args[1] if len(args) > 1 else kwargs["options"]
            request = read_request(self.client, options)
            if request is None:
                return None
            if self._shortcuts is not None:
                self._shortcuts.patch_resources()
            call = Call(self.settings, request)
            return Exchange(self.client, call, request, options, streamed=bool(kwargs.get("stream")))
        except Exception as error:
            self.settings.record_internal_error("the SDK hook", error)
            return None

    def _copy(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return self.wrap_copy(patch.below()(*args, **kwargs))

    def _reduce(self, patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return wrapping_copies(reduce_bare(patch, args, kwargs), self.wrap_copy)

    def _shortcut_failed(self, error: Exception) -> None:
        self.settings.record_internal_error("a shortcut", error)


def _show_response(patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    before_parsing(kwargs.get("options"), kwargs.get("response"))
    return patch.below()(*args, **kwargs)


def _wrap_like(original: Client, copy: Any) -> Any:
    return hook.wrap_copy(copy) if (hook := hook_of(original)) else copy


def _call_with_options(request: Any, args: tuple[Any, ...], kwargs: Arguments, options: Any) -> Any:
    if len(args) > 1:
        return request(args[0], options, *args[2:], **kwargs)
    return request(*args, **{**kwargs, "options": options})
