"""Moved to `conventions`."""

from ..conventions.attributes import printable

__all__ = ["printable"]
