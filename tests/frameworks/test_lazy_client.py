"""Django projects keep their client in a `SimpleLazyObject`."""

from django.utils.functional import SimpleLazyObject

from otel_reasoning import unwrap
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, completion, stream


def test_djangos_lazy_object_is_wrapped_and_unwrapped(rig, way):
    lazy = SimpleLazyObject(lambda: rig.bare(way=way))
    assert rig.wrap(lazy) is lazy
    for client, reply in ((lazy, completion()), (lazy, stream("Done.")), (lazy.with_options(timeout=1), completion())):
        rig.ask(client, SPLIT_HISTORY, reply)
        assert rig.sent == [MERGED_HISTORY]
    rig.ask(unwrap(lazy), SPLIT_HISTORY)
    assert (rig.sent, len(rig.spans), rig.anomalies) == ([SPLIT_HISTORY], 3, {})
