"""What providers say when they refuse a chat history, and the rules that would cure each fault.

Wordings map to rules and never to providers, since a gateway hides who is behind it. They are matched against the
form that `error_text` gives an error. Every gap in a pattern is bounded, so matching takes linear time.
`owner/repo#n` is a GitHub thread that shows one of a row's wordings; the others are variations on those.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from . import names
from .error_text import NOT_TAKEN, PATH, matches
from .other_errors import FILTERS_AND_BAD_REPLIES, PARAMETERS, SIZE, TIMEOUTS


@dataclass(frozen=True, eq=False)
class Fault:
    """One row of the table: something that a host can find wrong with a history."""

    name: str
    """Of the rows that share a name, only the first that matches counts."""
    source: str
    wordings: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    """Wordings that can also mean something else. They count only if the history has the fault."""
    cures: tuple[tuple[str, ...], ...] = ()
    """Alternatives, the mildest first."""
    only_with: str = ""
    """A pattern that the error must match as well."""


REFUSED_FIELD, REFUSED_SIGNATURE, UNPAIRED_CALL = "refused_field", "refused_signature", "unpaired_call"
MISSING_REASONING = "missing_reasoning"

_MISSING = r"(?:missing|required|must be (?:provided|present|included|set|specified))"
_WRONG = r"(?:invalid|unknown|unsupported|unexpected|incorrect)"
_EMPTY = r"(?:(?:must|should|can|may) ?not be (?:empty|blank)|is (?:empty|blank)|must (?:be|have|contain) non-?empty)"
_CONTENT = r"\bcontent(?:\.str)?\b(?!\.\d|[ -](?:type|length|block|part))"
CALL_ID = r"(?:tool[ _]?(?:call|use)s?(?:\.\d+)?(?:\.\w{1,32})?[ ._]?ids?|call[ _]id)\b"
_SIGNATURE = r"thought[ _]?signatures?"
_NO_SIGNATURE = (
    rf"(?:missing|requires?|without|lacks?) (?:an? |the |required )?{_SIGNATURE}",
    rf"{_SIGNATURE}.{{0,12}}{_MISSING}",
)

_ON_CALLS = (names.READS_REASONING_CONTENT, names.DEMANDS_REASONING_ON_CALLS)
_ON_TEXT = (names.WANTS_TEXT_TURNS, names.DEMANDS_REASONING_ON_TEXT)
REASONING_CURES = ((*_ON_CALLS, *_ON_TEXT), (*_ON_CALLS, *_ON_TEXT, names.REFUSES_EMPTY_REASONING))
_NO_EMPTY_TEXT = (names.REFUSES_EMPTY_TEXT_PARTS, names.REFUSES_EMPTY_TEXT_WITH_CALLS)
_ONLY_STRINGS = (names.DEMANDS_STRING_CONTENT, names.REFUSES_NULL_CONTENT)
_STRICT_TURNS = (names.DEMANDS_ALTERNATING_ROLES, names.DEMANDS_ONE_SYSTEM_MESSAGE)

FAULTS = (
    Fault(
        MISSING_REASONING,
        source="QuantumNous/new-api#4408",
        wordings=(r"reasoning_content.{0,20}(?:missing|required).{0,40}tool[ _]call",),
        cures=((*_ON_CALLS, names.REFUSES_EMPTY_REASONING), (*_ON_CALLS, *_ON_TEXT, names.REFUSES_EMPTY_REASONING)),
    ),
    Fault(
        MISSING_REASONING,
        source="HKUDS/nanobot#194; suyiiyii/AutoGLM-GUI#396; OnesoftQwQ/opencode-go-copilot#84",
        wordings=(
            r"(?:reasoning|thinking).{0,60}(?:must|should|needs? to) be (?:passed|sent) back",
            r"(?:missing|requires?|must (?:include|have|contain)) (?:(?:the|a|field:?) ){0,3}reasoning_content",
            rf"reasoning_content\W{{1,4}}(?:msg: )?(?:field )?(?:is )?(?:{_MISSING}|{_EMPTY})",
            r"reasoning_content.{0,30}(?:回传|传回|缺失)|(?:缺少|回传|传回).{0,12}reasoning_content",
            r"message is missing a thinking field",
        ),
        cures=REASONING_CURES,
    ),
    Fault(
        "missing_signature",
        source="massgen/MassGen#624",
        wordings=(r"reasoning[ _]details (?:to|must) be preserved",),
        cures=((names.DEMANDS_SIGNATURE_DETAIL,), (names.DEMANDS_CALL_SIGNATURE,)),
    ),
    Fault(
        "missing_signature",
        source="As the next row, in OpenRouter's envelope",
        wordings=_NO_SIGNATURE,
        only_with=r"openrouter|provider_name:",
        cures=((names.DEMANDS_SIGNATURE_DETAIL, names.DEMANDS_CALL_SIGNATURE),),
    ),
    Fault(
        "missing_signature",
        source="manthanabc/paws#103",
        wordings=_NO_SIGNATURE,
        cures=((names.DEMANDS_CALL_SIGNATURE,), (names.DEMANDS_SIGNATURE_DETAIL,)),
    ),
    Fault(
        REFUSED_SIGNATURE,
        source="tombii/better-ccflare#52; anomalyco/opencode#4832; openai/codex#8145; openclaw/openclaw#107221; "
        "lbjlaq/Antigravity-Manager#3342",
        wordings=(
            r"invalid (?:signature|data) in (?:redacted_)?thinking|thinking_signature_invalid",
            r"(?:corrupted|invalid|malformed|expired|bad) (?:thought|thinking|reasoning)[ _]?signature",
            r"(?:thought|thinking|reasoning)[ _.]?signature.{0,30}(?:not valid|invalid|corrupt|mismatch|base64)",
            r"invalid_encrypted_content",
            r"encrypted[ _]content.{0,200}(?:could not|cannot) be (?:verified|decrypted)",
            r"(?:not|unable to|failed to) (?:decrypt|verify).{0,30}(?:encrypted[ _]content|reasoning|thinking)",
            r"thinking blocks.{0,60}cannot be modified",
        ),
        hints=(
            r"(?:thinking|reasoning|messages\.\d).{0,80}invalid signature",
            r"(?:thinking|reasoning|messages\.\d).{0,80}signature.{0,20}(?:invalid|not valid|verif)",
            r"item with id rs_\w{1,128} not found|duplicate item found with id rs_",
            r"encrypted content.{0,40}not match|item rs_\w{1,128} of type reasoning was provided without",
            r"encrypted content.{0,40}different",
        ),
    ),
    Fault(
        "unsigned_reasoning",
        source="lbjlaq/Antigravity-Manager#1650",
        wordings=(r"(?:thinking|reasoningtext)\.signature.{0,12}required",),
        cures=((names.REFUSES_UNSIGNED_DETAILS,), (names.refuses_field("thinking_blocks"),), (names.REFUSES_BLOCKS,)),
    ),
    Fault(
        REFUSED_FIELD,
        source="Kilo-Org/kilocode#10375; BerriAI/litellm#30884 and #36931; earendil-works/pi#4514; vercel/ai#8056; "
        "NousResearch/hermes-agent#138; gera2ld/ai.nvim#13",
        hints=(
            rf"{NOT_TAKEN}|extra[ _](?:inputs|fields?|forbidden)|additional ?propert|should not exist",
            r"please remove",
            r"(?:unknown|unrecognized|invalid|illegal)[ _](?:request )?(?:field|key|name|param|propert|argument)",
            r"(?:does not|doesnt) (?:support|accept|allow)|(?:cannot|must not) (?:contain|include|have)|不支持",
            r"duplicate field",
        ),
    ),
    Fault(
        "thinking_blocks_in_content",
        source="The templates that come with llama.cpp; the validator in mistral-common",
        hints=(
            r"(?:unknown variant|input tag|invalid value:?) (?:thinking|reasoning)\b",
            r"(?:unsupported|unknown|invalid)[\w .]{0,24}type:? (?:thinking|reasoning)\b",
            r"unsupported content(?:\[\]\.| part )type|unexpected item type in content|invalid message format",
            r"only text (?:and \w{1,12} )?(?:blocks|chunks) are supported|chunk types.{0,40}thinkchunk",
        ),
        cures=((names.REFUSES_BLOCKS,),),
    ),
    Fault(
        "reasoning_for_a_model_without_it",
        source="suitenumerique/conversations#402",
        hints=(r"reasoning input is not enabled",),
        cures=(
            (names.REFUSES_BLOCKS,),
            (names.REFUSES_BLOCKS, names.refuses_field("reasoning_content"), names.refuses_field("reasoning")),
        ),
    ),
    Fault(
        "empty_text",
        source="miurla/morphic#83; OpenHands/OpenHands#5339; BerriAI/litellm#42186; "
        "nick1udwig/kibitz#87; vercel/ai#14618",
        wordings=(
            rf"text (?:content )?(?:blocks? |parts? |field )?{_EMPTY}|must contain non-whitespace text",
            r"text field in the contentblock.{0,60}is blank",
            rf"{PATH}\.text\b.{{0,40}}(?:empty|at least 1|too short)",
            r"must have a text parameter|empty text (?:parameter|block|part|content|in\b)",
            r"\btext is not set|missing messages\.content\.text",
            r"cache_control cannot be set for empty",
        ),
        cures=((names.REFUSES_EMPTY_TEXT_PARTS,), _NO_EMPTY_TEXT, (*_NO_EMPTY_TEXT, names.REFUSES_BLANK_MESSAGES)),
    ),
    Fault(
        "empty_call_list",
        source="NousResearch/hermes-agent#83312; smallmain/vscode-unify-chat-provider#65",
        wordings=(r"empty tool_calls|tool_calls: empty array",),
        hints=(
            r"tool_calls\b(?!\.\d).{0,60}(?:empty|too[ _]short|at least (?:1|one)|minimum|fewer than|valid list|null)",
            r"\[\] (?:is too short|should be non-empty).{0,40}tool_calls",
            r"only supports single tool-calls",
        ),
        cures=((names.REFUSES_EMPTY_CALL_LIST,),),
    ),
    Fault(
        "content",
        source="anomalyco/opencode#30381; decolua/9router#4180",
        wordings=(rf"type mismatch of /{PATH}\.content|required properties at /{PATH} are role, ?content",),
        cures=(_ONLY_STRINGS, (*_ONLY_STRINGS, names.REFUSES_BLOCKS)),
    ),
    Fault(
        "content",
        source="AstrBotDevs/AstrBot#7200 and #6551; solbrowse/extension#16; anthropics/claude-code#6774; "
        "JailbrokenAI/wallbreaker#33; Portkey-AI/gateway#995; XiaomiMiMo/MiMo-Code#407; vercel/ai#3775; "
        "langchain-ai/langchainjs#9987; AgentEra/Agently#76",
        wordings=(
            rf"(?:assistant|messages\.\d{{1,9}})(?: messages?)?(?:\.| )?(?:content)?:? {_EMPTY}",
            r"non-?empty content",
            rf"(?:message content|contents\.parts|content field.{{0,60}}) {_EMPTY}",
            r"(?:(?<!contain )either|must have|one of) content,? (?:or|and) tool[ _]calls",
            r"content or tool[ _]calls (?:must|is required)",
            r"empty (?:assistant )?(?:message|content) (?:was provided|is not allowed|not allowed)",
            r"at least one (?:content element|parts? field)|list of chunks in content or a list of tool calls",
        ),
        hints=(
            rf"{_CONTENT}.{{0,60}}(?:{_EMPTY}|at least 1 |too[ _]short|length (?:must|should) be greater)",
            r"empty (?:assistant )?(?:message|content)\b|(?:content|内容).{0,16}不能(?:同时)?为空",
            r"message.{0,40}(?:has no content|must contain.{0,16} text or tool)",
            rf"non-?empty string.{{0,12}}{PATH}\.content\b",
            r"invalid assistant message|must have a message|must provide content|content was empty",
            r"content.{0,20}(?:cannot|must not) be an empty",
            r"parts\.\d{1,9}\.data: required oneof",
        ),
        cures=(
            (names.REFUSES_BLANK_MESSAGES,),
            (names.REFUSES_BLANK_MESSAGES, *_NO_EMPTY_TEXT),
            (names.REFUSES_NULL_CONTENT,),
        ),
    ),
    Fault(
        "content",
        source="langchain-ai/langchainjs#4153; Dicklesworthstone/pi_agent_rust#45",
        wordings=(
            rf"{_CONTENT}.{{0,60}}(?:(?:got|received|not be|cannot be|type:|but is) (?:null|none)\b|not nullable)",
            rf"invalid message content type|none is not (?:of type string|an allowed value).{{0,40}}{_CONTENT}",
        ),
        hints=(
            rf"{PATH}: invalid type: null|{_CONTENT}.{{0,20}}none is not an allowed",
            r"value is not a string: null|cannot perform operation on null|to type: (?:null|undefined)value",
            rf"{_CONTENT} is (?:null|none)\b",
        ),
        cures=((names.REFUSES_NULL_CONTENT,), (names.REFUSES_BLANK_MESSAGES,)),
    ),
    Fault(
        "content",
        source="pig-mesh/deepseek4j#41; common/chat.cpp in ggml-org/llama.cpp",
        wordings=(r"missing field content\b|expected content or tool_calls|must contain (?:either )?content\b",),
        hints=(
            rf"{_CONTENT}\W{{1,4}}(?:(?:msg:|message:|field|key|property|is|a) ){{0,3}}(?:{_MISSING}|not found)",
            rf"(?:missing|required) (?:required )?(?:field|key|property|parameter)s?:? (?:{PATH}\.)?{_CONTENT}",
            r"(?:with|contain|have) a content (?:field|key)|dict object has no attribute content",
            r"missing messages\.content |keyerror: content\b|validation for content failed on the required",
            rf"field required: {PATH}\.content\b",
        ),
        cures=((names.DEMANDS_CONTENT,), (names.REFUSES_NULL_CONTENT,), (names.REFUSES_BLANK_MESSAGES,)),
    ),
    Fault(
        "content",
        source="huggingface/smolagents#1158; danny-avila/LibreChat#3111; cline/cline#363; "
        "nextcloud/integration_openai#236; tbphp/gpt-load#743; brontoguana/krasis#10",
        wordings=(
            rf"{PATH}: invalid type: sequence, expected a string",
            r"cannot unmarshal array.{0,60}content of type string",
        ),
        hints=(
            rf"{_CONTENT}.{{0,60}}(?:be|expected|not) (?:an? |of type |plain |valid ){{0,3}}str(?:ing)?\b",
            rf"(?:expected (?:a )?string|is not of type string|valid string).{{0,60}}{PATH}\.content\b",
            rf"{_CONTENT}.{{0,20}}str type expected|provide content as a string",
            r"invalid type: sequence, expected a string|list object has no attribute (?:startswith|strip|split)",
            r"\b(?:array|list)\b[\w -]{0,20}content\b|string from array value.{0,200}content",
            r"type must be string, but is array|mismatch type string with value array",
            r"\] input should be a valid string",
            r"concatenate (?:str \(not (?:list|nonetype)\)|list \(not str\))",
            r"unsupported types string and sequence",
        ),
        cures=(
            (names.DEMANDS_STRING_CONTENT,),
            (names.REFUSES_NULL_CONTENT,),
            (*_ONLY_STRINGS, names.REFUSES_BLOCKS),
        ),
    ),
    Fault(
        "content",
        source="Any other complaint about a message's content as a whole",
        hints=(r"messages\.\d{1,9}(?:\.[a-z]{1,16})?\.content:", r"any variant of untagged enum \w{0,64}content"),
        only_with=r"^(?!.*(?:image|audio|video|file|tool_?(?:use|result)|too long))",
        cures=((names.DEMANDS_STRING_CONTENT,), (names.REFUSES_NULL_CONTENT,), (names.REFUSES_BLANK_MESSAGES,)),
    ),
    Fault(
        "null_reasoning",
        source="llama.cpp, build 9222",
        hints=(r"type must be string, but is null|reasoning(?:_content)?\b.{0,40}(?:null\b|valid string|be a string)",),
        cures=((names.REFUSES_NULL_REASONING,),),
    ),
    Fault(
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
        ),
        cures=((names.DEMANDS_JSON_ARGUMENTS,),),
    ),
    Fault(
        "id_shape",
        source="jackmpcollins/magentic#276; langchain-ai/langchain#29021",
        wordings=(rf"{CALL_ID}.{{0,200}}(?:length (?:of )?9\b|\b(?:9|nine) (?:alphanumeric )?char|\]\{{9\}})",),
        cures=((names.DEMANDS_NINE_CHARACTER_IDS, names.DEMANDS_UNIQUE_IDS),),
    ),
    Fault(
        "id_characters",
        source="farion1231/cc-switch#1181",
        wordings=(
            rf"{CALL_ID}.{{0,100}}(?:pattern|regular expression|letters, numbers|alphanumeric|invalid char)",
            r"expected an id that contains letters",
        ),
        cures=((names.DEMANDS_PLAIN_IDS,), (names.DEMANDS_PLAIN_IDS, names.DEMANDS_SHORT_IDS)),
    ),
    Fault(
        "id_length",
        source="BerriAI/litellm#11392; vercel/ai#5171",
        wordings=(
            rf"{CALL_ID}.{{0,80}}(?:too long|at most \d|max(?:imum)? length|length (?:less|must)|exceeds|longer than)",
            rf"is too long - {PATH}\.(?:id|tool_call_id)\b",
        ),
        cures=((names.DEMANDS_SHORT_IDS,),),
    ),
    Fault(
        "repeated_id",
        source="anthropics/claude-code#21317; bvcyber/Cyber-AutoAgent-ng#72; agno-agi/agno#5116; "
        "openclaw/openclaw#47136",
        wordings=(
            rf"{CALL_ID}.{{0,80}}(?:unique|duplicate|already (?:used|exists)|more than once|重复)",
            rf"(?:duplicated?|repeated|重复).{{0,30}}{CALL_ID}|contain duplicate ids",
        ),
        hints=(
            r"multiple tool_result blocks with id|duplicate (?:tool|function)[ _](?:call|result|response)",
            r"duplicate item found with id (?:fc|call)_",
        ),
        cures=((names.DEMANDS_UNIQUE_IDS,),),
    ),
    Fault(
        "developer_role",
        source="decolua/9router#773; QuantumNous/new-api#5330; maotoumao/Cebian#46; peonist-ai/halogen-server#3; "
        "dev2k6/command-code-proxy-server#8",
        wordings=(
            r"(?:unknown variant|input tag|does not support) developer\b(?! instruction)",
            r"(?:invalid|unknown|unsupported|unexpected)[\w ]{0,16}(?:role|value):? developer\b",
            rf"developer (?:role |messages? )?(?:is |are )?(?:not one of|{NOT_TAKEN})",
        ),
        hints=(
            rf"{_WRONG} (?:message )?role\b(?!:? (?:system|tool|user|assistant))",
            r"messages\.\d{1,9}(?:\.\w{1,64})?\.role\b|\brole (?:must|should) be|\broles? (?:are|is) supported",
            r"角色信息不正确",
            r"\broles?\b.{0,80}\bdeveloper\b|\bdeveloper\b.{0,40}\brole\b|discriminator.{0,20}role",
            r"input should be system, user",
        ),
        cures=((names.REFUSES_DEVELOPER_ROLE,),),
    ),
    Fault(
        "misplaced_system_message",
        source="ollama/ollama#18241; vllm-project/vllm#41114; QwenLM/Qwen#956; anthropics/claude-code#73821",
        wordings=(
            r"system(?: \w{2,8}){0,3} (?:must|should|can|may|only)\b.{0,40}(?:beginning|first|start|precede)",
            r"(?:only|at most|more than) (?:one|1|a single) system",
            r"multiple (?:\S{1,24} )?system (?:messages|prompts)",
            r"unexpected role system after|only the first message (?:can|may) be.{0,12}system",
        ),
        hints=(
            rf"{_WRONG} (?:message )?role:? system|initial optional system message",
            r"system (?:role|message|prompt).{0,24}(?:first|beginning|position)",
            r"only user, assistant and tool roles are supported|system.{0,20}(?:第一|开头|首位)",
        ),
        cures=((names.DEMANDS_ONE_SYSTEM_MESSAGE,), (names.DEMANDS_ONE_SYSTEM_MESSAGE, names.REFUSES_DEVELOPER_ROLE)),
    ),
    Fault(
        "repeated_role",
        source="modelcontextprotocol/quickstart-resources#20; xerrors/Yuxi#126; suitenumerique/conversations#197",
        wordings=(
            r"(?:roles?|messages?|turns?|requests|conversation).{0,60}(?:must|should|to) (?:be )?alternat",
            r"alternate between user",
            r"(?:successive|consecutive|adjacent) (?:user|assistant)",
            r"(?:successive|consecutive) messages.{0,30}same role",
            r"unexpected role (user|assistant) after role \1|2 or more assistant messages|only supports u/a/u",
            r"function call turn comes immediately after a user turn|(?:user|assistant).{0,30}交替",
            r"alternating (?:user|roles)|(?:user|assistant).{0,40}(?:alternately|in a row)",
            r"(?:odd|even) index in the messages",
        ),
        cures=((names.DEMANDS_ALTERNATING_ROLES,), _STRICT_TURNS),
    ),
    Fault(
        UNPAIRED_CALL,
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
        hints=(
            r"tool[ _]?(?:call|use|result|message|response|output)|function[ _](?:call|response)",
            r"\brole\W{1,2}tool\b",
        ),
        # A host that pairs by id alone takes a repeated id for a stray.
        cures=((names.DEMANDS_UNIQUE_IDS,),),
    ),
    Fault(
        "order",
        source="lbjlaq/Antigravity-Manager#139; avante-corp/avante.nvim#2562; ChatGPTNextWeb/NextChat#6343; "
        "quarkiverse/quarkus-langchain4j#1983; the templates that come with llama.cpp",
        wordings=(
            r"expected thinking or redacted_thinking|must start with a thinking block",
            r"first block must be thinking",
            r"unexpected role \w{1,16} after role|expected last role|invalid_request_message_order",
            r"no user query found",
            r"(?:first|last|final) (?:non-system )?message.{0,80}(?:must|should) (?:be|use|have).{0,24}\buser\b",
            r"conversations? must (?:start|end|begin) with a user|requests end with a user role",
            r"cannot be provided in the same turn",
            r"final block in an assistant message cannot be thinking|each thinking block must contain",
            r"assistant message in the final position|final assistant content cannot",
            r"messages\.\d{1,9}(?:\.\w{1,32})?\.(?:reasoning|thinking_blocks)|duplicate item found",
        ),
    ),
)


def faults_in(text: str, table: tuple[Fault, ...] = FAULTS) -> dict[Fault, bool]:
    """The faults that a plain error names, each with whether its wording can mean nothing else."""
    if matches(FILTERS_AND_BAD_REPLIES, text):
        return {}
    # A gateway may list its other upstreams' failures beside a refusal, so these rule out only the hints.
    is_about_parameters = matches(PARAMETERS, text) and not re.search(r"messages\.\d", text)
    takes_hints = not (is_about_parameters or matches((*SIZE, *TIMEOUTS), text))
    found: dict[str, tuple[Fault, bool]] = {}
    for fault in table:
        if fault.name not in found and re.search(fault.only_with, text):
            is_certain = matches(fault.wordings, text)
            if is_certain or (takes_hints and matches(fault.hints, text)):
                found[fault.name] = (fault, is_certain)
    return dict(found.values())
