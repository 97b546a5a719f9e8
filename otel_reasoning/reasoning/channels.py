"""Reasoning in a channel of its own, as gpt-oss and Gemma 4 write it when the server does not parse their tokens."""

from __future__ import annotations

HARMONY = "<|channel|>"
"""Names a channel of gpt-oss."""
GEMMA = "<|channel>"
GEMMA_CLOSING = "<channel|>"
_STARTS = ("", "<|start|>assistant")

THOUGHT_HEADERS = {
    **{f"{start}{HARMONY}analysis<|message|>": "<|end|>" for start in _STARTS},
    **{f"{GEMMA}thought{newline}": GEMMA_CLOSING for newline in ("", "\n")},
}
"""What opens a channel of reasoning, and what closes it."""
NEXT_MESSAGE = ("<|start|>", HARMONY)
"""These end gpt-oss's reasoning too, since a server may strip `<|end|>` alone."""
ANSWER_HEADERS = tuple(
    f"{start}{HARMONY}final{constraint}<|message|>"
    for start in _STARTS
    for constraint in ("", " json", " <|constrain|>json", " <|constrain|>JSON", "<|constrain|>json")
)
ANSWER_ENDINGS = ("<|return|>", "<|end|>")
