import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.rig import Rig

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=150)
settings.register_profile("thorough", database=None, deadline=None, max_examples=5_000)
settings.register_profile(
    "chosen",
    settings.get_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("chosen")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("OTEL_", "OPENAI_API", "OPENAI_BASE")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setattr("otel_reasoning.call.log._quiet_until", {})


@pytest.fixture
def rig():
    return Rig()


@pytest.fixture(params=["sync", "async"])
def way(request):
    return request.param
