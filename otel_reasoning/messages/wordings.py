"""The errors with which hosts refuse a Messages request, and the rules that each asks for.

These wordings are this API's own. Hosts that translate it answer in Chat Completions' words, which `rules/refusals`
has. `owner/repo#n` is a GitHub thread that shows one of a row's wordings; the others are variations on those.
Some gateways take a path for a host's name, and leave only its last step: `***.***.***.id`.
"""

from __future__ import annotations

import re

from ..rules import names
from ..rules.error_text import NOT_TAKEN
from ..rules.refusals import RefusalPattern, faults_in
from .blocks import MARKER
from .shapes import MARKER_RULES, NO_INNER_MARKERS

MIN_BUDGET = 1024
_BLANKS = ((names.REFUSES_EMPTY_TEXT_PARTS, names.REFUSES_BLANK_MESSAGES),)
_PADDING = ((names.DEMANDS_THINKING_ON_CALLS,), (names.DEMANDS_THINKING_ON_CALLS, names.DEMANDS_THINKING_ON_TEXT))
_SOUND_IDS = (names.DEMANDS_PLAIN_IDS, names.DEMANDS_UNIQUE_IDS)
VISIBLE = (
    *_BLANKS[0],
    *_SOUND_IDS,
    *MARKER_RULES,
    names.DEMANDS_PAIRED_CALLS,
    names.DEMANDS_JSON_ARGUMENTS,
    names.REFUSES_TRAILING_THINKING,
)
"""The rules for the faults that can be seen in a request. They are tried together when few attempts are left."""
_EXTRA = rf"(?:extra|additional) (?:inputs?|fields?|propert)|{NOT_TAKEN}|unknown (?:field|key|parameter)"


def _row(name: str, source: str, *wordings: str, cures: tuple[tuple[str, ...], ...] = ()) -> RefusalPattern:
    return RefusalPattern(name, source, wordings, cures=cures)


