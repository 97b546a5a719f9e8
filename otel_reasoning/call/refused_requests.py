"""The folder in which `save_refused` keeps the requests that stayed refused, for `otel-reasoning check`."""

from __future__ import annotations

import json
import os
import re
import tempfile
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ..jsontypes import Json
from .attempts import Attempts, Failure
from .caller import KEY_IN_PATH, is_secret, telling
from .request import Request

MAX_FILES = 100
MAX_BYTES = 64 * 1024 * 1024
_MAX_ERROR_LENGTH = 65_536
_SHORTEST_SECRET = 8
_LONGEST_ESCAPED = 8_192
_REDACTED = "[redacted]"
_PART_LENGTH = 12
_PART = re.compile(rf"[\w+-]{{{_PART_LENGTH},}}", re.ASCII)


class RefusalFolder:
    """A folder that holds the newest files, within `MAX_FILES` and `MAX_BYTES`. Only their owner can read them."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not os.fspath(folder):
            raise ValueError("The folder's name is empty")
        self._folder = Path(folder).expanduser().absolute()
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ValueError(f"Cannot make the folder {self._folder}: {error.strerror}") from None
        if not os.access(self._folder, os.W_OK | os.X_OK):
            raise ValueError(f"Cannot write to {self._folder}")

    def save(self, document: bytes) -> None:
        if len(document) > MAX_BYTES:
            raise ValueError("the request is larger than the folder may be")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        prefix = f"refused-{datetime.now(timezone.utc):%Y%m%dT%H%M%S%f}-"
        descriptor, _ = tempfile.mkstemp(".json", prefix, self._folder)
        with open(descriptor, "wb") as file:
            file.write(document)
        self._remove_oldest()

    def _remove_oldest(self) -> None:
        total = 0
        for number, path in enumerate(sorted(self._folder.glob("refused-[0-9]*T[0-9]*-*.json"), reverse=True)):
            # Other workers remove files too.
            with suppress(FileNotFoundError):
                total += path.stat().st_size
                if number >= MAX_FILES or total > MAX_BYTES:
                    path.unlink()


def document_of(
    request: Request, failure: Failure, attempts: Attempts | None, provider: str, trace_id: str | None
) -> bytes:
    """The file for one refusal: the caller's body and the provider's errors, with no credentials."""
    credentials, url = request.credentials, urlsplit(request.endpoint)
    refusals = attempts.refusals if attempts else []
    sent = [pair for each in (failure, *(refusal.failure for refusal in refusals)) for pair in each.sent]
    query = parse_qsl(url.query.rstrip("/"))  # Older SDKs put the endpoint's last slash after it.
    named = [*query, *telling((*credentials.named, *sent))]
    password = unquote(url.password or url.username or "")
    keys = _words((*credentials.fixed, password, *(value for name, value in named if is_secret(name))))
    # Any header may hold a key, so an error loses them all. The request loses only what can be nothing else.
    doubtful: list[object] = [value for _, value in named]
    options = {key: value for key, value in request.body.items() if key != request.format.history_field}
    body = {**request.body, **_redacted(options, doubtful)}
    long = {word for word in (*keys, *_words(doubtful)) if len(word) >= _SHORTEST_SECRET}
    # A short word is a key if it has a digit, and otherwise a stand-in such as "EMPTY".
    blank_error = _blanking(long | {word for word in keys if len(word) >= 4 and re.search(r"\d", word)})
    blank = _blanking(word for word in keys & long if not word.isalpha() or len(word) >= 2 * _SHORTEST_SECRET)

    # A key may be one part of a value, under any name, and an error may quote only some of it.
    everything = (*credentials.fixed, *doubtful, *(value for _, value in (*credentials.named, *sent)))
    blank_parts = _blanking_parts((*everything, *KEY_IN_PATH.findall(url.path)))

    def error_of(each: Failure) -> Json:
        text = blank_parts(blank_error(each.body[: 2 * _MAX_ERROR_LENGTH]))
        return {"status": each.status, "body": text[:_MAX_ERROR_LENGTH]}

    document = {
        "version": 1,
        "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "endpoint": f"{url.scheme}://{url.netloc.rpartition('@')[2]}{KEY_IN_PATH.sub(_REDACTED, blank(url.path))}",
        "api": request.format.api_type,
        "provider": provider,
        "trace_id": trace_id,
        "request": _each_text(body, blank),
        "error": error_of(failure),
        "refusals": [error_of(refusal.failure) for refusal in refusals if not refusal.as_written],
        "blocked_by": blocker._asdict() if attempts and (blocker := attempts.blocker()) else None,
    }
    return json.dumps(document, indent=1, default=repr).encode()


def _redacted(fields: Json, secrets: list[object]) -> Json:
    """The fields, less the text of those that are named like a secret. That text is added to `secrets`."""

    def visit(value: Any, secret: bool) -> Any:
        if isinstance(value, dict):
            # A schema only describes its `password` or `key`.
            if value.get("type") == "object" and "properties" in value:
                return value
            return {name: visit(item, secret or is_secret(name)) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [visit(item, secret) for item in value]
        if secret and isinstance(value, str):
            secrets.append(value)
            return _REDACTED
        return value

    return dict(visit(fields, False))


def _words(secrets: Iterable[object]) -> set[str]:
    """Gateways quote the request in their errors, with its key, though seldom with the word Bearer."""
    return {word for secret in secrets for word in re.split(r"[\s;=]+", _text(secret))}


def _text(secret: object) -> str:
    """A value as text, followed by the user and the password if it is for Basic authentication."""
    text = secret.decode("latin-1") if isinstance(secret, bytes) else str(secret)
    if text[:6].lower() == "basic ":
        with suppress(ValueError):
            return f"{text} {b64decode(text[6:]).decode('latin-1').replace(':', ' ', 1)}"
    return text


def _blanking_parts(values: Iterable[object]) -> Callable[[str], str]:
    """A function that takes out each word that shares 12 characters in a row with what may be a key in these values."""

    def stretches(word: str) -> Iterator[str]:
        return (word[start : start + _PART_LENGTH].lower() for start in range(len(word) - _PART_LENGTH + 1))

    parts = {part for value in values for part in _PART.findall(_text(value)[:_MAX_ERROR_LENGTH])}
    # Words such as "authorization" are all letters of one case.
    keys = (part for part in parts if re.search(r"\d|[a-z][A-Z]", part))
    known = {stretch for key in keys for stretch in stretches(key)}
    return partial(_PART.sub, lambda word: word[0] if known.isdisjoint(stretches(word[0])) else _REDACTED)


def _blanking(words: Iterable[str]) -> Callable[[str], str]:
    """A function that takes these words out of a text, also where they are escaped as in a URL, JSON or HTML."""
    longest_first = sorted(words, key=len, reverse=True)
    escaped = {word: re.compile(_any_spelling(word)) for word in longest_first if len(word) <= _LONGEST_ESCAPED}

    def blank(text: str) -> str:
        for word in longest_first:
            text = escaped[word].sub(_REDACTED, text) if word in escaped else text.replace(word, _REDACTED)
        return text

    return blank


def _any_spelling(word: str) -> str:
    """A pattern for a word. An error that is nested in others has been escaped several times over."""

    def spellings(match: re.Match[str]) -> str:
        char = match[0]
        in_url = "".join(f"%(?:25){{0,3}}{byte:02x}" for byte in char.encode(errors="replace"))
        in_json = "".join(rf"\\{{1,8}}u{unit}" for unit in char.encode("utf-16-be", "replace").hex(" ", 2).split())
        return rf"(?:\\{{0,15}}{re.escape(char)}|(?i:{in_url}|{in_json}|&#x0*{ord(char):x};)|&#0*{ord(char)};)"

    return re.sub(r"[^A-Za-z0-9]", spellings, word)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _each_text(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
