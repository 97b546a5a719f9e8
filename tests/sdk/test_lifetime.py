"""The span ends once and promptly, and the connection is freed, however a call ends. Over real sockets."""

import asyncio
import gc
import threading

import openai
import pytest
from opentelemetry.metrics import Observation
from opentelemetry.trace import StatusCode

from tests.support.processes import python
from tests.support.rig import Rig, chat_helpers, eventually, httpx
from tests.support.server import DISCONNECT, HANG, Response, checked_out, serving
from tests.support.wire import event, events, stream, user

START = [event(chunk) for chunk in stream("One ", "two ", finish=None)]
REPLIES = {
    "whole": events(stream("One ", "two ")),
    "endless": [*START, HANG],
    "silent": [HANG],
    "lost": [event(stream("<thi")[0]), 0.01, DISCONNECT],
    "half a body": [b'{"id":', 0.01, DISCONNECT],
}
LOST = (openai.APIConnectionError, httpx.TransportError)


@pytest.fixture(scope="module")
def url():
    with serving(lambda request: Response(REPLIES[request.json["model"]])) as url:
        yield url


@pytest.fixture(autouse=True)
def no_cycle_collector():
    """An ending that waits for the collector is not prompt."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def client(rig, url):
    with rig.wrap(openai.OpenAI(base_url=url, api_key="key", max_retries=0)) as client:
        yield client


def ask(model="endless", **more):
    return {"model": model, "messages": [user()], "stream": True, **more}


def assert_ended(rig, status=StatusCode.UNSET):
    eventually(lambda: rig.outcomes)
    assert [span.status.status_code for span in rig.spans] == [status]
    assert rig.outcomes == {"clean" if status is StatusCode.UNSET else "failed": 1}


def exhaust(completions):
    list(chunks := completions.create(**ask("whole")))
    return chunks


def close(completions):
    next(chunks := completions.create(**ask()))
    chunks.close()
    chunks.close()
    return chunks


def leave_with(completions):
    with pytest.raises(KeyError), completions.create(**ask()) as chunks:
        raise KeyError(next(chunks).id)
    return chunks


def break_out(completions):
    for _ in completions.create(**ask()):
        break


def leave_the_helper(completions):
    with chat_helpers(completions._client).stream(model="endless", messages=[user()]) as helper:
        next(helper)
    return helper


def leave_a_streaming_response(completions):
    with completions.with_streaming_response.create(**ask()) as response:
        return response


def leave_an_unread_body(completions):
    with completions.with_streaming_response.create(**ask(stream=False)) as response:
        return response


@pytest.mark.parametrize(
    "ending",
    [exhaust, close, leave_with, break_out, leave_the_helper, leave_a_streaming_response, leave_an_unread_body],
)
def test_sync_ending(rig, client, ending):
    still_held = ending(client.chat.completions)
    assert_ended(rig)
    assert checked_out(client) == 0
    del still_held
    gc.collect()
    assert len(rig.spans) == 1


@pytest.mark.parametrize("raw", [False, True])
def test_a_stream_that_is_never_read(rig, client, raw):
    (client.chat.completions.with_raw_response if raw else client.chat.completions).create(**ask())
    assert_ended(rig)
    eventually(lambda: (gc.collect(), checked_out(client))[1] == 0)


def test_a_response_outlives_its_dropped_stream(client):
    response = client.chat.completions.create(**ask("whole")).response
    gc.collect()
    assert response.read() == b"".join(REPLIES["whole"])


def test_a_stream_outlives_its_raw_response(rig, client):
    chunks = client.chat.completions.with_raw_response.create(**ask("whole")).parse()
    gc.collect()
    assert rig.spans == ()
    assert len(list(chunks)) == 3
    assert_ended(rig)


def test_a_lost_connection_is_an_error_after_the_held_text(rig, client):
    texts = []
    with pytest.raises(LOST):
        texts.extend(chunk.choices[0].delta.content for chunk in client.chat.completions.create(**ask("lost")))
    assert texts == ["", "<thi"]
    assert_ended(rig, StatusCode.ERROR)


def test_a_body_lost_while_the_caller_reads_it_is_an_error(rig, client):
    request = ask("half a body", stream=False)
    with pytest.raises(LOST), client.chat.completions.with_streaming_response.create(**request) as response:
        response.parse()
    assert_ended(rig, StatusCode.ERROR)


def test_an_interrupt_is_no_error(rig):
    rig.reply([*stream("One", finish=None), KeyboardInterrupt()])
    with pytest.raises(KeyboardInterrupt):
        list(rig.client().chat.completions.create(**ask()))
    assert_ended(rig)


async def exhaust_async(completions):
    return [chunk async for chunk in await completions.create(**ask("whole"))]


async def close_async(completions):
    async with await completions.create(**ask()) as chunks:
        await anext(chunks)
    return chunks


async def break_out_async(completions):
    async for _ in await completions.create(**ask()):
        break


async def never_read_async(completions):
    await completions.create(**ask())


async def leave_the_helper_async(completions):
    async with chat_helpers(completions._client).stream(model="endless", messages=[user()]) as helper:
        await anext(helper)
    return helper


async def cancelled(work):
    task = asyncio.ensure_future(work)
    await asyncio.sleep(0.1)
    task.cancel()
    assert (await asyncio.wait([task]))[0].pop().cancelled()


async def cancel_while_reading(completions):
    chunks = await completions.create(**ask("silent"))
    await cancelled(anext(chunks))
    return chunks


async def cancel_while_waiting(completions):
    await cancelled(completions.create(**ask("silent", stream=False)))


async def close_from_another_task(completions):
    chunks = await completions.create(**ask("silent"))
    reader = asyncio.ensure_future(anext(chunks))
    await asyncio.sleep(0.05)
    await chunks.close()
    await asyncio.gather(asyncio.wait_for(reader, 1), return_exceptions=True)


@pytest.mark.parametrize(
    "ending",
    [
        exhaust_async,
        close_async,
        break_out_async,
        never_read_async,
        leave_the_helper_async,
        cancel_while_reading,
        cancel_while_waiting,
        close_from_another_task,
    ],
)
def test_async_ending(rig, url, ending):
    async def main():
        async with rig.wrap(openai.AsyncOpenAI(base_url=url, api_key="key", max_retries=0)) as client:
            still_held = await ending(client.chat.completions)
            await asyncio.to_thread(assert_ended, rig)
            await asyncio.to_thread(eventually, lambda: (gc.collect(), checked_out(client))[1] == 0)
            return still_held

    asyncio.run(main())
    assert len(rig.spans) == 1


def test_a_lost_async_connection_is_an_error_after_the_held_text(rig, url):
    texts = []

    async def main():
        async with rig.wrap(openai.AsyncOpenAI(base_url=url, api_key="key", max_retries=0)) as client:
            async for chunk in await client.chat.completions.create(**ask("lost")):
                texts.append(chunk.choices[0].delta.content)

    with pytest.raises(LOST):
        asyncio.run(main())
    assert texts == ["", "<thi"]
    assert_ended(rig, StatusCode.ERROR)


@pytest.mark.parametrize("started", [False, True])
def test_no_deadlock_when_a_stream_is_collected_under_the_metrics_lock(started):
    rig = Rig()
    rig.reply(stream("One", "two"))
    cycle = [rig.client().chat.completions.create(**ask())]
    cycle.append(cycle)
    if started:
        next(cycle[0])
    del cycle

    def collect_under_the_lock(aggregation, *arguments, **options):
        with storage._lock:
            gc.collect()
        return [Observation(1)]

    # A new instrument's first measurement takes this lock, and so does every collection.
    storage = next(iter(rig.meter_provider._measurement_consumer._reader_storages.values()))
    storage._lock = threading.Lock()
    rig.meter_provider.get_meter("test").create_observable_gauge("collects", [collect_under_the_lock])
    collector = threading.Thread(target=rig.metrics, daemon=True)
    collector.start()
    collector.join(20)
    assert not collector.is_alive()
    assert_ended(rig)


def test_a_stream_left_open_at_exit_is_exported():
    program = """
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from tests.support.rig import Rig
from tests.support.wire import stream

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
rig = Rig()
rig.reply(stream("One", "two"))
chunks = rig.client(tracer_provider=provider).chat.completions.create(model="m", messages=[], stream=True)
next(chunks)
"""
    done = python("-c", program)
    assert (done.stdout.count('"name": "chat m"'), done.stderr) == (1, "")
