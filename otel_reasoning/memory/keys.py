"""Which remembered turn is whose, for any wire format. When in doubt, miss.

A turn goes back only to the same endpoint and model, in a request that shares two of three things with the one that
produced it: the caller, the prompt, and a random-looking id. So it is saved under up to three keys, which are looked up
in this order:

    the caller and the prompt    the conversation's own entry
    the prompt and the id        outlives a change of credentials
    the caller and the id        outlives trimming

A key is a SHA-256 of the prompt or the id, after half of one of the caller where that counts. The digests of the
caller and the prompt cover the endpoint and model.

Keys are stored outside the process, so changing how one is computed loses users' entries.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

_LONG_PART = 1024
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*@")


class Prompt:
    """A digest of a conversation so far, which gives the keys of the turn that comes next.

    Walk a history in order: ask for each turn's keys, then `add` the turn. The reply's keys are asked for last.
    """

    def __init__(self, endpoint: str, model: str, caller: str | None) -> None:
        # A password in the URL is part of the caller, not of the endpoint.
        scope = record("keys 2", _USER_AND_PASSWORD.sub("", endpoint, count=1) if "@" in endpoint else endpoint, model)
        self._caller = None if caller is None else sha256(scope + record("caller", caller)).hexdigest()[:32]
        self._whole = sha256(scope)
        self._since_id: Any = None
        self._unhashed: list[bytes] = []
        """The parts since the latest random id, until a text turn needs their digest. In a tool loop none does."""

    def add(self, part: bytes, *, has_random_id: bool = False) -> None:
        """Appends a message, or any other part of the prompt, as made by `record`."""
        if len(part) > _LONG_PART:  # Read once, though it may go into two digests.
            part = b"#" + sha256(part).digest()
        self._whole.update(part)
        if has_random_id:
            self._unhashed = [b"since ", part]
        elif self._unhashed:
            self._unhashed.append(part)
        elif self._since_id is not None:
            self._since_id.update(part)

    def add_text(self, turn: bytes) -> list[str]:
        """Appends a turn with no calls, given as a short digest, and returns its keys.

        Its id is the latest random one, with all that came since.
        """
        self._whole.update(turn)
        prompt = self._whole.hexdigest()
        if self._unhashed:
            self._since_id, self._unhashed = sha256(b"".join(self._unhashed)), []
        if self._since_id is None:
            return [] if self._caller is None else [self._caller + prompt]
        self._since_id.update(turn)
        if self._caller is None:
            return [prompt]
        return [self._caller + prompt, prompt, self._caller + self._since_id.hexdigest()]

    def digest(self) -> bytes:
        """Stands for the prompt so far."""
        return self._whole.digest()

    def keys_of_text(self, turn: bytes) -> list[str]:
        """What `add_text` would return."""
        before = self._whole.copy(), self._since_id and self._since_id.copy(), self._unhashed
        keys = self.add_text(turn)
        self._whole, self._since_id, self._unhashed = before
        return keys

    def keys_of_calls(self, turn: bytes, random_ids: Sequence[str], earlier: bytes | None = None) -> list[str]:
        """The keys of a turn that calls tools, best first. Each of `random_ids` is made by `digest_of_id`.

        `earlier` is a `digest` from where the turn may really have begun, if a framework has split it.
        """
        prompt, caller = sha256(self._whole.digest() + turn).hexdigest(), self._caller
        prompts = [prompt] if earlier is None else [prompt, sha256(earlier + turn).hexdigest()]
        if caller is None:
            return prompts if random_ids else []
        if earlier is None and len(random_ids) == 1:
            return [caller + prompt, prompt, caller + random_ids[0]]
        return [*map(caller.__add__, prompts), *(prompts if random_ids else ()), *map(caller.__add__, random_ids)]


def digest_of_id(*parts: str) -> str:
    """Stands for a random id, with whatever else must match, such as the function's name."""
    return sha256(record("id", *parts)).hexdigest()


def record(label: str, text: str = "", rest: str = "") -> bytes:
    """Three strings as bytes to hash. Their lengths go first, so that no text can pose as a boundary."""
    return f"{len(label)} {len(text)} {len(rest)} {label}{text}{rest}".encode("utf-8", "surrogatepass")
