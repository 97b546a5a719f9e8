"""Keeps what providers sent, so that it can go back when a framework drops it."""
