"""A memory in Redis or Valkey, for services whose next turn lands on another process."""

from __future__ import annotations

import asyncio
import concurrent.futures
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Any

from . import codec
from .base import DAY, Entry, Memory, Recalled, positive
from .workers import Workers

if TYPE_CHECKING:
    import redis
    import redis.asyncio

_PAUSE_SECONDS = 1.0
_THREADS = 16
SCHEMES = ("redis", "rediss", "valkey", "valkeys")
_Commands = Callable[[Any], None]


class RedisMemory(Memory):
    """Keeps turns on a server for `lifetime` seconds since their last use. Reasoning text is stored there.

    `server` is a URL or a redis-py client. No call waits longer than `timeout` seconds for a read or a write,
    whatever that client's own timeouts and retries are.
    """

    max_entry_bytes = 4 * 1024 * 1024

    def __init__(
        self,
        server: str | redis.Redis | redis.asyncio.Redis,
        namespace: str = "otel_reasoning",
        lifetime: float | timedelta = DAY,
        *,
        timeout: float | timedelta = 0.25,
    ) -> None:
        if not isinstance(namespace, str) or not namespace:
            raise ValueError("namespace= takes a string that is not empty")
        self._prefix = f"{namespace}:"
        self._lifetime_ms = math.ceil(positive("lifetime", lifetime) * 1000)
        self._timeout = positive("timeout", timeout)
        self._client: Any = _connect(server, self._timeout) if isinstance(server, str) else server
        if not callable(getattr(self._client, "pipeline", None)):
            raise TypeError(f"RedisMemory takes a URL or a redis-py client, not {type(server).__name__}")
        self.serves_sync_clients = not inspect.iscoroutinefunction(getattr(self._client, "execute_command", None))
        self._workers = Workers(_THREADS)
        self._paused_until = 0.0

    def read(self, keys: Sequence[str]) -> Recalled:
        return _decoded(keys, self._run(self._reads(keys)))

    async def read_async(self, keys: Sequence[str]) -> Recalled:
        return _decoded(keys, await self._run_async(self._reads(keys)))

    def write(self, turns: Mapping[str, Entry]) -> None:
        _raise_any(self._run(self._writes(turns)))

    async def write_async(self, turns: Mapping[str, Entry]) -> None:
        _raise_any(await self._run_async(self._writes(turns)))

    def _reads(self, keys: Sequence[str]) -> _Commands:
        def commands(pipeline: Any) -> None:
            for key in keys:
                pipeline.getex(self._prefix + key, px=self._lifetime_ms)

        return commands

    def _writes(self, turns: Mapping[str, Entry]) -> _Commands:
        def commands(pipeline: Any) -> None:
            for key, turn in turns.items():
                if len(stored := codec.encode(turn)) <= self.max_entry_bytes:
                    pipeline.set(self._prefix + key, stored, px=self._lifetime_ms)

        return commands

    def _round_trip(self, commands: _Commands) -> Any:
        pipeline = self._client.pipeline(transaction=False)
        commands(pipeline)
        return pipeline.execute(raise_on_error=False)

    def _run(self, commands: _Commands) -> list[Any]:
        self._check_not_paused()
        future = self._workers.submit(lambda: self._round_trip(commands))
        concurrent.futures.wait([future], self._timeout)
        return self._result(future)

    async def _run_async(self, commands: _Commands) -> list[Any]:
        self._check_not_paused()
        future: asyncio.Future[Any] | concurrent.futures.Future[Any]
        if self.serves_sync_clients:
            future = self._workers.submit(lambda: self._round_trip(commands))
            waiter = asyncio.wrap_future(future)
        else:
            future = waiter = asyncio.ensure_future(self._round_trip(commands))
        # A failure that comes after we have left would be logged as never retrieved.
        waiter.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([waiter], timeout=self._timeout)
        return self._result(future)

    def _result(self, future: asyncio.Future[Any] | concurrent.futures.Future[Any]) -> list[Any]:
        if not future.done():
            future.cancel()
            # Without a pause, every call would wait out the timeout twice.
            self._paused_until = monotonic() + _PAUSE_SECONDS
            raise TimeoutError("Redis did not answer in time")
        return list(future.result())

    def _check_not_paused(self) -> None:
        if monotonic() < self._paused_until:
            raise TimeoutError("Redis is being left alone after a timeout")


def _connect(url: str, timeout: float) -> Any:
    try:
        from redis import Redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry
    except ImportError as error:
        raise ImportError("RedisMemory needs redis-py: install otel-reasoning with its [redis] extra") from error
    # Longer than our own wait: these only free the thread of an operation that was given up on.
    patience = timeout + _PAUSE_SECONDS
    return Redis.from_url(
        url.replace("valkey", "redis", url.startswith("valkey")),
        socket_timeout=patience,
        socket_connect_timeout=patience,
        retry=Retry(NoBackoff(), 0),
    )


def _decoded(keys: Sequence[str], replies: list[Any]) -> Recalled:
    turns, fault = {}, None
    for key, reply in zip(keys, replies, strict=True):
        if isinstance(reply, Exception):
            fault = reply
        elif reply is not None:
            try:
                turns[key] = codec.decode(reply)
            except (ValueError, RecursionError) as error:
                fault = error
    return Recalled(turns, fault)


def _raise_any(replies: list[Any]) -> None:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
