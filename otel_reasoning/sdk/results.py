"""Gives a call's reply to the engine, in whichever form the SDK returns it, and gives the caller the repaired one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import openai

from ..call import Call
from ..call.internal_errors import raise_if_interrupt
from ..call.unreadable_body import repair_unreadable_body
from ..jsontypes import Json
from ..wire_format import WireFormat
from .internals import is_async
from .lifetime import Lifetime
from .streams import is_repairable, repaired_stream

Check = Callable[[Any], None]
"""Is shown the accepted response before its reply is remembered, and is then let go: it holds the request."""


def before_parsing(options: Any, response: Any) -> None:
    """Shows a response to the `Result` that awaits it, if any, while the SDK has yet to parse it."""
    if isinstance(result := getattr(getattr(options, "post_parser", None), "__self__", None), Result):
        result.receive(response)


class Result:
    """What the SDK returns for one call: a whole reply, a stream, or a raw response that is parsed later or never.

    The SDK calls `receive` and, if it parses the reply, `parse`. The exchange passes what it returns through `follow`.
    """

    def __init__(
        self, client: Any, call: Call, their_parser: Any, streamed: bool, wire_format: WireFormat, check: Check
    ) -> None:
        self._check: Check | None = check
        self._client, self._call, self._their_parser = client, call, their_parser
        self._streamed, self._format = streamed, wire_format
        self._lifetime: Lifetime | None = None
        self._is_seen = False
        """The body has gone to the engine, or a stream is there to take it."""
        self._repaired: Any = None
        """An unstreamed reply's JSON, if it was changed."""
        self._lent_to: Any = None
        """The response whose `json` gives the repaired reply, until the SDK has built its model from that."""
        self._error: openai.APIError | None = None
        """What broke off a stream that was sent for an unstreamed request."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Ends the call, unless its reply is still to be read."""
        if error is not None or self._lifetime is None:
            try:
                (self._lifetime or self._call).end(error)
            except BaseException as interrupt:
                self._call.end(interrupt)
                raise
        self._take_json_back()

    def receive(self, response: Any) -> None:
        """Repairs a body that has been read, so that its JSON is parsed once and its model is built once."""
        check, self._check = self._check, None
        if check is not None:
            check(response)
        with self._call.guard("the SDK hook"):
            if not (self._streamed or self._is_seen) and response.is_closed:
                reply = self._see_body(response)
                if reply is not None and "json" not in vars(response):
                    self._lent_to = response
                    _answer_json_with(response, reply)

    def parse(self, parsed: Any) -> Any:
        """The SDK's `post_parser`: it runs before the caller's own, such as the one behind `.parse()`."""
        if self._error is not None:
            raise self._error
        with self._call.guard("the SDK hook"):
            parsed = self._repaired_stream(parsed) if self._streamed else self._repaired_reply(parsed)
        return self._their_parser(parsed) if callable(self._their_parser) else parsed

    def follow(self, result: Any) -> Any:
        """Returns the result. A raw response may never be parsed, and its call must still be counted and ended."""
        if not self._is_seen:
            with self._call.guard("the SDK hook"):
                self._follow_raw(result)
        return result

    def _follow_raw(self, result: Any) -> None:
        response = getattr(result, "http_response", result)
        if not hasattr(response, "is_stream_consumed"):
            return
        if not self._streamed and response.is_closed:
            self._see_body(response)
            return
        lifetime = self._lifetime_of(response)
        lifetime.owned_by(result)
        if not self._streamed:
            lifetime.on_body(lambda: self._see_late_body(response))

    def _repaired_stream(self, stream: Any) -> Any:
        # A second stream, from `parse(to=...)`, would feed the same events to the same state.
        if self._is_seen or not is_repairable(stream):
            return stream
        repaired = repaired_stream(stream, self._call, self._format, self._lifetime_of(stream.response))
        self._is_seen = True
        return repaired

    def _repaired_reply(self, parsed: Any) -> Any:
        """A raw response is parsed from the provider's own JSON, so its model is built again."""
        if self._lent_to is not None or not isinstance(self._repaired, dict):
            return parsed
        if isinstance(parsed, openai.BaseModel):
            return self._client._process_response_data(data=self._repaired, cast_to=type(parsed), response=None)
        return self._repaired if isinstance(parsed, dict) else parsed

    def _see_late_body(self, response: Any) -> None:
        with self._call.guard("the SDK hook"):
            self._see_body(response)

    def _see_body(self, response: Any) -> Any:
        """Returns the repaired reply, if the body is JSON."""
        self._is_seen = True
        try:
            data = response.json()
        except (ValueError, RecursionError) as error:
            raise_if_interrupt(error)
            # There is no JSON of the provider's own to keep, so this stays for a raw response's `parse`.
            if (mended := repair_unreadable_body(self._call, self._format, response.content)) is not None:
                _answer_json_with(response, mended)
                self._error = _error_in(mended, response)
            return None
        repaired = self._call.repair_body(data)
        self._repaired = None if repaired is data else repaired
        return repaired

    def _take_json_back(self) -> None:
        if self._lent_to is not None:
            vars(self._lent_to).pop("json", None)
            self._lent_to = None

    def _lifetime_of(self, response: Any) -> Lifetime:
        if self._lifetime is None:
            self._lifetime = Lifetime(self._call, response, is_async=is_async(self._client))
        return self._lifetime


def _error_in(reply: Json, response: Any) -> openai.APIError | None:
    """What the SDK raises for an error event, so that half an answer is not taken for a whole one."""
    if not (error := reply.get("error")):
        return None
    message = error.get("message") if isinstance(error, dict) else error
    return openai.APIError(str(message or "The stream reported an error"), response.request, body=error)


def _answer_json_with(response: Any, reply: Any) -> None:
    """The SDK reads a body through `json`. The response's bytes and text stay the provider's own."""
    response.json = lambda **_: reply
