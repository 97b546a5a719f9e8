"""What the SDK returns for a chat completion."""

from __future__ import annotations

from typing import Any

from openai.types.chat import ChatCompletion

from ..call import Call
from .internals import is_async
from .lifetime import Lifetime
from .models import as_received
from .streams import is_repairable, repaired_stream

_UNSEEN: Any = object()
_WHOLE_REPLY = (dict, ChatCompletion, list, str, type(None))


class Result:
    """A completion, a stream, or a raw response that is parsed later or never."""

    def __init__(self, client: Any, call: Call, their_parser: Any, streamed: bool) -> None:
        self._client, self._call, self._their_parser, self._streamed = client, call, their_parser, streamed
        self._lifetime: Lifetime | None = None
        self._has_stream = False
        self._repaired: Any = _UNSEEN
        """The unstreamed reply's JSON once it is seen: None if it needs no change."""

    def parse(self, parsed: Any) -> Any:
        with self._call.faults.guard("the SDK hook"):
            parsed = self._repaired_stream(parsed) if self._streamed else self._repaired_completion(parsed)
        return self._their_parser(parsed) if callable(self._their_parser) else parsed

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Ends the call, unless its reply is still to be read."""
        if error is not None or self._lifetime is None:
            (self._lifetime or self._call).end(error)

    def follow(self, result: Any) -> Any:
        """Returns the result. A raw response may never be parsed, and its call must still be counted and ended."""
        if not self._has_stream and self._repaired is _UNSEEN:
            with self._call.faults.guard("the SDK hook"):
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
            lifetime.on_body(lambda: self._see_body(response))

    def _repaired_stream(self, stream: Any) -> Any:
        # A second stream, from `parse(to=...)`, would feed the same chunks to the same state.
        if self._has_stream or not is_repairable(stream):
            return stream
        self._has_stream = True
        return repaired_stream(stream, self._call, self._lifetime_of(stream.response))

    def _repaired_completion(self, completion: Any) -> Any:
        if self._repaired is _UNSEEN and isinstance(completion, _WHOLE_REPLY):
            self._see(as_received(completion))
        if not isinstance(self._repaired, dict) or not isinstance(completion, ChatCompletion | dict):
            return completion
        if isinstance(completion, dict):
            return self._repaired
        return self._client._process_response_data(data=self._repaired, cast_to=type(completion), response=None)

    def _see_body(self, response: Any) -> None:
        try:
            data = response.json()
        except Exception:
            data = None
        self._see(data)

    def _see(self, data: Any) -> None:
        repaired = self._call.repair_body(data)
        self._repaired = None if repaired is data else repaired

    def _lifetime_of(self, response: Any) -> Lifetime:
        if self._lifetime is None:
            self._lifetime = Lifetime(self._call, response, is_async=is_async(self._client))
        return self._lifetime
