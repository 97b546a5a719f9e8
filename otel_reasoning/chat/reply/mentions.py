"""Which tags and markup a request shows. A caller who shows them parses them itself, so they stay in the answer."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...reasoning import leaks
from ...reasoning.markers import Markers
from ...reasoning.tags import ORDINARY_WORDS, after_block
from ...rules import names
from ...rules.names import Rules
from ..markup import OPENINGS
from ..messages import calls_of, is_assistant, name_and_arguments, text_of

MARKUP = Markers((*leaks.MARKUP.all, *OPENINGS))
"""All that a server should have parsed, with every opening that a call can be extracted from."""

# A grammar or a regular expression may escape the slash and the brackets.
_ORDINARY_TAG = re.compile(rf"<[\\/]{{0,8}}({'|'.join(ORDINARY_WORDS.values())})\b")


def mentioned_in(body: Mapping[str, Any], rules: Rules) -> set[str]:
    """The markup that a prompt shows, by its opening; and the tags that are ordinary words, on any sign of them."""
    prompts: list[str] = []
    thinks_in_tags = names.THINKS_IN_REASONING_TAGS in rules
    others = [str(value) for field, value in body.items() if field != "messages"]
    messages = body.get("messages")
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict):
            text = text_of(message.get("content"))
            if message.get("role") in leaks.PROMPT_ROLES:
                prompts.append(text)
            else:
                others.append(after_block(text) if thinks_in_tags and is_assistant(message) else text)
            others += (str(name_and_arguments(call)[1]) for call in calls_of(message))
    # JSON from Go, and HTML, escape the bracket.
    unescaped = (text.replace("\\u003c", "<").replace("&lt;", "<") for text in others)
    elsewhere = {f"<{word}>" for text in unescaped if "<" in text for word in _ORDINARY_TAG.findall(text)}
    return leaks.shown_in("\n".join(prompts), MARKUP) | elsewhere
