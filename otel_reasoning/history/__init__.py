"""Repairs to an outgoing history. They work on plain dicts, and never change the caller's."""

from .steps import RepairedHistory, repair_history

__all__ = ["RepairedHistory", "repair_history"]
