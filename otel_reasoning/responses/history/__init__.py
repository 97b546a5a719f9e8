"""Repairs to a request's `input`, and the reading of the errors that refuse one."""

from .refusals import diagnose
from .repairs import repair_input

__all__ = ["diagnose", "repair_input"]
