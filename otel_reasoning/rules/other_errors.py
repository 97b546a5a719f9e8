"""The errors that name no fault of a history, though some of their words may sound as if they did.

The patterns are matched against the form that `error_text` gives an error.
"""

from __future__ import annotations

import re

from .error_text import matches, plain_error

SIZE = (
    r"context[ _-]?(?:length|window|size|limit)(?!_fallback)",
    r"max(?:imum)?[ _](?:model[ _]len|prompt length|sequence length)",
    r"too many (?:input |prompt |total )?(?:tokens|text bytes|images|messages)|token limit|range of input length",
    r"(?:prompt|input|request|payload|entity|body|conversation)[ _](?:is |was )?too[ _](?:long|large|big)",
    r"(?:tokens?|token count|(?:prompt|input|message|request|body|payload) (?:length|size))\b[^.]{0,60}\bexceed",
    r"exceed[^.]{0,40}tokens|(?:prompt|input|request|body) exceeds|reduce the length|max_new_tokens must be <=",
    r"content: string too long|超长|过长|超过.{0,10}(?:长度|上限)",
)
FILTERS_AND_BAD_REPLIES = (
    r"content[_ ](?:filter|policy|management policy)\b|was flagged|data_?inspection_?failed",
    r"(?<!default_api:)moderation",  # Gemini puts that before the name of a tool.
    r"(?:returned|produced|generated) (?:an? )?(?:empty|no|null|invalid|malformed)\b|empty (?:response|reply)",
    r"\b(?:response|reply|output) (?:message |text )?content (?:is|was)|\bchoices\.\d|tool_use_failed",
)
TIMEOUTS = (r"\btimed out",)
PARAMETERS = (
    r"\btools\.\d|toolconfig|invalid schema|response_format|tool_choice|parallel_tool_calls|tool-call-parser",
    r"not support (?:tool|function)|(?:tool|function) (?:use|calling) is not supported",
)
_TEMPLATES = (
    r"jinja|template ?error|chat[ _]template\b|raise_exception|generate parser for this template",
    r"at row \d{1,9}, column \d",
)
_ACCOUNTS = (
    r"api[ _-]?key|unauthori[sz]ed|authenticat|access token|credit balance|insufficient[ _](?:balance|quota|credit)",
    r"billing|arrearage|budget has been exceeded|model[ _]not[ _](?:found|exist)|(?:invalid|unknown) model",
)
_CRASHES = (
    r"\b(?:key|type|attribute|index|name|reference|runtime|assertion|unboundlocal)error\b|nullpointer|nil pointer",
    r"object (?:has no attribute|is not (?:subscriptable|iterable))|cannot read propert|\bpanic(?:ked)?\b",
)
_RELAYED_REFUSALS = (r"invalid_request|bad[ _]?request|invalid_argument|validationexception|(?<![\w.-])4(?:00|22)\b",)
# When LiteLLM's first choice is down and its fallback refuses the request, it answers with the first one's status, like
# 503 or 429, and appends the fallback's error. That was seen on its proxy, version 1.108.
_REFUSED_FALLBACK = re.compile(
    r"(?:Fallback to \S{1,200} also failed|Error doing the fallback): "
    r"(?=litellm\.(?:BadRequest|UnprocessableEntity|ContextWindowExceeded)Error)"
)


def is_about_size(text: str) -> bool:
    """Whether an error says that the request is too large, which is no fault of any rule or repair."""
    return matches(SIZE, plain_error(text))


def is_from_template(text: str) -> bool:
    """Whether a chat template failed on the request. Each template has words of its own, and none means an outage."""
    return matches(_TEMPLATES, plain_error(text))


def is_beyond_tidying(text: str) -> bool:
    """Whether an error is about size, an account or a filter, so that no other form of the request would pass."""
    return matches((*SIZE, *_ACCOUNTS, *FILTERS_AND_BAD_REPLIES), plain_error(text))


def is_verdict(status: int, text: str) -> bool:
    """Whether a host has judged the request. A crash has not, nor has a server's error that relays no refusal."""
    plain = plain_error(text)
    return (status < 500 or matches((*_RELAYED_REFUSALS, *_TEMPLATES), plain)) and not matches(_CRASHES, plain)


def refusal_by_fallback(error: str) -> str | None:
    """The part of a gateway's report of an outage in which a fallback model refuses the request, if there is one."""
    found = _REFUSED_FALLBACK.search(error)
    return error[found.end() :] if found else None
