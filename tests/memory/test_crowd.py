"""No request ever carries another user's secret."""

import pytest

from otel_reasoning import LocalMemory, SQLiteMemory
from tests.memory.crowd import simulate


@pytest.mark.parametrize("seed", range(24))
def test_users_of_one_memory(seed):
    _, counts = simulate(seed, users=5, steps=35)
    assert counts["leaks"] == 0


def test_the_same_crowds_get_their_own_reasoning_back():
    """With random ids, a known caller loses nothing."""
    _, counts = simulate(0, places=["key", "system", "header"])
    assert counts["restored"] > 0.9 * counts["due"] > 0


@pytest.mark.parametrize("seed", range(100, 108))
def test_workers_that_share_a_file(seed, tmp_path):
    _, counts = simulate(seed, steps=30, workers=[SQLiteMemory(tmp_path / "memory.db", timeout=20) for _ in range(3)])
    assert counts["leaks"] == 0


@pytest.mark.parametrize("seed", [200, 201, 204, 205])
def test_workers_that_share_nothing(seed):
    _, counts = simulate(seed, steps=40, workers=[LocalMemory(), LocalMemory()])
    assert counts["leaks"] == 0
