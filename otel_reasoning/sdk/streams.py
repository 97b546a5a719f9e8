"""Puts the reply repairs between a stream's JSON and its models, keeping the stream's exact type."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

import openai

from ..call import Call, Failure, driver
from ..wire_format import WireFormat
from .decoding import mend_framing
from .errors import failure_of
from .lifetime import Lifetime
from .shortcuts.replies import chunk_builder

_STREAMS = (openai.Stream, openai.AsyncStream)


def repaired_stream(stream: Any, call: Call, wire_format: WireFormat, lifetime: Lifetime) -> Any:
    """A copy of the stream that reads from the original.

    The original may be in a reference cycle with its generator. The copy is not, so dropping it ends the call at once.
    """
    chunks = _Chunks(call, lifetime, chunk_builder(stream._client, stream._cast_to, stream.response))
    outer = copy.copy(stream)
    lifetime.owned_by(outer)
    mend_framing(stream, call, wire_format)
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
        call, lifetime, whoever = self._call, self._lifetime, self._lifetime.whoever
        try:
            lifetime.reader = whoever()
            for data in source:
                for chunk in self._built(driver.feed(call, data), data):
                    lifetime.reader = None
                    yield chunk
                    lifetime.reader = whoever()
            held = driver.finish(call)
        except BaseException as error:
            held = driver.finish(call, _failure(error)) if isinstance(error, Exception) else ()
            yield from self._end(held, error)
            raise
        yield from self._end(held)

    async def read_async(self, source: Any, response: Any) -> AsyncIterator[Any]:
        call, lifetime, whoever = self._call, self._lifetime, self._lifetime.whoever
        try:
            lifetime.reader = whoever()
            async for data in source:
                for chunk in self._built(await driver.feed_async(call, data), data):
                    lifetime.reader = None
                    yield chunk
                    lifetime.reader = whoever()
            held = await driver.finish_async(call)
        except BaseException as error:
            held = await driver.finish_async(call, _failure(error)) if isinstance(error, Exception) else ()
            for chunk in self._end(held, error):
                yield chunk
            # With the response still open, closing could suspend; that is left to the event loop's own finalizer.
            if response.is_closed and not source.ag_running:
                await source.aclose()
            raise
        for chunk in self._end(held):
            yield chunk

    def _built(self, events: Sequence[Any], unrepaired: Any) -> list[Any]:
        """If the SDK refuses the provider's own data too, the error is the caller's to see."""
        try:
            return list(map(self._build, events))
        except Exception as error:
            chunk = self._build(unrepaired)
            self._call.faults.record("building a chunk", error)
            return [chunk]

    def _end(self, held: Sequence[Any], error: BaseException | None = None) -> list[Any]:
        """Ends the call. Returns the chunks that were held back, which go before any error."""
        if isinstance(error, GeneratorExit):
            self._lifetime.abandon()
            return []
        chunks = []
        with self._call.faults.guard("building a chunk"):
            chunks = list(map(self._build, held))
        self._lifetime.end(error)
        return chunks


def _failure(error: Exception) -> Failure:
    return failure_of(error) or Failure(error)
