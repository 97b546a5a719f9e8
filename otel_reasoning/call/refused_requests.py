"""The folder in which `save_refused` keeps requests that ended in `rejected_history`, for `otel-reasoning check`."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from ..jsontypes import Json
from .attempts import Failure
from .caller import is_secret, telling
from .request import Request

MAX_FILES = 100
MAX_BYTES = 64 * 1024 * 1024
_MAX_ERROR_LENGTH = 65_536
_SHORTEST_SECRET = 8
_REDACTED = "[redacted]"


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


def document_of(request: Request, failure: Failure, provider: str, trace_id: str | None) -> bytes:
    """The file for one refusal: the caller's body and the provider's error, with no credentials."""
    credentials, url = request.credentials(), urlsplit(request.endpoint)
    query = parse_qsl(url.query.rstrip("/"))  # Older SDKs put the endpoint's last slash after it.
    secrets: list[object] = [
        *credentials.fixed,
        unquote(url.password or url.username or ""),
        *(value for _, value in (*query, *telling((*credentials.named, *failure.sent)))),
    ]
    options = {key: value for key, value in request.body.items() if key != request.format.history_field}
    body = {**request.body, **_redacted(options, secrets)}
    document = {
        "version": 1,
        "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "endpoint": f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}",
        "api": request.format.api_type,
        "provider": provider,
        "trace_id": trace_id,
        "request": body,
        "error": {"status": failure.status, "body": _without(secrets, failure.body)[:_MAX_ERROR_LENGTH]},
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


def _without(secrets: Iterable[object], text: str) -> str:
    """Gateways quote the request in their errors, with its key, though seldom with the word Bearer."""
    for secret in secrets:
        words = re.split(r"[\s;=]+", secret.decode("latin-1") if isinstance(secret, bytes) else str(secret))
        for word in words:
            if len(word) >= _SHORTEST_SECRET:
                text = text.replace(word, _REDACTED)
    return text
