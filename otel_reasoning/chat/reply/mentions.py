"""Which tags and markup a request shows. A caller who shows them parses them itself, so they stay in the answer."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...reasoning.channels import GEMMA, GEMMA_CLOSING, HARMONY
from ...reasoning.tags import CLOSING, ORDINARY_WORDS, after_block
from ...rules import names
from ...rules.names import Rules
from ..markup import OPENINGS
from ..messages import calls_of, is_assistant, name_and_arguments, text_of
from .markers import Markers

OPENING_OF = {
    **{closing: opening for opening, closing in CLOSING.items()},
    GEMMA_CLOSING: GEMMA,
    "</tool_call>": "<tool_call>",
}
SERVER_MARKUP = (
    HARMONY,
    GEMMA,
    "<|message|>",
    "<|start|>",
    "<|python_tag|>",
    "<|tool_call",
    "<|START_THINKING|>",
    "<|END_THINKING|>",
    "<｜DSML｜",
    "<｜tool▁call",
    "<function_calls>",
    "[TOOL_CALLS]",
)
MARKUP = Markers({*CLOSING, *OPENING_OF, *SERVER_MARKUP, *OPENINGS})
"""All that a server should have parsed, and not left in an answer."""

_PROMPT_ROLES = ("system", "developer", "user")
# Only Latin letters make a longer word: Chinese puts no space around one, and Korean adds particles to it.
_WORDS = {tag: re.compile(rf"{word}(?<![a-z]{word})s?(?![a-z])") for tag, word in ORDINARY_WORDS.items()}
# A grammar or a regular expression may escape the slash and the brackets.
_ORDINARY_TAG = re.compile(rf"<[\\/]{{0,8}}({'|'.join(ORDINARY_WORDS.values())})\b")


def mentioned_in(body: Mapping[str, Any], rules: Rules) -> frozenset[str]:
    """The markup that a prompt shows, by its opening; and the tags that are ordinary words, on any sign of them."""
    prompts: list[str] = []
    thinks_in_tags = names.THINKS_IN_REASONING_TAGS in rules
    others = [str(value) for field, value in body.items() if field != "messages"]
    messages = body.get("messages")
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict):
            text = text_of(message.get("content"))
            if message.get("role") in _PROMPT_ROLES:
                prompts.append(text)
            else:
                others.append(after_block(text) if thinks_in_tags and is_assistant(message) else text)
            others += (str(name_and_arguments(call)[1]) for call in calls_of(message))
    prompt = "\n".join(prompts)
    lowered = prompt.lower()
    return frozenset(
        (
            *(OPENING_OF.get(markup, markup) for markup in set(MARKUP.pattern.findall(prompt))),
            *(tag for tag, word in _WORDS.items() if word.search(lowered)),
            *(f"<{word}>" for text in others if "<" in text for word in _ORDINARY_TAG.findall(text)),
        )
    )
