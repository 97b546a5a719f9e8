"""The one server that requests go to, and the connections to it."""

from __future__ import annotations

import io
import os
import ssl
from collections.abc import AsyncIterable, AsyncIterator
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from .errors import NETWORK_ERRORS, UpstreamError
from .headers import Headers
from .targets import Target

CONNECT_SECONDS = 10.0
# Many servers close an idle connection after 5 seconds, and a request sent just then is lost.
_IDLE_SECONDS = 4.0
_READ_AHEAD_BYTES = 64 * 1024
_ONE_WRITE_BYTES = 1024 * 1024


class Upstream:
    """A base URL, checked at once. Inside `async with`, it sends requests there."""

    def __init__(self, url: str) -> None:
        self._url = _checked(url)
        self._path = self._url.raw_path.rstrip("/")
        self.base_url = str(self._url.origin()) + self._path
        """Without the query, which may hold a secret."""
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
            read_bufsize=_READ_AHEAD_BYTES,
            max_field_size=_READ_AHEAD_BYTES,
        )

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def url_for(self, target: Target) -> URL:
        """The upstream's own query parameters are defaults for the caller's."""
        query = target.query
        if own := self._url.raw_query_string:
            given = {parameter.partition("=")[0] for parameter in query.split("&")}
            defaults = [parameter for parameter in own.split("&") if parameter.partition("=")[0] not in given]
            query = "&".join(filter(None, [*defaults, query]))
        return URL.build(
            scheme=self._url.scheme,
            authority=self._url.raw_authority,
            path=self._path + target.path,
            query_string=query,
            encoded=True,
        )

    async def send(
        self, method: str, url: URL, headers: Headers, body: bytes | AsyncIterable[bytes] | None, *, decode: bool
    ) -> aiohttp.ClientResponse:
        """Returns when the reply's headers have come. With `decode`, its body is decompressed as it is read."""
        data = io.BytesIO(body) if isinstance(body, bytes) and len(body) > _ONE_WRITE_BYTES else body
        try:
            return await self._session.request(
                method,
                url,
                headers=headers,
                data=data,
                proxy=self._outgoing_proxy,
                allow_redirects=False,
                auto_decompress=decode,
            )
        except NETWORK_ERRORS as error:
            raise UpstreamError(error) from error


async def pieces_of(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """A reply's body as it arrives. If the connection is cut, all that came is given before the UpstreamError."""
    content = reply.content
    try:
        while piece := await content.readany():
            yield piece
    except NETWORK_ERRORS as error:
        # aiohttp raises ahead of the bytes that it still holds.
        content.set_exception(None)  # type: ignore[arg-type]
        if piece := content.read_nowait():
            yield piece
        raise UpstreamError(error) from error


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
