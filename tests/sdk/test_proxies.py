"""A proxy of a client is wrapped by wrapping the client behind it."""

import weakref
from unittest import mock

import openai
import pytest
import wrapt

from otel_reasoning import unwrap
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, completion, stream


class Counting(wrapt.ObjectProxy):
    """A proxy with a method of its own, as instrumentors make."""

    def copy(self, **options):
        return Counting(self.__wrapped__.copy(**options))


@pytest.mark.parametrize("reply", [completion(), stream("Done.")], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    "proxy_of", [wrapt.ObjectProxy, weakref.proxy, Counting, lambda client: wrapt.ObjectProxy(Counting(client))]
)
def test_calls_through_a_proxy_are_repaired_until_it_is_unwrapped(rig, way, proxy_of, reply):
    client = rig.bare(way=way)
    proxy = proxy_of(client)
    assert rig.wrap(proxy) is proxy
    for caller in (proxy, proxy, client, proxy.copy(), rig.wrap(client)):
        rig.ask(caller, SPLIT_HISTORY, reply)
        assert rig.sent == [MERGED_HISTORY]
    rig.ask(unwrap(proxy), SPLIT_HISTORY, reply)
    assert (rig.sent, len(rig.spans), rig.anomalies) == ([SPLIT_HISTORY], 5, {})


def test_a_lookalike_with_no_client_behind_it_is_refused_unchanged(rig):
    class Lookalike:
        __class__ = openai.OpenAI

    with pytest.raises(TypeError, match="not Lookalike"):
        rig.wrap(lookalike := Lookalike())
    assert vars(lookalike) == {}


@pytest.mark.parametrize("spec", [openai.OpenAI, openai.AsyncAzureOpenAI])
def test_a_mock_of_a_client_comes_back_unchanged(rig, spec):
    mocked = mock.MagicMock(spec=spec)
    request = mocked.request
    assert unwrap(rig.wrap(mocked)) is mocked
    assert (mocked.request, mocked.mock_calls) == (request, [])
