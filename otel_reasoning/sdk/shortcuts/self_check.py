"""Where the shortcuts may be taken."""

from __future__ import annotations

import openai

from ..internals import class_attribute, is_sdk_function

PROVEN_VERSIONS = frozenset({"1.58.1", "1.109.1", "2.54.0", "3.76.1"})


def is_as_proven(instance: object, method: str) -> bool:
    """False on another version of the SDK, and if a subclass, an instrumentor or a mock has replaced the method."""
    if openai.__version__ not in PROVEN_VERSIONS or not hasattr(type(instance), method):
        return False
    return is_sdk_function(class_attribute(instance, method))
