"""Reading the body of a provider's error."""

from __future__ import annotations

import re

_MAX_LENGTH = 16_384
_SIZE = re.compile(
    r"context[ _-]?(?:length|window|size|limit)|max(?:imum)?[ _](?:model[ _]len|prompt length|sequence length)"
    r"|too many (?:input |prompt |total )?(?:tokens|text bytes|images|messages)|token limit|range of input length"
    r"|(?:prompt|input|request|payload|entity|body|conversation)[ _](?:is |was )?too[ _](?:long|large|big)"
    r"|(?:tokens?|token count|(?:prompt|input|message|request|body|payload) (?:length|size))\b[^.]{0,60}\bexceed"
    r"|exceed[^.]{0,40}(?:tokens|max(?:imum)? (?:allowed )?(?:length|size))|reduce the length"
    r"|max_new_tokens\W{1,3}must be <=|超长|过长|超过.{0,10}(?:长度|上限)",
    re.IGNORECASE,
)


def is_about_size(text: str) -> bool:
    """Whether an error says that the request is too large, which is no fault of any rule or repair."""
    return _SIZE.search(text[:_MAX_LENGTH]) is not None
