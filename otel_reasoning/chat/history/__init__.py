"""Repairs to an outgoing history. They work on plain dicts, and never change the caller's."""

from .steps import has_turns, repair_history

__all__ = ["has_turns", "repair_history"]
