import pytest

from tests.support.proxy import proxying

from .peers import scripted_upstream


@pytest.fixture
def upstream():
    with scripted_upstream() as server:
        yield server


@pytest.fixture
def url(upstream, rig):
    with proxying(f"{upstream.url}/api", rig) as base_url:
        yield base_url
