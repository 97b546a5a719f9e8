"""The errors that the proxy itself answers with."""

from __future__ import annotations

from aiohttp import web

from ..wire_format import WireFormat, openai_error


class ProxyError(Exception):
    """A request that the proxy cannot serve. The message quotes nothing from the request."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.error_type = code

    def response(self, wire_format: WireFormat | None) -> web.Response:
        """The error in the shape that the format's clients read; OpenAI's, on a path of no format."""
        error_body = wire_format.error_body if wire_format else openai_error
        body = error_body(self.status, self.error_type, f"otel-reasoning: {self}")
        return web.json_response(body, status=self.status)


def forget_frames(error: BaseException | None) -> None:
    """A traceback holds the request in a reference cycle, so a run of failures would pile up large bodies."""
    while error is not None:
        error.__traceback__, error = None, error.__context__
