"""The one server that requests go to: which of its URLs a request names, and the connections to it."""

from __future__ import annotations

import asyncio
import io
import os
import re
import socket
import ssl
import zlib
from collections.abc import AsyncIterable, AsyncIterator
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from .bodies import inflated
from .errors import ProxyError
from .headers import INFLATABLE, Headers, encoding_of

BASE_PATH = "/v1"
CONNECT_SECONDS = 10.0
# Many servers close an idle connection after 5 seconds, and a request sent just then is lost.
_IDLE_SECONDS = 4.0
_READ_AHEAD_BYTES = 64 * 1024
_ONE_WRITE_BYTES = 1024 * 1024
_NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, asyncio.TimeoutError, OSError)
_ENDS_IN_VERSION = re.compile(r"/v\d\w*$")
# Some servers read a backslash as a slash, and some end a segment at a semicolon or a space.
_PARENT_SEGMENT = re.compile(r"[/\\]\.\.(?:[/\\;?#\x00-\x20]|$)")
_MAX_DECODINGS = 4


class UpstreamError(ProxyError):
    """The upstream could not be reached, or its connection failed before the reply was whole."""

    def __init__(self, cause: BaseException) -> None:
        if isinstance(cause, asyncio.TimeoutError | TimeoutError):
            super().__init__(504, "upstream_timeout", "The connection to the upstream timed out.")
        else:
            super().__init__(502, "upstream_failed", f"The connection to the upstream failed: {_reason(cause)}.")


class Upstream:
    """A base URL, checked at once. Inside `async with`, it sends requests there."""

    def __init__(self, url: str) -> None:
        self._url = _checked(url)
        self._path = self._url.raw_path.rstrip("/")
        self.base_url = str(self._url.origin()) + self._path
        """Without the query, which may hold a secret."""
        starts = [at for at, char in enumerate(self._path) if char == "/"]
        self._endings = [self._path[at:] for at in starts] if _ENDS_IN_VERSION.search(self._path) else []
        self._outgoing_proxy = _outgoing_proxy(self._url)
        self._tls = _tls_context() if self._url.scheme == "https" else None

    async def __aenter__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=self._tls or True),
            # A model may think in silence for any time. The caller's own timeout ends the wait.
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            # A real jar would send one caller's cookie with the next caller's request.
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            read_bufsize=_READ_AHEAD_BYTES,
            max_field_size=_READ_AHEAD_BYTES,
        )

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def url_for(self, target: str) -> URL:
        """The URL for a request's target. No spelling of one can name another host, or a path outside the base URL.

        The upstream's own query parameters are defaults for the caller's.
        """
        if not target.startswith("/"):
            raise ProxyError(400, "invalid_path", "This is not a forward proxy. Use it as the client's base URL.")
        path, _, query = target.partition("#")[0].partition("?")
        if own := self._url.raw_query_string:
            given = {parameter.partition("=")[0] for parameter in query.split("&")}
            defaults = [parameter for parameter in own.split("&") if parameter.partition("=")[0] not in given]
            query = "&".join(filter(None, [*defaults, query]))
        return URL.build(
            scheme=self._url.scheme,
            authority=self._url.raw_authority,
            path=self._path + self._under_base(path),
            query_string=query,
            encoded=True,
        )

    def _under_base(self, path: str) -> str:
        """What a caller's path asks for under the base URL: nothing, or a path with one slash at its start."""
        rest = path.removeprefix(BASE_PATH) if _is_under(path, BASE_PATH) else path
        # A base URL with a slash at its end leaves two here, and a server may take what follows them for a host.
        rest = rest and f"/{rest.lstrip('/')}"
        # Some SDKs write the end of the base URL themselves: `/v1` for Mistral and Anthropic, `/openai/v1` for Groq.
        repeated = next((ending for ending in self._endings if _is_under(rest, ending)), "")
        if not (repeated or _is_under(path, BASE_PATH)):
            raise ProxyError(
                404, "not_found", f"Nothing is served here. The client's base URL must end in {BASE_PATH}."
            )
        rest = rest.removeprefix(repeated)
        if _may_climb(rest):
            raise ProxyError(400, "invalid_path", f"The path must stay under {BASE_PATH}.")
        return rest and f"/{rest.lstrip('/')}"

    async def send(
        self, method: str, url: URL, headers: Headers, body: bytes | AsyncIterable[bytes] | None
    ) -> aiohttp.ClientResponse:
        """Returns when the reply's headers have come."""
        data = io.BytesIO(body) if isinstance(body, bytes) and len(body) > _ONE_WRITE_BYTES else body
        try:
            return await self._session.request(
                method,
                url,
                headers=headers,
                data=data,
                proxy=self._outgoing_proxy,
                allow_redirects=False,
            )
        except _NETWORK_ERRORS as error:
            raise UpstreamError(error) from error


async def pieces_of(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """A reply's body as it arrives. If the connection is cut, all that came is given before the UpstreamError."""
    content = reply.content
    try:
        while piece := await content.readany():
            yield piece
    except _NETWORK_ERRORS as error:
        # aiohttp raises ahead of the bytes that it still holds.
        content.set_exception(None)  # type: ignore[arg-type]
        if piece := content.read_nowait():
            yield piece
        raise UpstreamError(error) from error


def content_of(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The same, decompressed if it is in gzip or deflate."""
    return _decompressed(reply) if encoding_of(reply.headers) in INFLATABLE else pieces_of(reply)


async def _decompressed(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for piece in inflated(pieces_of(reply)):
            yield piece
    except zlib.error as error:
        raise UpstreamError(error) from error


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
    return "its reply is not compressed as it says" if isinstance(error, zlib.error) else type(error).__name__


def _is_under(path: str, base: str) -> bool:
    return f"{path}/".startswith(f"{base}/")


def _may_climb(path: str) -> bool:
    """Each server on the way may decode the path once more."""
    for _ in range(_MAX_DECODINGS):
        if (decoded := unquote(path)) == path:
            return _PARENT_SEGMENT.search(path) is not None
        path = decoded
    return True


def _checked(text: str) -> URL:
    url = _http_url(text)
    if url is None or url.fragment:
        raise ValueError("--upstream takes a base URL such as https://api.deepseek.com")
    if url.user is not None or url.password is not None:
        raise ValueError("--upstream takes no user or password: each caller sends its own credentials.")
    return url


def _http_url(text: str) -> URL | None:
    try:
        url = URL(text)
        is_usable = url.scheme in ("http", "https") and url.host and url.port
    except ValueError:
        return None
    return url if is_usable and text.isprintable() and " " not in text else None


def _outgoing_proxy(url: URL) -> URL | None:
    """aiohttp's `trust_env` would look this up for each request, and would also send the keys in ~/.netrc."""
    proxies = getproxies()
    named = url.scheme if url.scheme in proxies else "all"
    if named not in proxies or proxy_bypass(url.raw_authority):
        return None
    proxy = _http_url(proxies[named] if "://" in proxies[named] else f"http://{proxies[named]}")
    if proxy is None:
        raise ValueError(f"{named.upper()}_PROXY must be an http:// or https:// URL.")
    return proxy


def _tls_context() -> ssl.SSLContext:
    """OpenSSL reads these variables by itself, but says nothing if the file is wrong."""
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    try:
        return ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise ValueError(f"SSL_CERT_FILE names no readable file of certificates: {file}") from error
