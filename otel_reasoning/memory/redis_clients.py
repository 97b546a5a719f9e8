"""The ways to reach a Redis server. Each sends a batch of commands, and returns a reply or an exception for each."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable
from typing import Any

Commands = Callable[[Any], None]
"""Puts commands on a pipeline."""
SCHEMES = ("redis", "rediss", "valkey", "valkeys")


class SecondEventLoopError(RuntimeError):
    """A redis.asyncio cluster client was used on a second event loop. Its URL would serve any number of them."""


class SyncClient:
    """A blocking redis-py client."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def execute(self, commands: Commands) -> list[Any]:
        return list(_send(self._client, commands))


class UrlClient(SyncClient):
    """A client of our own. A URL does not say whether it is a cluster's, so the first redirection does."""

    def __init__(self, url: str, patience: float) -> None:
        try:
            import redis
            from redis.backoff import NoBackoff
            from redis.retry import Retry
        except ImportError as error:
            raise ImportError("RedisMemory needs redis-py: install otel-reasoning with its [redis] extra") from error
        scheme, separator, rest = url.partition("://")
        url = scheme.lower().replace("valkey", "redis") + separator + rest
        options: Any = {"socket_timeout": patience, "socket_connect_timeout": patience, "retry": Retry(NoBackoff(), 0)}
        try:
            super().__init__(redis.Redis.from_url(url, **options))
        except ValueError:
            # redis-py's message can quote a password.
            schemes = ", ".join(f"{scheme}://" for scheme in SCHEMES)
            raise ValueError(f"A Redis URL is one of {schemes} and then [user:password@]host[:port][/db]") from None
        self._connect_to_cluster: Callable[[], Any] = lambda: redis.RedisCluster.from_url(url, **options)
        self._node = self._client

    def execute(self, commands: Commands) -> list[Any]:
        client = self._client
        replies = list(_send(client, commands))
        if client is not self._node or not any(map(_is_redirection, replies)):
            return replies
        if self._client is self._node:
            self._client = self._connect_to_cluster()
        return super().execute(commands)


class AsyncClient:
    """A redis.asyncio client. Its connections belong to the first event loop, so any other connects for each batch."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._first_loop: Callable[[], object] | None = None

    async def execute(self, commands: Commands) -> list[Any]:
        import asyncio

        loop = asyncio.get_running_loop()
        self._first_loop = self._first_loop or weakref.ref(loop)
        if self._first_loop() is loop:
            return list(await _send(self._client, commands))
        return await self._execute_on_new_connection(commands)

    async def _execute_on_new_connection(self, commands: Commands) -> list[Any]:
        from redis.asyncio import ConnectionPool, Redis

        if (theirs := getattr(self._client, "connection_pool", None)) is None:
            raise SecondEventLoopError(SecondEventLoopError.__doc__)
        pool = ConnectionPool(connection_class=theirs.connection_class, **theirs.connection_kwargs)
        try:
            return list(await _send(Redis(connection_pool=pool), commands))
        finally:
            await pool.disconnect()


def client_for(server: Any, patience: float) -> SyncClient | AsyncClient:
    """The way to reach `server`, which is a URL or a redis-py client. Nothing is connected yet."""
    if isinstance(server, str):
        return UrlClient(server, patience)
    if not callable(getattr(server, "pipeline", None)):
        raise TypeError(f"RedisMemory takes a URL or a redis-py client, not {type(server).__name__}")
    is_async = inspect.iscoroutinefunction(getattr(server, "execute_command", None))
    return AsyncClient(server) if is_async else SyncClient(server)


def _send(client: Any, commands: Commands) -> Any:
    pipeline = client.pipeline(transaction=False)
    commands(pipeline)
    return pipeline.execute(raise_on_error=False)


def _is_redirection(reply: object) -> bool:
    """Older versions of redis-py have no class of their own for this outside a cluster client."""
    return isinstance(reply, Exception) and (type(reply).__name__ == "MovedError" or str(reply).startswith("MOVED "))
