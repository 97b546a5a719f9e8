"""A memory in Redis or Valkey, for services whose next turn lands on another machine."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from . import codec
from .base import DAY, Entry, Memory, Recalled, positive
from .deadline import PAUSE_SECONDS, Deadline
from .redis_clients import AsyncClient, Commands, client_for

if TYPE_CHECKING:
    import redis
    import redis.asyncio

_THREADS = 16


class RedisMemory(Memory):
    """Keeps turns on a server for `lifetime` seconds since their last use. Reasoning text is stored there.

    `server` is a URL or a redis-py client. No call waits longer than `timeout` seconds for a read or a write,
    whatever that client's own timeouts and retries are.
    """

    max_entry_bytes = codec.MAX_BYTES
    old_key_versions = (1, 2)

    def __init__(
        self,
        server: str | redis.Redis | redis.RedisCluster | redis.asyncio.Redis | redis.asyncio.RedisCluster,
        namespace: str = "otel_reasoning",
        lifetime: float | timedelta = DAY,
        *,
        timeout: float | timedelta = 0.25,
    ) -> None:
        if not isinstance(namespace, str) or not namespace:
            raise ValueError("namespace= takes a string that is not empty")
        self._prefix = f"{namespace}:"
        self._lifetime_ms = math.ceil(positive("lifetime", lifetime) * 1000)
        seconds = positive("timeout", timeout)
        self._deadline = Deadline(seconds, _THREADS)
        # Longer than our own wait: this only frees the thread of an operation that was given up on.
        self._client = client_for(server, patience=seconds + PAUSE_SECONDS)
        self.serves_sync_clients = not isinstance(self._client, AsyncClient)

    def read(self, keys: Sequence[str], *, renew: bool = True) -> Recalled:
        return codec.decode_all(zip(keys, self._run(self._reads(keys, renew)), strict=True))

    async def read_async(self, keys: Sequence[str], *, renew: bool = True) -> Recalled:
        return codec.decode_all(zip(keys, await self._run_async(self._reads(keys, renew)), strict=True))

    def write(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry] = {}) -> Mapping[str, Entry]:
        claimed = self._copies(claims)
        return _holders(claimed, self._run(self._writes(self._copies(entries), claimed)))

    async def write_async(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry] = {}) -> Mapping[str, Entry]:
        claimed = self._copies(claims)
        return _holders(claimed, await self._run_async(self._writes(self._copies(entries), claimed)))

    def _copies(self, entries: Mapping[str, Entry]) -> dict[str, bytes]:
        """Each key gets a copy: a pointer would take a second round trip to follow."""
        return {key: stored for stored, keys in codec.encode_all(entries, self.max_entry_bytes).items() for key in keys}

    def _reads(self, keys: Sequence[str], renew: bool) -> Commands:
        def commands(pipeline: Any) -> None:
            for key in keys:
                if renew:
                    pipeline.getex(self._prefix + key, px=self._lifetime_ms)
                else:
                    pipeline.get(self._prefix + key)

        return commands

    def _writes(self, entries: Mapping[str, bytes], claims: Mapping[str, bytes]) -> Commands:
        def commands(pipeline: Any) -> None:
            for key, stored in claims.items():
                # Before Redis 7, one command cannot do both.
                pipeline.set(self._prefix + key, stored, px=self._lifetime_ms, nx=True)
                pipeline.get(self._prefix + key)
            for key, stored in entries.items():
                pipeline.set(self._prefix + key, stored, px=self._lifetime_ms)

        return commands

    def _run(self, commands: Commands) -> list[Any]:
        if isinstance(client := self._client, AsyncClient):
            raise TypeError("A redis.asyncio client serves only async clients")
        return self._deadline.run(lambda: client.execute(commands))

    async def _run_async(self, commands: Commands) -> list[Any]:
        if isinstance(client := self._client, AsyncClient):
            return await self._deadline.run_in_loop(lambda: client.execute(commands))
        return await self._deadline.run_in_thread(lambda: client.execute(commands))


def _holders(claims: Mapping[str, bytes], replies: list[Any]) -> Mapping[str, Entry]:
    """What held the keys whose claim failed. The replies start with two for each claim."""
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    outcomes = zip(claims, replies[::2], replies[1::2], strict=False)
    return codec.decode_all((key, holder) for key, was_free, holder in outcomes if not was_free).entries
