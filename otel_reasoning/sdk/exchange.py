"""One call on its way through the SDK's `request`: attempts become request options, and exceptions become failures."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ..call import Attempt, Call, Failure, Request, driver, format_at
from ..jsontypes import Json, changed
from ..models import changed_copy, plain_messages
from .credentials import credentials_of, went_as_foreseen
from .errors import failure_of, is_unencodable
from .internals import is_azure
from .results import Result


def read_request(client: Any, options: Any, next_module: str) -> Request | None:
    """The engine's view of a request. None for anything but a POST of JSON to one of the wire formats."""
    url = str(options.url).partition("?")[0].rstrip("/")
    wire_format = format_at(url)
    if wire_format is None or options.method.lower() != "post":
        return None
    data, extra = options.json_data, options.extra_json
    if not isinstance(extra if data is None else data, Mapping):
        return None
    body = dict(data or {})
    if isinstance(extra, Mapping):
        body = {name: value for name, value in {**body, **extra}.items() if type(value).__name__ != "Omit"}
    if isinstance(history := body.get(wire_format.history_field), list | tuple):
        body[wire_format.history_field] = plain_messages(history)
    prefix = url[: -len(wire_format.path)]
    endpoint = prefix if "://" in prefix else str(client.base_url) + prefix.lstrip("/")
    foreseen = credentials_of(client, options)
    return Request(wire_format, body, endpoint, foreseen, is_azure(client), next_module=next_module)


class Exchange:
    """Joins a call to the SDK's request for it."""

    def __init__(self, client: Any, call: Call, request: Request, options: Any, *, streamed: bool) -> None:
        self._client, self._call, self._options = client, call, options
        self._request, self._body = request, request.body
        self._result = Result(client, call, options.post_parser, streamed, request.format, self._check_caller)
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
                changes.update(_with_body_changes(self._options, attempt.changes))
            if attempt.key_suffix:
                changes.update(_with_new_idempotency_key(self._client, self._options, attempt.key_suffix))
        return changed_copy(self._options, post_parser=self._result.parse, **changes)


def _with_body_changes(options: Any, changes: Json) -> dict[str, Any]:
    """The options that send a changed body. `extra_body` overrides the body, which instrumentors read: both change."""
    extra = options.extra_json
    overridden = {field: value for field, value in changes.items() if field in (extra or ())}
    return {
        "json_data": changed(dict(options.json_data or {}), changes),
        "extra_json": changed(dict(extra), overridden) if overridden else extra,
    }


def _with_new_idempotency_key(client: Any, options: Any, suffix: str) -> dict[str, Any]:
    """The changes that give the idempotency key a suffix, wherever the caller or the SDK has put it."""
    headers = options.headers or {}
    renewed = {
        name: value + suffix
        for name, value in {**client.default_headers, **headers}.items()
        if "idempotency" in name.lower() and isinstance(value, str)
    }
    key = options.idempotency_key and options.idempotency_key + suffix
    return {"idempotency_key": key, "headers": {**headers, **renewed}}
