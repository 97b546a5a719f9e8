"""Repairs to an incoming reply. They work on plain dicts, and never change the ones that they are given."""

from .expectations import Expectations
from .machine import ReplyRepair

__all__ = ["Expectations", "ReplyRepair"]
