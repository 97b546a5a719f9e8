"""The JSON values in a source: one document, several in a row, or one on each line."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..terminal import BadInputError
from .source import Source, line_ends, place_of

MAX_DEPTH = 200
_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"\s*")


class Document(NamedTuple):
    value: Any
    text: str
    """As it stood in the file, with the white space around it."""
    line: int


class UnfinishedError(BadInputError):
    """The text ends inside a value, which more lines could complete."""


def documents(source: Source) -> Iterator[Document]:
    """Holds one line at a time if the first line is a whole value."""
    previous: Document | None = None
    blank = io.StringIO(newline="")
    for line in source:
        if not line.strip():
            source.check_length(blank.tell() + blank.write(line), source.line_number)
            continue
        start = source.line_number
        try:
            found = list(parse(source, line, start))
        except UnfinishedError:
            if previous is not None:
                raise
            found = list(parse(source, source.with_the_rest(line), start))
        found[0] = found[0]._replace(text=blank.getvalue() + found[0].text)
        blank = io.StringIO(newline="")
        yield from ([previous] if previous else []) + found[:-1]
        previous = found[-1]
    if previous is not None:
        yield previous._replace(text=previous.text + blank.getvalue())


def parse(source: Source, text: str, line: int) -> Iterator[Document]:
    """`line` is where the text starts."""
    start, first_line = 0, line
    while (begin := _skip_space(text, start)) < len(text):
        line += line_ends(text, start, begin)
        try:
            value, end = _DECODER.raw_decode(text, begin)
        except json.JSONDecodeError as error:
            raise _not_json(source, text, first_line, error) from error
        except RecursionError as error:
            raise _too_deep(source, line) from error
        except ValueError as error:
            raise source.bad(line, "a number has too many digits") from error
        if text.count("[", begin, end) + text.count("{", begin, end) > MAX_DEPTH and _is_too_deep(value):
            raise _too_deep(source, line)
        end = _skip_space(text, end)
        yield Document(value, text[start:end], line)
        line += line_ends(text, begin, end)
        start = end


def rewritten(original: str, value: Any) -> str:
    """The value, laid out like the text that it replaces."""
    body = original.strip()
    before, after = original[: _skip_space(original, 0)], original[len(original.rstrip()) :]
    indented = re.search(r"(\r\n|\r|\n)([ \t]*)", body)
    colon = ": " if re.match(r'[^"]*"(?:[^"\\]|\\.){0,200}": ', body) else ":"
    comma = ", " if colon == ": " and not indented else ","
    escapes = body.isascii() and "\\u" in body
    text = json.dumps(value, indent=indented[2] if indented else None, separators=(comma, colon), ensure_ascii=escapes)
    return before + (text.replace("\n", indented[1]) if indented else text) + after


def _not_json(source: Source, text: str, first_line: int, error: json.JSONDecodeError) -> BadInputError:
    at = min(error.pos, len(text.rstrip()))
    line, column = place_of(at, text, first_line)
    if at == len(text.rstrip()) or error.msg.startswith("Unterminated"):
        return UnfinishedError(source.bad(line, "the JSON stops before it is complete; is the file cut?", column))
    if at == _skip_space(text, 0):
        return source.bad(line, "this is not JSON, JSON Lines or a captured stream", column)
    return source.bad(line, f"not valid JSON: {error.msg.removesuffix(' at').lower()}", column)


def _too_deep(source: Source, line: int) -> BadInputError:
    return source.bad(line, f"nested too deeply: the limit is {MAX_DEPTH} levels")


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            item
            for holder in level
            if isinstance(holder, dict | list)
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(item, dict | list)
        ]
        if not level:
            return False
    return True


def _skip_space(text: str, start: int) -> int:
    match = _SPACE.match(text, start)
    return match.end() if match else start
