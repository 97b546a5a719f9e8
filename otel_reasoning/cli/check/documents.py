"""The JSON values in a source: one document, several in a row, or one on each line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..terminal import BadInputError
from .source import Source, line_ends

_DECODER = json.JSONDecoder()
# Files that were concatenated have byte-order marks in the middle too.
_NOT_SPACE = re.compile(r"[^\s\ufeff]|\Z")


class Document(NamedTuple):
    """A JSON value, its text with the white space around it, and the line on which the value starts."""

    value: Any
    text: str
    line: int

    def rewritten(self, value: Any) -> str:
        """The text of another value, laid out like this one."""
        start, end = _skip_space(self.text), len(self.text) - _skip_space(self.text[::-1])
        body = self.text[start:end]
        indented = re.search(r"(\r\n|\r|\n)([ \t]*)", body)
        colon = ": " if re.match(r'[^"]*"(?:[^"\\]|\\.){0,200}": ', body) else ":"
        separators = (", " if colon == ": " and not indented else ",", colon)
        escapes = body.isascii() and "\\u" in body
        text = json.dumps(value, indent=indented[2] if indented else None, separators=separators, ensure_ascii=escapes)
        return self.text[:start] + (text.replace("\n", indented[1]) if indented else text) + self.text[end:]


def documents(source: Source, text: str) -> Iterator[Document]:
    """Yields the documents in `text` and the rest of the source, holding little more than one at a time."""
    start, line = 0, 1
    while True:
        begin = _skip_space(text, start)
        value_line = line + line_ends(text[start:begin])
        try:
            value, end = _DECODER.raw_decode(text, begin)
        except json.JSONDecodeError as error:
            if _skip_space(text, error.pos) < len(text) or not (more := source.read()):
                raise _not_json(source, text, line - line_ends(text[:start]), begin, error) from error
            text, start = text[start:], 0
            text = source.with_the_rest(text + more, value_line) if len(text) > len(more) else text + more
            continue
        except (RecursionError, ValueError) as error:
            raise source.bad(value_line, "the JSON is nested too deeply, or a number has too many digits") from error
        while (end := _skip_space(text, end)) == len(text) and (more := source.read(end - start)):
            text, start, end = text[start:] + more, 0, end - start
            source.check_length(end, value_line)
        yield (document := Document(value, text[start:end], value_line))
        if end == len(text):
            return
        start, line = end, line + line_ends(document.text)


def _not_json(source: Source, text: str, first_line: int, begin: int, error: json.JSONDecodeError) -> BadInputError:
    if begin == len(text):
        return BadInputError(f"{source.name}: the file is empty")
    if _skip_space(text, error.pos) == len(text) or error.msg.startswith("Unterminated"):
        cause = "the JSON stops before it is complete; is the file cut?"
    elif error.pos == begin:
        cause = "this is not JSON, JSON Lines or a captured stream"
    else:
        cause = f"not valid JSON: {error.msg.removesuffix(' at').lower()}"
    return source.bad(first_line, cause, text[: min(error.pos, len(text.rstrip()))])


def _skip_space(text: str, start: int = 0) -> int:
    return next(_NOT_SPACE.finditer(text, start)).start()
