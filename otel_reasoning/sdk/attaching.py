"""Goes once tests/conftest.py no longer patches this name."""

_warned: set[str] = set()
