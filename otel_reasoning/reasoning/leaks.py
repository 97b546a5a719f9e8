"""Markup that a server should have parsed and has left in an answer, and whether the request shows it too.

Markup is known by its shape, so that a model which nobody has listed is noticed as well. Every pattern here is bounded
in length, and begins with a fixed character, which keeps the search quick.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from .code_spans import CodeSpans
from .tags import CLOSING, ORDINARY_WORDS

PROMPT_ROLES = ("system", "developer", "user")
"""The roles whose messages can ask for a tag by its name alone."""

_WORD = r"[A-Za-z][\w:.▁-]{2,48}"
_ORDINARY = "|".join(ORDINARY_WORDS.values())
_TOKEN = re.compile(
    # A bar against a bracket, as in <|im_end|>, <turn|> and <｜DSML｜.
    rf"<(?:\|{_WORD}[|>]|{_WORD}\|>|/?｜[^\s<>｜]{{1,48}}｜"
    # A tag with a chat template's word in its name, as in <seed:tool_call>.
    r"|/?(?:[\w-]{1,24}[:|_])?(?:(?:tool|function)_(?:calls?|use)|arg_(?:key|value))(?::\w{1,24})?>"
    rf"|/?(?:(?:\w{{1,24}}[:|])?think(?::\w{{1,24}})?|{_ORDINARY})>"
    r"|(?:start|end)_of_[a-z]{1,16}>|function=|parameter=)"
    r"|\[(?:/?THINK|TOOL_CALLS|/INST)\]|◁/?think▷|\]<\]minimax\[>\[|=(?<=to=)functions\."
)
_TOKEN_IN_ANY_CASE = re.compile(_TOKEN.pattern, re.IGNORECASE)
_NAME = r"([\w.-]{1,64})"
_GAP = r"\s{0,24}"
_CALL = re.compile(
    # As JSON. A schema in the place of the arguments declares a tool, and does not call it.
    rf"""[{{,]{_GAP}["'](?:name|tool|tool_name|function)["']{_GAP}:{_GAP}["']{_NAME}["']{_GAP},{_GAP}"""
    rf"""["'](?:arguments|args|input|parameters)["']{_GAP}:(?!{_GAP}{{{_GAP}["'](?:type|properties)["'])"""
    rf"""|}}{_GAP},{_GAP}["']name["']{_GAP}:{_GAP}["']{_NAME}["']{_GAP}}}"""
    # As an XML element, as a list of Python calls, and as Gemma and Mistral write it.
    rf"""|<(?:\w{{1,24}}:)?(?:function|invoke|tool|call)\W?name=["']{_NAME}["']"""
    rf"|\[{_GAP}{_NAME}\({_GAP}(?:\w{{1,64}}{_GAP}=|\)\])"
    rf"""|:(?<=call:){_NAME}{{|\]{_NAME}(?:\[ARGS\]|{{")"""
)
_LONGEST = 512
"""No match of those two is longer."""
_ESCAPE = re.compile(r"\\(?:(?:u00|x)([0-7][0-9a-fA-F])|u((?:2[05]|[fF][eEfF])[0-9a-fA-F]{2}))")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_ORDINARY_TAG = re.compile(f"</?({_ORDINARY})")
# Only Latin letters make a longer word: Chinese puts no space around one, and Korean adds particles to it.
_WORDS = {tag: re.compile(rf"{word}(?<![a-z]{word})s?(?![a-z])") for tag, word in ORDINARY_WORDS.items()}
_NO_TEXT = frozenset({"type", "role", "image_url", "input_audio", "file_data", "encrypted_content"})


def tokens_in(text: str) -> set[str]:
    """The text's special tokens and tags, each spelled so that an opening and its closing are one."""
    return {token.lower().replace("/", "").replace("|", "").rstrip(">") for token in _TOKEN_IN_ANY_CASE.findall(text)}


def ordinary_tags_in(text: str) -> list[str]:
    """The think tags in it that are ordinary words, in any form that a grammar or an escape gives them."""
    return [f"<{word}>" for word in _ORDINARY_TAG.findall(_unescaped(text))]


class Shown:
    """The markup that a request shows. In a reply it is quoted text: the caller parses it itself, or a tool said it."""

    def __init__(self, read: Callable[[], tuple[Iterable[Any], Iterable[Any]]], *, at_once: bool) -> None:
        """`read` gives the prompts, and all else but the model's own turns, as any JSON.

        Few replies hold markup, so the search can wait; but a long stream must not keep a large request alive.
        """
        self._read: Callable[[], tuple[Iterable[Any], Iterable[Any]]] | None = read
        self._tokens: set[str] = set()
        self._called: set[str] = set()
        if at_once:
            self._search()

    def has_any(self, tokens: Iterable[str]) -> bool:
        """Whether it shows any of these, which are from `tokens_in`."""
        self._search()
        return not self._tokens.isdisjoint(tokens)

    def has_call_to(self, name: str) -> bool:
        self._search()
        return name in self._called

    def _search(self) -> None:
        if self._read is None:
            return
        (prompts, others), self._read = map(_strings, self._read()), None
        prompt = "\n".join(prompts)
        # A model that quotes may undo escapes and change the spacing.
        text = "".join(_unescaped("".join((prompt, *others))).split())
        text = text if text.isascii() else _INVISIBLE.sub("", text)
        lowered = prompt.lower()
        named = [tag for tag, word in _WORDS.items() if word.search(lowered)]
        self._tokens = tokens_in(text) | tokens_in("".join(named + ordinary_tags_in(text)))
        self._called = {call[call.lastindex or 0] for call in _CALL.finditer(text)}


class Leaks:
    """Looks for markup in an answer, a piece at a time. Code, what is shown and paired think tags are none."""

    def __init__(self, shown: Shown, tools: Collection[str]) -> None:
        self._shown, self._tools = shown, tools
        self._code: CodeSpans | None = None
        self._unread = ""
        self._seen = 0
        """How much of `_unread` has been judged, and is kept only for the patterns that look back."""
        self._leaked = False
        self._is_quoting = False
        """The answer has used markup that the request shows, so a call in it is the caller's to parse."""
        self._closings: set[str] = set()
        """Those that are due."""

    def add(self, piece: str) -> None:
        self._unread += piece
        if len(self._unread) > 4 * _LONGEST:
            self._read(len(self._unread) - _LONGEST, is_last=False)

    def found(self) -> bool:
        """Asked when the answer is over."""
        self._read(len(self._unread), is_last=True)
        return self._leaked or bool(self._closings)

    def _read(self, end: int, *, is_last: bool) -> None:
        """Judges the markup that begins before `end`."""
        text, at = self._unread, 0
        found = [*_TOKEN.finditer(text), *(_CALL.finditer(text) if self._tools else ())]
        if self._leaked or (is_last and not found):
            self._unread = ""
            return
        code = self._code = self._code or CodeSpans()
        seen = self._seen
        for match in sorted(found, key=re.Match.start):
            if seen <= match.start() < end:
                code.add(text[max(at, seen) : match.start()])
                at = match.start()
                if not code.is_inside():
                    self._see(match)
        code.add(text[max(at, seen) : end])
        self._unread, self._seen = text[max(0, end - 8) :], min(end, 8)

    def _see(self, match: re.Match[str]) -> None:
        if match.lastindex:
            name = match[match.lastindex]
            self._leaked |= name in self._tools and not (self._is_quoting or self._shown.has_call_to(name))
        elif self._shown.has_any(tokens_in(match.string[max(0, match.start() - 2) : match.end()])):
            self._is_quoting = True
        elif match[0] in CLOSING:
            self._closings.add(CLOSING[match[0]])
        elif match[0] in self._closings:
            self._closings.remove(match[0])
        else:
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


def _unescaped(text: str) -> str:
    """The text without the escapes of JSON, regular expressions, HTML and URLs, as far as they can hide markup."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), text)
        text = text.replace("\\n", " ").replace("\\r", " ").replace("\\t", " ").replace("\\", "")
    if "&" in text:
        text = html.unescape(text.replace("&amp;", "&"))
    return unquote(text) if "%3C" in text or "%3c" in text or "%5B" in text else text
