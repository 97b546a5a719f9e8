"""Anthropic's Messages API, on plain dicts."""
