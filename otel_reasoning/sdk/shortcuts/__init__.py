"""Faster ways to get the SDK's own results, which pay for the repairs.

tests/test_shortcuts.py proves each equal to the SDK's path. On any other version of the SDK they stay off.
"""
