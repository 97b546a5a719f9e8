"""The HTTP adapter: it translates between a caller's requests and the call engine, for clients in any language.

server     listens, and stops without cutting a stream
handler    sorts requests: a call, another path to pass through, or one to refuse
exchange   makes a call's attempts
replies    delivers the reply to a call, repaired
upstream   the one server that requests go to
"""

from .handler import Proxy
from .server import Server
from .targets import BASE_PATH
from .upstream import Upstream

__all__ = ["BASE_PATH", "Proxy", "Server", "Upstream"]
