"""Bringing the body of an error into one plain form, whatever envelopes the gateways on its way put around it.

    {"raw": "{\\"loc\\": [\\"messages\\", 2, \\"Name\\"], \\"msg\\": \\"Not `allowed`\\"}"}

becomes

    {raw: {loc: [messages.2.name], msg: not allowed}}

Nothing is parsed, since an inner body may be JSON, a Python repr or a cut piece of either. No pattern here can
take more than linear time.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable

_MAX_BODY, _MAX_COMPLAINT = 65_536, 8_192
"""How many characters are read, and how many are kept once the repeats of the request are out."""
_SHORTEST_QUOTE, _QUOTE_OPENING = 16, 24
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt]))?")
_ENTITY = re.compile(r"&(?:#\d{1,5}|#x[0-9a-f]{1,4}|quot|apos|lt|gt|amp);")
_QUOTATION_MARKS = dict.fromkeys(map(ord, "\"'`\u2018\u2019\u201c\u201d"))
# A validator repeats the value that it refuses, up to its next complaint.
_ECHO = re.compile(
    r"""(?:["'](?:input|failed_generation|flagged_input)["'] ?:|input_value=|, value: ).*?"""
    r"""(?=["'](?:loc|msg|message|error)["'] ?:|input_type=|extra inputs are not|extra_forbidden|$)"""
)
_CHOICES = re.compile(r"\b(one of|values are|fields are):? \[?[\w.]{1,64}(?:(?:,? or |,? and |, ?|\|)[\w.]{1,64})+")
_TYPE_IN_PATH = re.compile(r"\blist\[\S{1,400}?\](?=[.,] ?\d)")
"""Pydantic puts the branch of a union into a path, with its type arguments."""
_INDEX = re.compile(r"\.?\[(\d{1,9})\]")
_SPELLED_PATH = re.compile(r"(?:messages|input)(, ?|/| -> )\d{1,9}(?:\1[\w-]{1,64}){0,8}")
_POSITION = re.compile(r"(?:messages\.|(?:index|position) )(\d{1,9})")

# Pieces of patterns, for plain errors.
PATH = r"messages(?:\.[\w-]{1,64}){0,8}"
NOT_TAKEN = r"(?:unsupported|unexpected|not (?:supported|allowed|permitted|accepted|recognized))"
_NAMES = r"(\w{1,64}(?:(?:, | and )\w{1,64}){0,8})"
_NAMED_FIELDS = (
    rf"\b(?:fields?|propert(?:y|ies)|keys?|name|parameters?|arguments?|in object|supplied):? \[?(?={_NAMES})",
    rf"\b(?:remove|support|accept|contain|include) (?:the )?(?={_NAMES})",
    rf"\b{_NAMES}(?: field| property)?:? (?:is |are |was |were )?(?:{NOT_TAKEN}|extra inputs)",
    r"(?:不支持|additionalproperty:) ?(\w{1,64})",
)


def plain_error(body: str, sent: Iterable[str] = ()) -> str:
    """The body in lower case, with dotted paths, and without escapes, quotation marks or lists of valid values.

    What it repeats of the request is left out too. `sent` is the request's texts.
    """
    text = _unescaped(_ends(body, _MAX_BODY))
    text = _ECHO.sub(" ", text).translate(_QUOTATION_MARKS)
    for passage in sent:
        text = _without_quote(text, passage)
    text = _ends(text, _MAX_COMPLAINT)
    text = _CHOICES.sub(r"\1", _INDEX.sub(r".\1", _TYPE_IN_PATH.sub("list", text)))
    text = re.sub("reasoning ?content", "reasoning_content", text)
    return _SPELLED_PATH.sub(lambda path: path[0].replace(path[1], "."), text)


def matches(patterns: Iterable[str], text: str) -> bool:
    """Whether any of the patterns is found in a plain error."""
    return any(re.search(pattern, text) for pattern in patterns)


def position_in(text: str) -> int | None:
    """The first message that a plain error names. A gateway's upstream may count them differently."""
    named = _POSITION.search(text)
    return int(named[1]) if named else None


def fields_in(text: str) -> tuple[set[str], set[str]]:
    """The fields that a plain error may be refusing: those that end a path into a message, and bare names."""
    in_paths = {path.rpartition(".")[2] for path in re.findall(PATH, text)}
    if re.search(r"\btools\.\d", text):
        return in_paths, set()
    lists = (listed for form in _NAMED_FIELDS for listed in re.findall(form, text))
    return in_paths, {name for listed in lists for name in re.split(", | and ", listed)}


def _ends(text: str, length: int) -> str:
    """The start and the end of a text that is too long. The key between them ends any echo that the cut fell in."""
    return text if len(text) <= length else f"{text[: length // 2]} 'message': {text[-length // 2 :]}"


def _unescaped(text: str) -> str:
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " " if found[2] else "", text).lower()
    return " ".join(_ENTITY.sub(lambda found: html.unescape(found[0]), text).split())


def _without_quote(text: str, passage: str) -> str:
    """Removes the passage, or as much of its start as the text repeats."""
    opening = _unescaped(passage[: 4 * _QUOTE_OPENING]).translate(_QUOTATION_MARKS)[:_QUOTE_OPENING]
    if len(opening) < _SHORTEST_QUOTE or opening not in text:
        return text
    rest = _unescaped(passage[: len(text)]).translate(_QUOTATION_MARKS).removeprefix(opening)
    before, *quotes = text.split(opening)
    return " ".join([before, *(quote[_shared_length(quote, rest) :] for quote in quotes)])


def _shared_length(one: str, other: str) -> int:
    differences = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(one), len(other)))
