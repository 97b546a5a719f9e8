"""The caches of digests never take one text for another."""

import sys
from functools import reduce

import pytest

from otel_reasoning.memory.digests import cached_by_json, digest_of_arguments
from otel_reasoning.memory.turns import turn_of_text


@pytest.mark.parametrize("digest", [digest_of_arguments, turn_of_text])
@pytest.mark.parametrize("narrow", ["no", "42", "{}", "true"])
def test_texts_with_the_same_bytes_in_memory_have_different_digests(digest, narrow):
    wide = narrow.encode().decode("utf-16-le" if sys.byteorder == "little" else "utf-16-be")
    assert digest(narrow) != digest(wide)


def test_json_that_python_finds_equal_is_told_apart():
    values = [[1], [1.0], [True], ["1"], [[1]], {"1": 1}, [0.0], [-0.0], ["no"], ["潮"], ["\ud83c"], [""], [None], []]
    assert list(map(cached_by_json(repr), values)) == list(map(repr, values))


def test_json_is_read_once_until_large_results_have_filled_the_cache():
    read = []
    cached = cached_by_json(lambda value: read.append(value) or value, size_of=lambda result: result)
    for value in (1, 1, 10_000, 1, 10_001, 1):
        cached(value)
    assert read == [1, 10_000, 10_001, 1]


def test_json_too_deep_to_cache_is_still_read():
    assert cached_by_json(len)(reduce(lambda inner, _: [inner], range(2500), [])) == 1
