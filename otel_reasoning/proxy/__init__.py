"""The HTTP adapter: it translates between a caller's requests and the call engine, for clients in any language.

A request comes in through `server`, and `handler` decides whether it is a call. `exchange` sends a call's attempts to
the `upstream`, and `replies` delivers the one that was accepted, by way of `events` if it is a stream. What is held on
the way stays within `limits`.
"""

from .handler import Proxy
from .server import Server
from .upstream import BASE_PATH, Upstream

__all__ = ["BASE_PATH", "Proxy", "Server", "Upstream"]
