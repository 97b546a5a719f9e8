"""The errors that name no fault of a history, though some of their words may sound as if they did.

The patterns are matched against the form that `error_text` gives an error.
"""

from __future__ import annotations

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
FILTERS_AND_OUTAGES = (
    r"content[_ ](?:filter|policy|management policy)\b|moderation|was flagged|data_?inspection_?failed",
    r"(?:returned|produced|generated) (?:an? )?(?:empty|no|null|invalid|malformed)\b|empty (?:response|reply)",
    r"\b(?:response|reply|output) (?:message |text )?content (?:is|was)|\bchoices\.\d|\btimed out",
    r"tool_use_failed",
)
PARAMETERS = (
    r"\btools\.\d|toolconfig|invalid schema|response_format|tool_choice|parallel_tool_calls|tool-call-parser",
    r"not support (?:tool|function)|(?:tool|function) (?:use|calling) is not supported",
)


def is_about_size(text: str) -> bool:
    """Whether an error says that the request is too large, which is no fault of any rule or repair."""
    return matches(SIZE, plain_error(text))
