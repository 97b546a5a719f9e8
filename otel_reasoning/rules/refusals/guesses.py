"""The last resort, for an error that is worded like none in the table of refusals.

Each row pairs a subject, which only a history has, with words of complaint. A guess counts only if its cure would
change the history, and like any cure it teaches nothing unless the host accepts it.
"""

from __future__ import annotations

from .. import names
from .pattern import CALL_ID, MISSING_REASONING, REFUSED_SIGNATURE, RefusalPattern
from .reasoning import REASONING_CURES

_SOURCE = "A guess"
_SEALED = r"(?:signature|encrypted|redacted_thinking\.data|\brs_\w)"
_REFUSED = (
    r"(?:\binvalid\b|not (?:a )?valid|verif|match|corrupt|expired|reject|different|another|foreign|decrypt|malformed"
    r"|tamper|stale|unknown|not found|无效|不匹配)"
)
ECHOED_REQUEST_OR_TEMPLATE = r"role: user|\{[%{]"
"""These hold every subject, whatever is wrong."""

GUESSES = (
    RefusalPattern(
        MISSING_REASONING,
        _SOURCE,
        only_with="reasoning_content",
        hints=(
            r"missing|required|\blacks?\b|absent|(?:without|no) reasoning_content|not (?:provided|present|included)",
            r"must (?:be )?(?:pass|return|sen[dt]|includ|provid|preserv|replay|echo)|缺|必须|需要",
        ),
        cures=REASONING_CURES,
    ),
    RefusalPattern(
        "refused_reasoning",
        _SOURCE,
        only_with="reasoning_content",
        hints=(r"forbid|prohibit|disallow|only (?:allowed|supported)|no (?:such )?field|not (?:a )?valid|不允许|不能",),
        cures=((names.refuses_field("reasoning_content"),),),
    ),
    RefusalPattern(
        REFUSED_SIGNATURE,
        _SOURCE,
        only_with=r"thinking|thought|reasoning|encrypted_content",
        hints=(rf"{_SEALED}.{{0,80}}{_REFUSED}", rf"{_REFUSED}.{{0,80}}{_SEALED}"),
    ),
    RefusalPattern(
        "call_id",
        _SOURCE,
        only_with=CALL_ID,
        hints=(r"\binvalid\b|illegal|malformed|format|characters|长度|非法|格式",),
        cures=(
            (names.DEMANDS_PLAIN_IDS, names.DEMANDS_SHORT_IDS),
            (names.DEMANDS_UNIQUE_IDS,),
            (names.DEMANDS_NINE_CHARACTER_IDS, names.DEMANDS_UNIQUE_IDS),
        ),
    ),
    RefusalPattern(
        "misplaced_system_message",
        _SOURCE,
        only_with=r"\bsystem ?(?:message|role|角色|消息)",
        hints=(r"index 0|follow|\bafter\b|middle|mid-conversation|between|开始|位置|最前",),
        cures=((names.DEMANDS_ONE_SYSTEM_MESSAGE,),),
    ),
    RefusalPattern(
        "developer_role",
        _SOURCE,
        only_with=r"\bdeveloper\b",
        hints=(r"\benum\b|(?:received|got|found) developer|角色",),
        cures=((names.REFUSES_DEVELOPER_ROLE,),),
    ),
    RefusalPattern(
        "repeated_role",
        _SOURCE,
        only_with=r"\broles?\b|角色",
        hints=(r"same role|consecutive|adjacent|alternat(?:e|ing)\b|\bexpected role (?:user|assistant)|连续|交替",),
        cures=((names.DEMANDS_ALTERNATING_ROLES,),),
    ),
)
