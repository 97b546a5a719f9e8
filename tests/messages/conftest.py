from contextlib import ExitStack

import pytest

from tests.proxy.peers import scripted_upstream
from tests.support.proxy import proxying

from .agent import client_for
from .host import hosting


@pytest.fixture
def host():
    with hosting() as started:
        yield started


@pytest.fixture
def upstream():
    with scripted_upstream() as server:
        yield server


@pytest.fixture
def connect(rig):
    """Starts a proxy in front of a server, and gives a client of it."""
    with ExitStack() as stack:

        def connect(server, **options):
            url = stack.enter_context(proxying(server.url.removesuffix("/v1") + "/v1", rig, **options))
            return stack.enter_context(client_for(url))

        yield connect


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param
