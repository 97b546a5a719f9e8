"""Refusals of a tool call's arguments or id, or of how it is paired with its result."""

from .. import names
from ..error_text import PATH
from .pattern import CALL_ID, RefusalPattern

PATTERNS = (
    RefusalPattern(
        "arguments",
        source="MetaFARS/codex-relay#57; justrach/codegraff#752; HKUDS/nanobot#1487; xuzhougeng/wisp-science#775; "
        "huggingface/physics-intern#6; OpenHands/software-agent-sdk#2887; bytedance/deer-flow#4445",
        wordings=(r"invalid (?:function|tool[ _]call) arguments|arguments.{0,40}must be (?:a |in )?(?:valid )?json",),
        hints=(
            r"arguments\b.{0,80}(?:json|dict|mapping|object|string|pars)",
            r"(?:json|pars|invalid|malformed).{0,60}\barguments\b",
            r"tool_?use\.input\b|function_call\.args\b|can only get item pairs from a mapping",
            r"unterminated string|expecting (?:, delimiter|: delimiter|property name)",
            r"unexpected end of data: line 1 column|(?:invalid|malformed) json in (?:a |the )?tool[ _]call",
            r"invalid (?:escape|control character)",
            # An empty or HTML page from a gateway's upstream fails at the first character. That is an outage.
            r"(?:extra data|expecting value): line (?!1 column 1 )|eof while parsing a (?:string|list)",
            r"eof while parsing an object",
            # All that Google says of many faults. Its calls hold objects, so no other arguments can pass.
            r"request contains an invalid argument",
        ),
        cures=((names.DEMANDS_JSON_ARGUMENTS,),),
    ),
    RefusalPattern(
        "call_name",
        source="continuedev/continue#11645; mcp-use/mcp-use#94; NousResearch/hermes-agent#49224",
        hints=(
            r"(?:tool_calls\.\d{1,9}(?:\.function)?|tool_?use|function_?(?:call|response)|messages\.\d{1,9})\.name\b",
            r"function name was|tool[ _]calls?\b.{0,40}\bname\b",
        ),
        cures=((names.DEMANDS_PLAIN_NAMES,),),
    ),
    RefusalPattern(
        "id_shape",
        source="jackmpcollins/magentic#276; langchain-ai/langchain#29021",
        wordings=(rf"{CALL_ID}.{{0,200}}(?:length (?:of )?9\b|\b(?:9|nine) (?:alphanumeric )?char|\]\{{9\}})",),
        cures=((names.DEMANDS_NINE_CHARACTER_IDS, names.DEMANDS_UNIQUE_IDS),),
    ),
    RefusalPattern(
        "id_characters",
        source="farion1231/cc-switch#1181",
        wordings=(
            rf"{CALL_ID}.{{0,100}}(?:pattern|regular expression|letters, numbers|alphanumeric|invalid char)",
            r"expected an id that contains letters",
        ),
        cures=((names.DEMANDS_PLAIN_IDS,), (names.DEMANDS_PLAIN_IDS, names.DEMANDS_SHORT_IDS)),
    ),
    RefusalPattern(
        "id_length",
        source="BerriAI/litellm#11392; vercel/ai#5171",
        wordings=(
            rf"{CALL_ID}.{{0,80}}(?:too long|at most \d|max(?:imum)? length|length (?:less|must)|exceeds|longer than)",
            rf"is too long - {PATH}\.(?:id|tool_call_id)\b",
        ),
        cures=((names.DEMANDS_SHORT_IDS,), (names.DEMANDS_NINE_CHARACTER_IDS,)),
    ),
    RefusalPattern(
        "repeated_id",
        source="anthropics/claude-code#21317; bvcyber/Cyber-AutoAgent-ng#72; agno-agi/agno#5116; "
        "openclaw/openclaw#47136",
        wordings=(
            rf"{CALL_ID}.{{0,80}}(?:unique|duplicate|already (?:used|exists)|more than once|重复)",
            rf"(?:duplicated?|repeated|重复).{{0,30}}{CALL_ID}|contain duplicate ids",
        ),
        cures=((names.DEMANDS_UNIQUE_IDS,),),
    ),
    RefusalPattern(
        "unpaired_call",
        source="jxxghp/MoviePilot#5426; HKUDS/nanobot#2007; github/copilot-cli#330; editor-code-assistant/eca#209; "
        "MiniMax-AI/MiniMax-M2#76; microsoft/vscode#299295; charmbracelet/crush#279; can1357/oh-my-pi#2055",
        wordings=(
            r"must be followed by tool messages|role tool must be a response to",
            r"no previous assistant message with a tool",
            r"without tool_result blocks|tool_use_id found in tool_result|did not find \d{1,9} tool_result",
            r"expected toolresult",
            r"number of (?:function (?:response|calls)|toolresult)",
            r"function response turn comes immediately after",
            rf"{CALL_ID}.{{0,80}}not found|tool id\(.{{0,80}}not found|does not follow tool call",
            r"unexpected role tool after",
            r"no tool (?:output|call) found for|did not have response messages|unexpected tool call id",
        ),
        # A host that pairs by id alone takes a repeated id for a stray. Mistral overlooks a first message's calls.
        cures=(
            (names.DEMANDS_PAIRED_CALLS,),
            (names.DEMANDS_UNIQUE_IDS,),
            (names.DEMANDS_PAIRED_CALLS, names.DEMANDS_UNIQUE_IDS),
            (names.DEMANDS_PAIRED_CALLS, names.DEMANDS_USER_FIRST),
        ),
        advice="The host finds a call or a result unpaired, though each has its partner as sent. See whether a gateway "
        "trims or reorders the history.",
    ),
)
