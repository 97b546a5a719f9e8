"""The errors that the proxy itself answers with, in OpenAI's shape."""

from __future__ import annotations

import asyncio
import os
import socket

import aiohttp
from aiohttp import web

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, asyncio.TimeoutError, OSError)


class ProxyError(Exception):
    """A request that the proxy cannot serve. The message quotes nothing from the request."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.error_type = code

    def response(self) -> web.Response:
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        error = {"message": f"otel-reasoning: {self}", "type": kind, "param": None, "code": self.error_type}
        return web.json_response({"error": error}, status=self.status)


class UpstreamError(ProxyError):
    """The upstream could not be reached, or its connection failed before the reply was whole."""

    def __init__(self, cause: BaseException) -> None:
        if isinstance(cause, asyncio.TimeoutError | TimeoutError):
            super().__init__(504, "upstream_timeout", "The connection to the upstream timed out.")
        else:
            super().__init__(502, "upstream_failed", f"The connection to the upstream failed: {_reason(cause)}.")


def _reason(error: BaseException) -> str:
    """aiohttp's own messages can quote the URL's query, a header or a body."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is not trusted ({getattr(error.certificate_error, 'verify_message', 'invalid')})"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake did not succeed"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the outgoing proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "the outgoing proxy cannot be reached"
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, socket.gaierror):
        return "its name did not resolve"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    return type(error).__name__
