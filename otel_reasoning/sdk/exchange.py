"""One call on its way through the SDK's `request`: attempts become request options, and exceptions become failures."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from ..call import Attempt, Call, Failure, Request, driver
from ..jsontypes import changed
from ..models import changed_copy
from .credentials import went_as_foreseen
from .errors import failure_of, is_unencodable
from .requests import with_body_changes, with_new_idempotency_key
from .results import Result


class _CheckedResult(Result):
    """A result that first shows its response to `check`, once."""

    check: Callable[[Any], None] | None = None

    def receive(self, response: Any) -> None:
        check, self.check = self.check, None
        if check is not None:
            check(response)
        super().receive(response)


class Exchange:
    """Joins a call to the SDK's request for it."""

    def __init__(self, client: Any, call: Call, request: Request, options: Any, *, streamed: bool) -> None:
        self._client, self._call, self._options = client, call, options
        self._request, self._body = request, request.body
        self._result = _CheckedResult(client, call, options.post_parser, streamed, request.format)
        self._result.check = self._check_caller
        self._sends_our_changes = False

    def send(self, send: Callable[[Any], Any]) -> Any:
        def request(attempt: Attempt) -> Any:
            return self._result.follow(send(self._options_for(attempt)))

        with self._result:
            return driver.send(self._call, request, self._failure_of)

    async def send_async(self, send: Callable[[Any], Awaitable[Any]]) -> Any:
        async def request(attempt: Attempt) -> Any:
            return self._result.follow(await send(self._options_for(attempt)))

        with self._result:
            return await driver.send_async(self._call, request, self._failure_of)

    def _check_caller(self, response: Any) -> None:
        """The reply carries the request as it really went out. It must be seen before the reply is remembered."""
        is_foreseen = False
        with self._call.guard("the SDK hook"):
            is_foreseen = went_as_foreseen(self._client, self._request, self._body, response)
        if not is_foreseen:
            self._call.sent_unforeseen()

    def _failure_of(self, error: Exception) -> Failure | None:
        if self._sends_our_changes and is_unencodable(error):
            return Failure(error, unsent=True)
        return failure_of(error)

    def _options_for(self, attempt: Attempt) -> Any:
        """The caller's options, with the attempt's history and our parser, which sees the result before any other."""
        changes: dict[str, Any] = {}
        self._sends_our_changes = bool(attempt.changes)
        self._body = changed(self._request.body, attempt.changes)
        with self._call.guard("the SDK hook"):
            if attempt.changes:
                changes.update(with_body_changes(self._options, attempt.changes))
            if attempt.key_suffix:
                changes.update(with_new_idempotency_key(self._client, self._options, attempt.key_suffix))
        return changed_copy(self._options, post_parser=self._result.parse, **changes)
