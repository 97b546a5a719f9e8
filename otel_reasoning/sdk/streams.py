"""Puts the reply repairs between a stream's JSON and its models, keeping the stream's exact type."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import openai

from ..call import Call
from .lifetime import Lifetime
from .shortcuts.replies import chunk_builder

_STREAMS = (openai.Stream, openai.AsyncStream)


def repaired_stream(stream: Any, call: Call, lifetime: Lifetime) -> Any:
    """A copy of the stream that reads from the original.

    The original may be in a reference cycle with its generator. The copy is not, so dropping it ends the call at once.
    """
    chunks = _Chunks(call, lifetime, chunk_builder(stream._client, stream._cast_to, stream.response))
    outer = copy.copy(stream)
    lifetime.owned_by(outer)
    source = _raw_source(stream)
    is_async = isinstance(stream, openai.AsyncStream)
    outer._iterator = chunks.read_async(source, stream.response) if is_async else chunks.read(source)
    return outer


def is_repairable(stream: object) -> bool:
    """A subclass that reads events its own way expects models from its client, where we would give it dicts."""
    reader = getattr(type(stream), "__stream__", None)
    return any(isinstance(stream, base) and reader == getattr(base, "__stream__", None) for base in _STREAMS)


def _raw_source(stream: Any) -> Any:
    """The stream's own generator, made to yield dicts. It has not started, so it has not looked at its client yet."""
    stream._client = _RawData(stream._client)
    source, stream._iterator = stream._iterator, None
    return source


class _RawData:
    def __init__(self, client: Any) -> None:
        self._real_client = client

    def _process_response_data(self, *, data: Any, **_: Any) -> Any:
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real_client, name)


class _Chunks:
    """The two loops differ only in their awaits."""

    def __init__(self, call: Call, lifetime: Lifetime, build: Callable[[Any], Any]) -> None:
        self._call, self._lifetime, self._build = call, lifetime, build

    def read(self, source: Iterator[Any]) -> Iterator[Any]:
        call, lifetime, build, whoever = self._call, self._lifetime, self._build, self._lifetime.whoever
        try:
            lifetime.reader = whoever()
            for data in source:
                try:
                    chunk = build(call.feed(data))
                except Exception as error:
                    chunk = self._unrepaired(data, error)
                if call.has_turns_to_remember:
                    call.remember()
                lifetime.reader = None
                yield chunk
                lifetime.reader = whoever()
            last = self._last(complete=True)
            call.remember()
        except BaseException as error:
            yield from self._interrupted(error)
            raise
        lifetime.end()
        yield from last

    async def read_async(self, source: Any, response: Any) -> AsyncIterator[Any]:
        call, lifetime, build, whoever = self._call, self._lifetime, self._build, self._lifetime.whoever
        try:
            lifetime.reader = whoever()
            async for data in source:
                try:
                    chunk = build(call.feed(data))
                except Exception as error:
                    chunk = self._unrepaired(data, error)
                if call.has_turns_to_remember:
                    await call.remember_async()
                lifetime.reader = None
                yield chunk
                lifetime.reader = whoever()
            last = self._last(complete=True)
            await call.remember_async()
        except BaseException as error:
            for chunk in self._interrupted(error):
                yield chunk
            # With the response still open, closing could suspend; that is left to the event loop's own finalizer.
            if response.is_closed and not source.ag_running:
                await source.aclose()
            raise
        lifetime.end()
        for chunk in last:
            yield chunk

    def _unrepaired(self, data: Any, error: Exception) -> Any:
        """If the SDK refuses the provider's own data too, the error is the caller's to see."""
        chunk = self._build(data)
        self._call.faults.record("building a chunk", error)
        return chunk

    def _last(self, *, complete: bool) -> list[Any]:
        held = self._call.finish_stream(complete=complete)
        with self._call.faults.guard("building a chunk"):
            return [] if held is None else [self._build(held)]
        return []

    def _interrupted(self, error: BaseException) -> list[Any]:
        """Ends the call. Returns what was held back if there is still a reader to take it before the error."""
        if isinstance(error, GeneratorExit):
            self._lifetime.abandon()
            return []
        last = self._last(complete=False) if isinstance(error, Exception) else []
        self._lifetime.end(error)
        return last
