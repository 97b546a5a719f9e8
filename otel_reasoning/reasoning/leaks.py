"""Markup that a server should have parsed and has left in an answer, and whether the request shows it too.

Markup is known by its shape, so that a model which nobody has listed is noticed as well. Every pattern here is bounded
in length, begins with fixed text, and is matched against lower case, which keeps the search quick.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote
from weakref import WeakSet

from .code_spans import CodeSpans
from .tags import CLOSING, ORDINARY_WORDS
from .text import utf8

PROMPT_ROLES = ("system", "developer", "user")
"""The roles whose messages can ask for a tag by its name alone."""

_WORD = r"[a-z][\w:.▁-]{2,48}"
_ORDINARY = "|".join(ORDINARY_WORDS.values())
_TOKENS = (
    # A bar against a bracket, as in <|im_end|>, <turn|> and <｜DSML｜; or a chat template's word in a tag's name.
    rf"<(?:\|{_WORD}[|>]|{_WORD}\|>|/?｜[^\s<>｜]{{1,48}}｜"
    r"|/?(?:[\w-]{1,24}[:|_])?(?:(?:tool|function)_(?:calls?|use)|arg_(?:key|value))(?::\w{1,24})?>"
    rf"|/?(?:(?:\w{{1,24}}[:|])?think(?::\w{{1,24}})?|{_ORDINARY})>"
    r"|(?:start|end)_of_[a-z]{1,16}>(?![^<]{0,200}</)|(?:unused|special_)[0-9]{1,5}>|start_function_call>"
    # Some tokens are ordinary text too, except where they end the answer.
    r"|(?<! <)(?:/s|(?:\w{1,24}:)?eos)>(?=\s{0,24}\Z)|answer>|function=|parameter=|\]minimax\[>)",
    r"\[(?:(?:/?think|tool_calls|/inst)\]|e~\[)",
    "◁/?think▷",
    r"to=functions\.",
    "assistantfinal",  # gpt-oss's header, from a server that strips the tokens.
)
_NAME, _GAP, _QUOTE = r"([\w.-]{1,64})", r"\s{0,24}", "[\"']"
_IS_NAME = f"{_QUOTE}{_GAP}:{_GAP}{_QUOTE}{_NAME}{_QUOTE}{_GAP}"
_IN_A_CALL_TAG = "|".join(f"(?<={tag}{gap}name)" for tag in ("function", "invoke", "_call") for gap in (".", ""))
_CALLS = (
    # As JSON, in either order, or as XML. A schema in the place of the arguments declares a tool, and calls none.
    f"name(?:{_IS_NAME},{_GAP}{_QUOTE}(?:arguments|args|input|parameters){_QUOTE}{_GAP}:"
    f"(?!{_GAP}{{{_GAP}{_QUOTE}(?:type|properties){_QUOTE})"
    f"|(?:(?<=}},.name)|(?<=}}, .name)){_IS_NAME}}}|(?:{_IN_A_CALL_TAG})={_QUOTE}{_NAME}{_QUOTE})",
    # As a list of Python calls, and as Gemma and Mistral write them.
    rf"\[{_GAP}{_NAME}\({_GAP}(?:\w{{1,64}}{_GAP}=|\)\])",
    f"call:{_NAME}{{",
    rf'\]{_NAME}(?:\[args\]|{{")',
    # As Kimi's id, or as a function that opens a line or takes an object.
    rf"functions\.{_NAME}:[0-9]",
    rf'\n{_NAME}\((?:\w{{1,64}}=|{{")',
    rf': {_NAME}\({{"',
)
_TOKEN_PATTERNS, _CALL_PATTERNS = ([re.compile(pattern) for pattern in group] for group in (_TOKENS, _CALLS))
_ONE_TOKEN = r"[^\s>\]▷]{3,60}[>\]▷]"
_MENTION = re.compile(
    rf"""(?<=["'“*(]){_ONE_TOKEN}["'”*)]|(?<=[a-z,] ){_ONE_TOKEN}(?:[.,](?!\S)| (?:and|or) | [a-z]{{1,24}} [a-z])"""
)
"""A token in quotes, or used as a word of a sentence. One that has leaked is glued to the text, or opens or ends it."""
_LONGEST, _LOOKING_BACK = 512, 16
"""How far a pattern may read on from where it begins, and back."""
_PAIRS = {opening.lower(): closing.lower() for opening, closing in CLOSING.items()}
_LOWER = bytes(range(256)).lower()
_ESCAPE = re.compile(r"\\(?:(?:u00|x)([0-7][0-9a-fA-F])|u((?:2[05]|[fF][eEfF])[0-9a-fA-F]{2}))")
_ENTITY = re.compile(r"&#(?:[xX]([0-9a-fA-F]{1,4})|([0-9]{1,5}));")
_PERCENT = re.compile("%[0-9a-fA-F]{2}(?:%[0-9a-fA-F]{2})*")
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&nbsp;": ""}
_INVISIBLE = re.compile("[\u00a0\u00ad\u2000-\u200f\u2028\u2029\u2060\u3000\ufeff]")
_ORDINARY_TAG = re.compile(f"</?({_ORDINARY})")
# Only Latin letters make a longer word: Chinese puts no space around one, and Korean adds particles to it.
_WORDS = {word: re.compile(rf"{word}(?<![a-z]{word})s?(?![a-z])") for word in ORDINARY_WORDS.values()}
_NO_TEXT = frozenset({"type", "role", "image_url", "input_audio", "file_data", "encrypted_content"})
_SMALL, _LARGE, _MAX_WAITING = 65_536, 2_097_152, 16
"""The sizes, in characters, between which a stream's request waits unsearched, and how many may wait at a time."""
_WAITING: WeakSet[Shown] = WeakSet()


def tokens_in(text: str) -> set[str]:
    """The text's special tokens and tags, each spelled so that an opening and its closing are one."""
    lowered = _lowered(text)
    return {_spelling(token) for pattern in _TOKEN_PATTERNS for token in set(pattern.findall(lowered))}


def ordinary_tags_in(text: str) -> list[str]:
    """The think tags in it that are ordinary words, in any form that a grammar or an escape gives them."""
    return [f"<{word}>" for word in set(_ORDINARY_TAG.findall(_plain(text)))]


class Shown:
    """The markup that a request shows. In a reply it is quoted text: the caller parses it itself, or a tool said it."""

    def __init__(self, read: Callable[[], tuple[Iterable[Any], Iterable[Any]]], *, at_once: bool) -> None:
        """`read` gives the prompts, and all else but the model's own turns, as any JSON.

        Few replies hold markup, so the search waits until one does. A stream reads the request `at_once`, since the
        caller may edit it meanwhile; and as streams live long, the text that they keep is bounded.
        """
        self._read: Callable[[], tuple[Iterable[Any], Iterable[Any]]] | None = read
        self._tokens: set[str] = set()
        self._called: set[str] = set()
        if at_once:
            prompts, others = (list(_strings(values)) for values in read())
            self._read, size = lambda: (prompts, others), sum(map(len, prompts + others))
            if _SMALL < size <= _LARGE and len(_WAITING) < _MAX_WAITING:
                _WAITING.add(self)
            else:
                self._search()

    def has_any(self, tokens: Iterable[str]) -> bool:
        """Whether it shows any of these, which are from `tokens_in`."""
        self._search()
        return not self._tokens.isdisjoint(tokens)

    def has_call_to(self, name: str) -> bool:
        self._search()
        return name.lower() in self._called

    def _search(self) -> None:
        if self._read is None:
            return
        (prompts, others), self._read = map(_strings, self._read()), None
        _WAITING.discard(self)
        prompt = "\n".join(prompts)
        text, lowered = _plain("".join((prompt, *others))), prompt.lower()
        named = {word for word, pattern in _WORDS.items() if pattern.search(lowered)}
        self._tokens = tokens_in(text) | {_spelling(f"<{word}>") for word in named.union(_ORDINARY_TAG.findall(text))}
        self._called = {call[call.lastindex or 0] for pattern in _CALL_PATTERNS for call in pattern.finditer(text)}


class Leaks:
    """Looks for markup in an answer, a piece at a time. Code, quotations and what is shown are none."""

    def __init__(self, shown: Shown, tools: Collection[str]) -> None:
        self.follows_thought = False
        """A think block has been taken from before the answer, so an `<answer>` around it is the model's own too."""
        self._shown, self._declared = shown, tools
        self._code: CodeSpans | None = None
        self._unread = "\n"
        self._seen = 0
        """How much of `_unread` has been judged, and is kept only for the patterns that look back."""
        self._leaked = self._has_struck_text = False
        self._is_quoting = False
        """The answer has used markup that the request shows, so a call in it is the caller's to parse."""
        self._closings: dict[str, bool] = {}
        """Those that may follow, and whether they must."""

    @cached_property
    def _tools(self) -> set[str]:
        return {name.lower() for name in self._declared}

    def add(self, piece: str) -> None:
        self._unread += _lowered(piece)
        if len(self._unread) > 4 * _LONGEST:
            self._read(len(self._unread) - _LONGEST, is_last=False)

    def found(self) -> bool:
        """Asked when the answer is over."""
        self._read(len(self._unread), is_last=True)
        return self._leaked or any(self._closings.values())

    def _read(self, end: int, *, is_last: bool) -> None:
        """Judges the markup that begins before `end`."""
        text, at = self._unread, 0
        patterns = _TOKEN_PATTERNS + _CALL_PATTERNS if self._declared else _TOKEN_PATTERNS
        found = [match for pattern in patterns for match in pattern.finditer(text)]
        if self._leaked or (is_last and not found):
            self._unread = ""
            return
        code = self._code = self._code or CodeSpans()
        seen = self._seen
        self._has_struck_text = self._has_struck_text or "<s>" in text or "<s " in text
        for match in sorted(found, key=re.Match.start):
            if seen <= match.start() < end:
                code.add(text[max(at, seen) : match.start()])
                at = match.start()
                if not code.is_inside():
                    self._see(match)
        code.add(text[max(at, seen) : end])
        self._unread, self._seen = text[max(0, end - _LOOKING_BACK) :], min(end, _LOOKING_BACK)

    def _see(self, match: re.Match[str]) -> None:
        token, text, at = match[0], match.string, match.start()
        if match.lastindex:
            name = match[match.lastindex]
            self._leaked |= name in self._tools and not (self._is_quoting or self._shown.has_call_to(name))
        elif token in self._closings:
            del self._closings[token]
        elif (token == "</s>" and self._has_struck_text) or (token == "<answer>" and not self.follows_thought):
            pass
        elif self._shown.has_any([_spelling(token)]):
            self._is_quoting = self._is_quoting or token != "<answer>"
        elif token in _PAIRS and (token in ORDINARY_WORDS or text[at - 1] in " >\"'“*("):
            # A pair in a sentence is talk about it, and one in an element, or of ordinary words, may be XML.
            self._closings[_PAIRS[token]] = not _MENTION.match(text, at)
        elif not _MENTION.match(text, at):
            self._leaked = True


def _strings(values: Iterable[Any]) -> Iterator[str]:
    """The text in some JSON, in order, however deep it is."""
    pending = [iter(values)]
    while pending:
        for value in pending[-1]:
            if isinstance(value, str):
                yield value
            elif isinstance(value, dict):
                pending.append(iter([item for key, item in value.items() if key not in _NO_TEXT]))
                break
            elif isinstance(value, list | tuple):
                pending.append(iter(value))
                break
        else:
            pending.pop()


def _spelling(token: str) -> str:
    return token.replace("/", "").replace("|", "").rstrip(">")


def _lowered(text: str, without: bytes = b"") -> str:
    """The text with its ASCII letters in lower case, which moves no character, and without some others."""
    return utf8(text).translate(_LOWER, without).decode("utf-8", "surrogatepass")


def _plain(text: str) -> str:
    """The text without what a model that quotes it may change: case, spacing, and JSON's, HTML's and URLs' escapes."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), text)
        text = text.replace("\\n", "  ").replace("\\r", "  ").replace("\\t", "  ")
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
        text = _ENTITY.sub(lambda entity: chr(int(entity[1], 16) if entity[1] else int(entity[2])), text)
    if "%" in text:
        text = _PERCENT.sub(lambda run: unquote(run[0]), text)
    return _lowered(text if text.isascii() else _INVISIBLE.sub("", text), b" \t\r\n\f\v\\")
