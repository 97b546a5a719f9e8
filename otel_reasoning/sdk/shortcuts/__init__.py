"""Faster ways to get the SDK's own results, which pay for the repairs.

A shortcut is taken only where the method that it stands in for is the SDK's own, and only after a self-check has shown
that both give the same on the installed release.
"""

from .switch import Shortcuts, shortcuts_wanted

__all__ = ["Shortcuts", "shortcuts_wanted"]
