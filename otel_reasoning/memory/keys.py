"""Which remembered turn is whose, for any wire format. When in doubt, miss.

A turn goes back only to the same endpoint and model, in a request that shares two of three things with the one that
produced it: the caller, the prompt, and a random-looking id. So it is saved under up to three keys, which are looked up
in this order:

    the caller and the prompt    the conversation's own entry
    the prompt and the id        outlives a change of credentials
    the caller and the id        outlives trimming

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
        scope = record("keys 2", _USER_AND_PASSWORD.sub("", endpoint, count=1), model)
        self._caller = None if caller is None else sha256(scope + record("caller", caller)).digest()
        self._whole = sha256(scope)
        self._since_id: Any = None

    def add(self, part: bytes, *, has_random_id: bool = False) -> None:
        """Appends a message, or any other part of the prompt, as made by `record`."""
        if len(part) > _LONG_PART:  # Read once, though it may go into two digests.
            part = b"#" + sha256(part).digest()
        self._whole.update(part)
        if has_random_id:
            self._since_id = sha256(part)
        elif self._since_id is not None:
            self._since_id.update(part)

    def digest(self) -> bytes:
        """Stands for the prompt so far."""
        return self._whole.digest()

    def keys_of_calls(self, turn: bytes, random_ids: Sequence[bytes], earlier: bytes | None = None) -> list[str]:
        """The keys of a turn that calls tools, best first.

        `earlier` is a `digest` from where the turn may really have begun, if a framework has split it.
        """
        start, caller = self._whole.digest() + turn, self._caller
        keys = [] if caller is None else [sha256(b"own " + caller + start).hexdigest()]
        if earlier is not None and caller is not None:
            keys.append(sha256(b"own " + caller + earlier + turn).hexdigest())
        if random_ids:
            keys.append(sha256(b"prompt " + start).hexdigest())
            if earlier is not None:
                keys.append(sha256(b"prompt " + earlier + turn).hexdigest())
            if caller is not None:
                for random_id in random_ids:
                    keys.append(sha256(b"id " + caller + random_id).hexdigest())
        return keys

    def keys_of_text(self, turn: bytes) -> list[str]:
        """The keys of a turn with no calls, best first. Its id is the latest random one, with all that came since."""
        start, caller = self._whole.digest() + turn, self._caller
        keys = [] if caller is None else [sha256(b"own " + caller + start).hexdigest()]
        if self._since_id is not None:
            keys.append(sha256(b"prompt " + start).hexdigest())
            if caller is not None:
                keys.append(sha256(b"since " + caller + self._since_id.digest() + turn).hexdigest())
        return keys


def record(label: str, text: str = "", rest: str = "") -> bytes:
    """Three strings as bytes to hash. Their lengths go first, so that no text can pose as a boundary."""
    return f"{len(label)} {len(text)} {len(rest)} {label}{text}{rest}".encode("utf-8", "surrogatepass")
