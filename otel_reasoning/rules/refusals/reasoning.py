"""Refusals of reasoning, of signatures and of the fields that other hosts add."""

from .. import names
from ..error_text import NOT_TAKEN
from .pattern import (
    EMPTY,
    MISSING,
    MISSING_REASONING,
    MISSING_SIGNATURE,
    REFUSED_FIELD,
    REFUSED_SIGNATURE,
    RefusalPattern,
)

_SIGNATURE = r"thought[ _]?signatures?"
_ANY_SIGNATURE = r"(?:thought|thinking|reasoning)[ _.]?signature"
_BAD = r"(?:not valid|invalid|corrupt|mismatch|base64)"
_NO_SIGNATURE = (
    rf"(?:missing|requires?|without|lacks?) (?:an? |the |required )?{_SIGNATURE}",
    rf"{_SIGNATURE}.{{0,12}}{MISSING}",
)
_ON_CALLS = (names.READS_REASONING_CONTENT, names.DEMANDS_REASONING_ON_CALLS)
_ON_TEXT = (names.WANTS_TEXT_TURNS, names.DEMANDS_REASONING_ON_TEXT)
REASONING_CURES = ((*_ON_CALLS, *_ON_TEXT), (*_ON_CALLS, *_ON_TEXT, names.REFUSES_EMPTY_REASONING))

PATTERNS = (
    RefusalPattern(
        MISSING_REASONING,
        source="QuantumNous/new-api#4408",
        wordings=(r"reasoning_content.{0,20}(?:missing|required).{0,40}tool[ _]call",),
        cures=((*_ON_CALLS, names.REFUSES_EMPTY_REASONING), (*_ON_CALLS, *_ON_TEXT, names.REFUSES_EMPTY_REASONING)),
    ),
    RefusalPattern(
        MISSING_REASONING,
        source="HKUDS/nanobot#194; suyiiyii/AutoGLM-GUI#396; OnesoftQwQ/opencode-go-copilot#84",
        wordings=(
            r"(?:reasoning|thinking).{0,60}(?:must|should|needs? to) be (?:passed|sent) back",
            r"(?:missing|requires?|must (?:include|have|contain)) (?:(?:the|a|field:?) ){0,3}reasoning_content",
            rf"reasoning_content\W{{1,4}}(?:msg: )?(?:field )?(?:is )?(?:{MISSING}|{EMPTY})",
            r"reasoning_content.{0,30}(?:回传|传回|缺失)|(?:缺少|回传|传回).{0,12}reasoning_content",
            r"message is missing a thinking field",
        ),
        cures=REASONING_CURES,
    ),
    RefusalPattern(
        MISSING_SIGNATURE,
        source="massgen/MassGen#624",
        wordings=(r"reasoning[ _]details (?:to|must) be preserved",),
        cures=((names.DEMANDS_SIGNATURE_DETAIL,), (names.DEMANDS_CALL_SIGNATURE,)),
    ),
    RefusalPattern(
        MISSING_SIGNATURE,
        source="As the next row, in OpenRouter's envelope",
        wordings=_NO_SIGNATURE,
        only_with=r"openrouter|provider_name:",
        cures=((names.DEMANDS_SIGNATURE_DETAIL, names.DEMANDS_CALL_SIGNATURE),),
    ),
    RefusalPattern(
        MISSING_SIGNATURE,
        source="manthanabc/paws#103",
        wordings=_NO_SIGNATURE,
        cures=((names.DEMANDS_CALL_SIGNATURE,), (names.DEMANDS_SIGNATURE_DETAIL,)),
    ),
    RefusalPattern(
        REFUSED_SIGNATURE,
        source="tombii/better-ccflare#52; anomalyco/opencode#4832; openai/codex#8145; openclaw/openclaw#107221; "
        "lbjlaq/Antigravity-Manager#3342",
        wordings=(
            r"invalid (?:signature|data) in (?:redacted_)?thinking|thinking_signature_invalid",
            r"(?:corrupted|invalid|malformed|expired|bad) (?:thought|thinking|reasoning)[ _]?signature",
            rf"{_ANY_SIGNATURE}:? (?:is |was )?{_BAD}",
            r"invalid_encrypted_content",
            r"encrypted[ _]content.{0,200}(?:could not|cannot) be (?:verified|decrypted)",
            r"(?:not|unable to|failed to) (?:decrypt|verify).{0,30}(?:encrypted[ _]content|reasoning|thinking)",
            r"thinking blocks.{0,60}cannot be modified",
        ),
        hints=(
            rf"{_ANY_SIGNATURE}.{{0,30}}{_BAD}",
            r"(?:thinking|reasoning|messages\.\d).{0,80}invalid signature",
            r"(?:thinking|reasoning|messages\.\d).{0,80}signature.{0,20}(?:invalid|not valid|verif)",
            r"item with id rs_\w{1,128} not found|duplicate item found with id rs_",
            r"encrypted content.{0,40}not match|item rs_\w{1,128} of type reasoning was provided without",
            r"encrypted content.{0,40}different",
        ),
    ),
    RefusalPattern(
        "unsigned_reasoning",
        source="lbjlaq/Antigravity-Manager#1650",
        wordings=(r"(?:thinking|reasoningtext)\.signature.{0,12}required",),
        cures=((names.REFUSES_UNSIGNED_DETAILS,), (names.refuses_field("thinking_blocks"),), (names.REFUSES_BLOCKS,)),
    ),
    RefusalPattern(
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
    RefusalPattern(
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
    RefusalPattern(
        "reasoning_for_a_model_without_it",
        source="suitenumerique/conversations#402",
        hints=(r"reasoning input is not enabled",),
        cures=(
            (names.REFUSES_BLOCKS,),
            (names.REFUSES_BLOCKS, names.refuses_field("reasoning_content"), names.refuses_field("reasoning")),
        ),
    ),
)
