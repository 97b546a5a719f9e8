import time

import pytest


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on by some seconds."""

    def forward(seconds):
        now = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: now)

    return forward
