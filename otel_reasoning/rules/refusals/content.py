"""Refusals of how a message's content, or an empty field, is written."""

from .. import names
from ..error_text import PATH
from .pattern import EMPTY, MISSING, RefusalPattern

_CONTENT = r"\bcontent(?:\.str)?\b(?!\.\d|[ -](?:type|length|block|part))"
_NO_EMPTY_TEXT = (names.REFUSES_EMPTY_TEXT_PARTS, names.REFUSES_EMPTY_TEXT_WITH_CALLS)
_ONLY_STRINGS = (names.DEMANDS_STRING_CONTENT, names.REFUSES_NULL_CONTENT)

PATTERNS = (
    RefusalPattern(
        "empty_text",
        source="miurla/morphic#83; OpenHands/OpenHands#5339; BerriAI/litellm#42186; "
        "nick1udwig/kibitz#87; vercel/ai#14618",
        wordings=(
            rf"text (?:content )?(?:blocks? |parts? |field )?{EMPTY}|must contain non-whitespace text",
            r"text field in the contentblock.{0,60}is blank",
            rf"{PATH}\.text\b.{{0,40}}(?:empty|at least 1|too short)",
            r"must have a text parameter|empty text (?:parameter|block|part|content|in\b)",
            r"\btext is not set|missing messages\.content\.text",
            r"cache_control cannot be set for empty",
        ),
        cures=((names.REFUSES_EMPTY_TEXT_PARTS,), _NO_EMPTY_TEXT, (*_NO_EMPTY_TEXT, names.REFUSES_BLANK_MESSAGES)),
    ),
    RefusalPattern(
        "empty_call_list",
        source="NousResearch/hermes-agent#83312; smallmain/vscode-unify-chat-provider#65",
        wordings=(r"empty tool_calls|tool_calls: empty array",),
        cures=((names.REFUSES_EMPTY_CALL_LIST,),),
    ),
    RefusalPattern(
        "content",
        source="anomalyco/opencode#30381; decolua/9router#4180",
        wordings=(rf"type mismatch of /{PATH}\.content|required properties at /{PATH} are role, ?content",),
        cures=(_ONLY_STRINGS, (*_ONLY_STRINGS, names.REFUSES_BLOCKS)),
    ),
    RefusalPattern(
        "content",
        source="AstrBotDevs/AstrBot#7200 and #6551; solbrowse/extension#16; anthropics/claude-code#6774; "
        "JailbrokenAI/wallbreaker#33; Portkey-AI/gateway#995; XiaomiMiMo/MiMo-Code#407; vercel/ai#3775; "
        "langchain-ai/langchainjs#9987; AgentEra/Agently#76",
        wordings=(
            rf"(?:assistant|messages\.\d{{1,9}})(?: messages?)?(?:\.| )?(?:content)?:? {EMPTY}",
            r"non-?empty content",
            rf"(?:message content|contents\.parts|content field.{{0,60}}) {EMPTY}",
            r"(?:(?<!contain )either|must have|one of) content,? (?:or|and) tool[ _]calls",
            r"content or tool[ _]calls (?:must|is required)",
            r"empty (?:assistant )?(?:message|content) (?:was provided|is not allowed|not allowed)",
            r"at least one (?:content element|parts? field)|list of chunks in content or a list of tool calls",
        ),
        hints=(
            rf"{_CONTENT}.{{0,60}}(?:{EMPTY}|at least 1 |too[ _]short|length (?:must|should) be greater)",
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
    RefusalPattern(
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
    RefusalPattern(
        "content",
        source="pig-mesh/deepseek4j#41; common/chat.cpp in ggml-org/llama.cpp",
        wordings=(r"missing field content\b|expected content or tool_calls|must contain (?:either )?content\b",),
        hints=(
            rf"{_CONTENT}\W{{1,4}}(?:(?:msg:|message:|field|key|property|is|a) ){{0,3}}(?:{MISSING}|not found)",
            rf"(?:missing|required) (?:required )?(?:field|key|property|parameter)s?:? (?:{PATH}\.)?{_CONTENT}",
            r"(?:with|contain|have) a content (?:field|key)|dict object has no attribute content",
            r"missing messages\.content |keyerror: content\b|validation for content failed on the required",
            rf"field required: {PATH}\.content\b",
        ),
        cures=((names.DEMANDS_CONTENT,), (names.REFUSES_NULL_CONTENT,), (names.REFUSES_BLANK_MESSAGES,)),
    ),
    RefusalPattern(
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
    RefusalPattern(
        "content",
        source="Any other complaint about a message's content as a whole",
        hints=(r"messages\.\d{1,9}(?:\.[a-z]{1,16})?\.content:", r"any variant of untagged enum \w{0,64}content"),
        only_with=r"^(?!.*(?:image|audio|video|file|tool_?(?:use|result)|too long))",
        cures=((names.DEMANDS_STRING_CONTENT,), (names.REFUSES_NULL_CONTENT,), (names.REFUSES_BLANK_MESSAGES,)),
    ),
    RefusalPattern(
        "null_reasoning",
        source="llama.cpp, build 9222, which says it with status 500",
        hints=(r"type must be string, but is null",),
        cures=((names.REFUSES_NULL_REASONING,),),
    ),
)
