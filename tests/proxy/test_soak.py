"""One round of 500 streams, after a small one that fills the caches. `make soak` runs more."""

from .soak import soak


def test_every_span_ends_once_no_socket_leaks_and_memory_levels_off(rig, caplog):
    before, after = soak(rig, [100, 500])
    # A call that was kept would hold over a hundred blocks.
    assert (after - before) / 500 < 10
    assert caplog.messages == []
