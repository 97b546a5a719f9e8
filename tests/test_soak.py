"""Many conversations at once over real loopback sockets, with every kind of ending."""

import asyncio

import pytest

from tests.support.soak import Soak, provider


@pytest.fixture
def soak():
    with provider() as url:
        yield Soak(url)


def test_threads(soak):
    soak.with_threads(conversations=210, threads=16)
    assert soak.faults() == []


def test_five_hundred_concurrent_async_streams(soak):
    asyncio.run(soak.with_tasks(conversations=500))
    assert soak.faults() == []
    assert soak.most_open_streams == 500


def test_nothing_of_a_call_outlives_it(soak):
    soak.with_threads(conversations=21, threads=4)
    asyncio.run(soak.with_tasks(conversations=21))
    assert (soak.faults(), soak.live_calls()) == ([], 0)
