"""Reasoning in a channel of its own, as gpt-oss, Gemma 4 and Kimi K3 write it when the server does not parse it."""

from __future__ import annotations

HARMONY = "<|channel|>"
"""Names a channel of gpt-oss."""
_END = "<|end|>"
_STARTS = ("", "<|start|>assistant")
_CONSTRAINTS = ("", " json", " <|constrain|>json", " <|constrain|>JSON", "<|constrain|>json")
KIMI_THOUGHT = "<|open|>think<|sep|>"
_KIMI_ANSWER, _KIMI_ANSWER_END = "<|open|>response<|sep|>", "<|close|>response<|sep|>"

THOUGHT_HEADERS = {
    **{f"{start}{HARMONY}analysis<|message|>": _END for start in _STARTS},
    **{f"<|channel>{label}": "<channel|>" for label in ("", "thought", "thought\n")},
    KIMI_THOUGHT: "<|close|>think<|sep|>",
}
"""What opens a channel of reasoning, and what closes it."""
NEXT_MESSAGE = {_END: ("<|start|>", HARMONY), THOUGHT_HEADERS[KIMI_THOUGHT]: (_KIMI_ANSWER, "<|open|>tools<|sep|>")}
"""What else ends the reasoning that such a token closes, since a server may strip it or a model skip it."""
ANSWER_HEADERS = (
    *(
        f"{start}{HARMONY}{channel}<|message|>"
        for start in _STARTS
        for channel in ("commentary", *(f"final{constraint}" for constraint in _CONSTRAINTS))
    ),
    _KIMI_ANSWER,
)
"""What opens text for the user. Commentary that names no tool is what the model says before it calls one."""
ANSWER_ENDINGS = ("<|return|>", "<|call|>", _END, _KIMI_ANSWER_END)
BETWEEN_MESSAGES = {
    **{_END + following: _END for following in ("<|start|>assistant", HARMONY)},
    **{_KIMI_ANSWER_END + following: _KIMI_ANSWER_END for following in ("<|open|>", "<|close|>")},
}
"""The end of an answer with the start of what follows it, and the part of that which is the end."""
CLOSINGS = ("<channel|>", THOUGHT_HEADERS[KIMI_THOUGHT], "<|close|>message<|sep|>", "<|end_of_msg|>")
"""The tokens that say nothing where no channel is open."""
