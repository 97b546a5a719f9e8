"""Repairs to a request's `input`, and the reading of the errors that refuse one."""

from .draft import LESSONS, Draft
from .refusals import diagnose, rules_shown_by
from .repairs import repair_input

__all__ = ["LESSONS", "Draft", "diagnose", "repair_input", "rules_shown_by"]