_DOCS = "Anthropic's pages on thinking, caching and errors"
_TABLE = (
    _row(
        "changed_prefix",
        _DOCS,
        r"bound to (?:a different|another) (?:conversation|prefix|context)|prefix[ _](?:binding[ _])?mismatch",
        r"(?:signature|thinking).{0,80}(?:different|another) conversation|differs from the one this block",
        r"signature.{0,40}(?:not match|mismatch|not valid for).{0,24}(?:prefix|conversation)",
    ),
    _row(
        "modified_thinking",
        "anthropics/claude-code#63284 and #2171",
        r"thinking\b.{0,80}(?:(?:can|must|may) ?not be (?:modified|changed|altered|edited)|must remain as)",
        r"thinking\b.{0,40}(?:was|were|been) (?:modified|altered)|blocks must match the parameters",
        r"each thinking block must contain|(?:thinking|\*)\.thinking\b.{0,12}required",
        r"thinking is disabled.{0,80}cannot contain thinking",
    ),
    _row(
        "thinking_not_first",
        "anthropics/claude-code#20691",
        r"first (?:content )?block must be (?:a )?thinking|thinking blocks? must (?:be|come|appear) (?:the )?first",
        cures=((names.DEMANDS_THINKING_FIRST,),),
    ),
    _row(
        "missing_signed_thinking",
        "anthropics/claude-code#12894",
        r"expected thinking or redacted_thinking|must (?:start|begin) with (?:a )?thinking",
        cures=((names.DEMANDS_THINKING_FIRST,),),
    ),
    _row(
        "trailing_thinking",
        _DOCS,
        r"(?:final|last) (?:content )?block.{0,40}(?:can|must|may) ?not be (?:a )?(?:redacted_)?thinking",
        r"(?:can|must|may) ?not end (?:with|in) (?:a )?thinking",
        cures=((names.REFUSES_TRAILING_THINKING,),),
    ),
    _row(
        "unsigned_reasoning",
        "lbjlaq/Antigravity-Manager#1650",
        r"\bsignature\b.{0,24}(?:required|is missing|valid string|empty)|missing (?:required )?field:? signature",
        r"\*\.str: input should be a valid string",
        r"thinking.{0,40}(?:missing|requires?|without|must (?:have|include)) (?:an? |the |its )?signature",
    ),
    _row(
        "refused_signature",
        "anthropics/claude-code#56708; znlsl/Antigravity2Api#14",
        r"^(?=.*(?:thinking|messages\.\d))(?!.*request signature)"
        r".*?signature.{0,80}(?:invalid|not valid|verif|expired|mismatch|not match)",
        r"thinking.{0,24}签名|thinking ?块.{0,8}(?:无效|错误)",
    ),
    _row(
        "missing_reasoning",
        "DeepSeek's and Kimi's, reworded",
        r"tool.{0,40}must (?:include|contain|have) (?:an? |its )?thinking",
        r"thinking (?:block|content) is (?:missing|required)",
    ),
    _row(
        "too_many_cache_markers",
        _DOCS,
        r"(?:maximum|at most|more than|too many|up to|limit).{0,40}(?:cache_control|cache (?:break|check)?points)",
        r"cache_control.{0,40}(?:maximum|at most|exceed|limit)",
        cures=((names.DEMANDS_FOUR_MARKERS,),),
    ),
    _row(
        "cache_ttl_order",
        _DOCS,
        r"\b1h\b.{0,60}(?:after|before|precede|follow).{0,40}\b5m\b",
        cures=((names.DEMANDS_LONG_MARKERS_FIRST,),),
    ),
    _row(
        "marker_on_thinking",
        _DOCS,
        r"cache_control (?:cannot|can not|may not|is not).{0,24} (?:for|on|in) (?:redacted_)?thinking",
        r"thinking blocks? (?:can|may|must) ?not (?:have|carry|contain|be cached)\b.{0,12}cache_control",
        cures=(tuple(names.refuses_part_field(f"{kind}.{MARKER}") for kind in ("thinking", "redacted_thinking")),),
    ),
    _row(
        "marker_in_result",
        "caozhiyuan/copilot-api#241",
        r"cache_control.{0,40}(?:within|inside|in) (?:a )?tool_result\W{1,3}content",
        cures=((NO_INNER_MARKERS,),),
    ),
    _row(
        "thinking_type",
        _DOCS,
        rf"thinking\.type\W(?:enabled|adaptive)\b.{{0,12}}{NOT_TAKEN}|(?:adaptive|manual) thinking is {NOT_TAKEN}",
        r"(?:use|requires?|only supports?) (?:thinking\.type\W{1,2})?adaptive|(?:input tag|variant) adaptive",
        rf"(?:not support|unsupported) adaptive|budget_tokens\W{{1,2}}(?:is )?(?:{_EXTRA})",
        r"thinking\.type\W{1,4}(?:input )?(?:should|must) be|thinking\.type\b.{0,80}\badaptive",
    ),
    _row(
        "thinking_budget",
        "themaximalist/llm.js#30",
        r"max_\w{0,12}tokens.{0,40}(?:greater|larger|higher|more|exceed|>).{0,40}budget",
        r"budget(?:_tokens)?\b.{0,60}(?:greater|less|lower|smaller|below|at least|minimum|exceed|required|[<>])",
    ),
    _row(
        "server_tool",
        "anthropics/claude-code#64383",
        r"server_tool_use|srvtoolu_|\b(?!mcp_)[a-z_]{1,40}_tool_result\b|mcp_tool_(?:use|result)",
    ),
    _row("system_role", "DeepSeek's", r"role\b.{0,24}variant system|unexpected role system|role system.{0,24}not"),
    _row("prefill", _DOCS, r"not support.{0,24}prefill|must end with a user"),
    _row(
        "unpaired_call",
        "anthropics/claude-code#7796 and #18947",
        r"tool_use\b.{0,80}(?:without|corresponding|matching|missing|followed by).{0,24}tool_result",
        r"tool_result\b.{0,80}(?:without|corresponding|matching|preceding|not contain).{0,24}tool_use",
        r"each tool_use must have a single result",
    ),
    _row("arguments", "MiniMax's", r"(?:tool_?use|\*)\.input\b.{0,60}(?:dict|object|required|map)"),
    _row("id_characters", "A validator's, masked", r"\*\.(?:tool_use_)?id\b.{0,24}match pattern"),
    _row(
        "content",
        "aws-samples/sample-multi-agent-orchestration-chat-on-agentcore#15",
        r"\.content\W{1,4}(?:list|string) should have at least 1",
        r"cannot be empty (?:if is_error|when status value is error)",
    ),
)
_SHARED: dict[str, tuple[tuple[str, ...], ...]] = {
    "refused_signature": (),
    "unsigned_reasoning": (),
    "id_shape": ((names.DEMANDS_NINE_CHARACTER_IDS, names.DEMANDS_UNIQUE_IDS),),
    "id_length": ((names.DEMANDS_SHORT_IDS,),),
    "missing_reasoning": _PADDING,
    "first_message": ((names.DEMANDS_USER_FIRST,),),
    "empty_text": _BLANKS,
    "content": _BLANKS,
    "arguments": ((names.DEMANDS_JSON_ARGUMENTS,),),
    "id_characters": ((names.DEMANDS_PLAIN_IDS,), _SOUND_IDS),
    "unpaired_call": ((names.DEMANDS_PAIRED_CALLS,), (names.DEMANDS_PAIRED_CALLS, names.DEMANDS_UNIQUE_IDS)),
    "repeated_id": ((names.DEMANDS_UNIQUE_IDS,), _SOUND_IDS, (names.DEMANDS_PAIRED_CALLS, names.DEMANDS_UNIQUE_IDS)),
}
"""This API's cures for the faults that other formats have too."""
ADVICE = {
    "missing_signed_thinking": "The open tool loop needs its thinking. Send it back, or give the workers one memory "
    "with OTEL_REASONING_MEMORY.",
    "changed_prefix": "Keep the system prompt, the tools and the earlier messages as they were.",
    "thinking_budget": f"With a thinking budget, max_tokens must be above {MIN_BUDGET}.",
    "server_tool": "A server tool's blocks are never changed. Send them back as they came, or leave both out.",
    "system_role": "The host takes no system message. Put the instruction in `system`, or in a user's message.",
    "prefill": "The model takes no prefill. End the history with a user's message.",
}
REFUSED_FIELD = re.compile(
    rf"(?<![\w*])((?:(?:messages|system|tools)\.\d{{1,9}}|\*{{1,3}})(?:\.[\w*]{{1,64}}){{1,9}}"
    rf"|{MARKER}(?:\.\w{{1,64}}){{0,2}})"
    rf"\W{{1,4}}(?:msg: |is )?(?:{_EXTRA})"
    rf"|(?:unknown|unrecognized|unsupported) (?:field|key|parameter):? ([\w.]{{1,200}})"
)


def faults_named(error: str) -> list[tuple[str, tuple[tuple[str, ...], ...], bool]]:
    """Each fault that a plain error may name, this API's own first, with its cures and whether that is certain."""
    shared = ((row, sure) for row, sure in faults_in(error).items() if row.name in _SHARED)
    found = [*faults_in(error, _TABLE).items(), *sorted(shared, key=lambda each: not each[1])]
    return [(row.name, _SHARED.get(row.name, row.cures), is_certain) for row, is_certain in found]
