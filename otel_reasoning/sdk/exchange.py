"""One chat completion on its way through the SDK's `request`, and back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import openai

from ..call import Call
from .models import changed_copy
from .requests import with_messages, with_new_idempotency_key
from .results import Result

_REFUSED: Any = object()


class Exchange:
    """The two ways to send differ only in their awaits."""

    def __init__(self, client: Any, call: Call, options: Any, *, streamed: bool) -> None:
        self._client, self._call = client, call
        self._options = options
        self._result = Result(client, call, options.post_parser, streamed)

    def send(self, send: Callable[[Any], Any]) -> Any:
        call = self._call
        token = call.make_current()
        try:
            call.recall()
            try:
                result = send(self._repaired_options())
                call.accepted(resent=False)
            except openai.APIStatusError as error:
                result = _REFUSED
                if call.should_resend(error.status_code):
                    with suppress(openai.APIError):
                        result = send(self._original_options())
                if not self._was_rescued(result, error):
                    raise
            self._result.follow(result)
            call.remember()
        except BaseException as error:
            self._result.fail(error)
            raise
        finally:
            call.restore_context(token)
        self._result.end_if_read()
        return result

    async def send_async(self, send: Callable[[Any], Awaitable[Any]]) -> Any:
        call = self._call
        token = call.make_current()
        try:
            await call.recall_async()
            try:
                result = await send(self._repaired_options())
                call.accepted(resent=False)
            except openai.APIStatusError as error:
                result = _REFUSED
                if call.should_resend(error.status_code):
                    with suppress(openai.APIError):
                        result = await send(self._original_options())
                if not self._was_rescued(result, error):
                    raise
            self._result.follow(result)
            await call.remember_async()
        except BaseException as error:
            self._result.fail(error)
            raise
        finally:
            call.restore_context(token)
        self._result.end_if_read()
        return result

    def _repaired_options(self) -> Any:
        if (messages := self._call.repaired_messages()) is not None:
            with self._call.faults.guard("the SDK hook"):
                return self._options_with(with_messages(self._options, messages))
        return self._options_with({})

    def _original_options(self) -> Any:
        return self._options_with(with_new_idempotency_key(self._client, self._options))

    def _options_with(self, changes: dict[str, Any]) -> Any:
        """Our parser sees the result on every path, before `.parse()` validates it or an instrumentor wraps it."""
        return changed_copy(self._options, post_parser=self._result.parse, **changes)

    def _was_rescued(self, result: Any, error: openai.APIStatusError) -> bool:
        if result is _REFUSED:
            # Not `error.message`: providers also put the cause in `param`, `metadata` or a bare array.
            self._call.refused(error.status_code, error.body)
        else:
            self._call.accepted(resent=True)
        return result is not _REFUSED
