"""Goes once requests.py imports from `internals`."""

from .internals import is_async, is_azure

__all__ = ["is_async", "is_azure"]
