"""The caches of digests never take one text for another."""

import sys

import pytest

from otel_reasoning.memory.digests import digest_of_arguments
from otel_reasoning.memory.turns import turn_of_text


@pytest.mark.parametrize("digest", [digest_of_arguments, turn_of_text])
@pytest.mark.parametrize("narrow", ["no", "42", "{}", "true"])
def test_texts_with_the_same_bytes_in_memory_have_different_digests(digest, narrow):
    wide = narrow.encode().decode("utf-16-le" if sys.byteorder == "little" else "utf-16-be")
    assert digest(narrow) != digest(wide)
