"""Reasoning in a channel of its own, as gpt-oss and Gemma 4 write it when the server does not parse their tokens."""

from __future__ import annotations

HARMONY = "<|channel|>"
"""Names a channel of gpt-oss."""
GEMMA = "<|channel>"
GEMMA_CLOSING = "<channel|>"
END = "<|end|>"
_STARTS = ("", "<|start|>assistant")

THOUGHT_HEADERS = {
    **{f"{start}{HARMONY}analysis<|message|>": END for start in _STARTS},
    **{f"{GEMMA}thought{newline}": GEMMA_CLOSING for newline in ("", "\n")},
}
"""What opens a channel of reasoning, and what closes it."""
NEXT_MESSAGE = ("<|start|>", HARMONY)
"""These end gpt-oss's reasoning too, since a server may strip `<|end|>` alone."""
_CONSTRAINTS = ("", " json", " <|constrain|>json", " <|constrain|>JSON", "<|constrain|>json")
ANSWER_HEADERS = tuple(
    f"{start}{HARMONY}{channel}<|message|>"
    for start in _STARTS
    for channel in ("commentary", *(f"final{constraint}" for constraint in _CONSTRAINTS))
)
"""What opens text for the user. Commentary that names no tool is what the model says before it calls one."""
ANSWER_ENDINGS = ("<|return|>", END)
BETWEEN_MESSAGES = (f"{END}<|start|>assistant", f"{END}{HARMONY}")
