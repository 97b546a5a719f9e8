"""Refusals of roles, and of the order of messages."""

from .. import names
from ..error_text import NOT_TAKEN
from .pattern import MISSING_THINKING, RefusalPattern

_WRONG = r"(?:invalid|unknown|unsupported|unexpected|incorrect)"
_PADDED_TURNS = (names.DEMANDS_USER_FIRST, names.REFUSES_USER_AFTER_RESULT)
_ALTERNATE = names.DEMANDS_ALTERNATING_ROLES

PATTERNS = (
    RefusalPattern(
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
    RefusalPattern(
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
    RefusalPattern(
        "repeated_role",
        source="google-gemini/gemini-cli#26486",
        wordings=(r"function call turn comes immediately after a user turn",),
        cures=(
            (names.DEMANDS_USER_FIRST,),
            (_ALTERNATE, names.DEMANDS_PAIRED_CALLS, names.DEMANDS_USER_FIRST),
            (_ALTERNATE, names.DEMANDS_ONE_SYSTEM_MESSAGE, names.DEMANDS_PAIRED_CALLS, names.DEMANDS_USER_FIRST),
        ),
        advice="The host takes calls only after a user's message or a result.",
    ),
    RefusalPattern(
        "repeated_role",
        source="modelcontextprotocol/quickstart-resources#20; xerrors/Yuxi#126; suitenumerique/conversations#197",
        wordings=(
            r"(?:roles?|messages?|turns?|requests|conversation).{0,60}(?:must|should|to) (?:be )?alternat",
            r"alternate between user",
            r"(?:successive|consecutive|adjacent) (?:user|assistant)",
            r"(?:successive|consecutive) messages.{0,30}same role",
            r"unexpected role (user|assistant) after role \1|2 or more assistant messages|only supports u/a/u",
            r"(?:user|assistant).{0,30}交替",
            r"alternating (?:user|roles)|(?:user|assistant).{0,40}(?:alternately|in a row)",
            r"(?:odd|even) index in the messages",
        ),
        cures=(
            (_ALTERNATE,),
            (_ALTERNATE, names.DEMANDS_PAIRED_CALLS, names.REFUSES_USER_AFTER_RESULT),
            (_ALTERNATE, names.DEMANDS_PAIRED_CALLS, names.DEMANDS_USER_FIRST),
            (_ALTERNATE, names.DEMANDS_ONE_SYSTEM_MESSAGE),
            (_ALTERNATE, names.DEMANDS_ONE_SYSTEM_MESSAGE, names.DEMANDS_PAIRED_CALLS, *_PADDED_TURNS),
        ),
        advice="The host wants user and assistant to take turns. Messages that hold attachments or audio in fields of "
        "their own are never joined: put those in `content`.",
    ),
    RefusalPattern(
        "user_after_result",
        source="Mistral's API, and earlier versions of its validator",
        wordings=(r"unexpected role user after role tool|cannot be provided in the same turn",),
        cures=((names.REFUSES_USER_AFTER_RESULT,),),
    ),
    RefusalPattern(
        "first_message",
        source="ChatGPTNextWeb/NextChat#6343; the templates that come with llama.cpp",
        wordings=(
            r"first (?:non-system )?message.{0,80}(?:must|should) (?:be|use|have).{0,24}\buser\b",
            r"conversations? must (?:start|begin) with a user|no user query found",
            r"unexpected role assistant after role system",
        ),
        cures=((names.DEMANDS_USER_FIRST,),),
        advice="The host wants a user message first, after any system message. Send one, with text.",
    ),
    RefusalPattern(
        "last_message",
        source="quarkiverse/quarkus-langchain4j#1983; the validator in mistral-common",
        wordings=(
            r"(?:last|final) (?:non-system )?message.{0,80}(?:must|should) (?:be|use|have).{0,24}\buser\b",
            r"conversations? must end with a user|requests end with a user role|expected last role",
            r"assistant message in the final position|final assistant content cannot",
        ),
        # A call that nothing answers is the usual last message of a stopped turn.
        cures=((names.DEMANDS_PAIRED_CALLS,),),
        advice="The host does not continue this last message. End the history with a user message or a tool's result.",
    ),
    RefusalPattern(
        MISSING_THINKING,
        source="lbjlaq/Antigravity-Manager#139; avante-corp/avante.nvim#2562",
        wordings=(
            r"expected thinking or redacted_thinking|must start with a thinking block|first block must be thinking",
        ),
        advice="A thinking block is missing: the open tool loop must begin with this model's own signed thinking, "
        "which cannot be made up. Finish a loop on the model that began it, or send the rest of it with thinking off. "
        "If this model began it, send each assistant message back whole.",
    ),
    RefusalPattern(
        "order",
        source="Mistral's and Anthropic's other complaints about an order or a block",
        wordings=(
            r"unexpected role \w{1,16} after role|invalid_request_message_order",
            r"final block in an assistant message cannot be thinking|each thinking block must contain",
            r"messages\.\d{1,9}(?:\.\w{1,32})?\.(?:reasoning|thinking_blocks)|duplicate item found",
        ),
        advice="No repair fits: the host refuses that message's place or its reasoning. Send each assistant message "
        "back as it came, once and in its place.",
    ),
)
