"""What a refusal shows about a caller's account. Unlike a rule, it bears only on conversations that are being mended.

Each is kept in the memory as a refused step is, under a key of its own.
"""

NOTHING_STORED = "stores_nothing"
"""The account has zero data retention, so every request is treated as if it had `store=false`."""
HOSTED_CALLS_NEED_IDS = "removed_hosted_calls"
"""A hosted tool's item is refused without its id, which is refused without its reasoning."""

LESSONS = (NOTHING_STORED, HOSTED_CALLS_NEED_IDS)
