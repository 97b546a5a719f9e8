"""Repairs to an outgoing history. They work on plain dicts, and never change the caller's."""

from .steps import may_need_repair, repair_history

__all__ = ["may_need_repair", "repair_history"]
