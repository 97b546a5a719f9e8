"""A request, as an adapter hands it to the engine."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from ..jsontypes import Json
from ..telemetry import Remote
from ..wire_format import WireFormat
from .caller import Credentials, is_secret, model_of, telling


class Request(NamedTuple):
    """A POST of JSON to one of the wire formats."""

    format: WireFormat
    body: Json
    endpoint: str
    """The URL up to the format's own path, with its last slash."""
    credentials: Credentials
    is_azure: bool = False
    """The client is an Azure one, whatever its host."""
    remote: Remote | None = None
    """The client, if it is in another process."""
    next_module: str = ""
    """The module of somebody else's wrapper that the request goes through after ours, such as an instrumentor's."""

    @property
    def model(self) -> str:
        return model_of(self.body)

    def private_text(self) -> str:
        """All that an error must not bring into telemetry: the body, the URL and the keys."""
        keys = [value for name, value in telling(self.credentials.named) if is_secret(name)]
        return json.dumps([self.body, self.endpoint, self.credentials.fixed, keys], default=repr, skipkeys=True)


class Address(NamedTuple):
    """The parts of an endpoint's URL that choose its rules and label its telemetry."""

    host: str
    port: int | None
    path: str


@lru_cache(maxsize=256)
def locate(endpoint: str) -> Address:
    """Splits an endpoint's URL, giving it its scheme's port if it has none."""
    url = urlsplit(endpoint)
    return Address(url.hostname or "", url.port or {"http": 80, "https": 443}.get(url.scheme), url.path)
