"""Chat Completions, as the call engine sees it."""

from __future__ import annotations

from functools import partial

from ..conventions import attributes, names
from ..findings import Findings
from ..jsontypes import Json
from ..rules.cures import THINKING_SWITCHES, Parameters
from ..rules.names import Rules
from ..wire_format import WireFormat
from .accumulate import add_up, as_chunks
from .content import ChatContent
from .conversation import ChatConversation
from .reply import Expectations, ReplyRepair
from .request import ChatHistory

_PARAMETERS: attributes.Readers = {
    **attributes.COMMON_PARAMETERS,
    "max_completion_tokens": (names.MAX_TOKENS, attributes.integer),
    "n": (names.CHOICE_COUNT, lambda count: None if count == 1 else attributes.integer(count)),
    "stop": (names.STOP_SEQUENCES, attributes.stop_sequences),
    "reasoning_effort": (names.REASONING_LEVEL, attributes.name),
    "response_format": (names.OUTPUT_TYPE, attributes.output_type),
}
_COUNTS: attributes.Counts = {
    "": {
        "prompt_tokens": names.INPUT_TOKENS,
        "completion_tokens": names.OUTPUT_TOKENS,
        "reasoning_tokens": names.REASONING_OUTPUT_TOKENS,
        "cached_tokens": names.CACHE_READ_TOKENS,
        "prompt_cache_hit_tokens": names.CACHE_READ_TOKENS,
    },
    "completion_tokens_details": {
        "reasoning_tokens": names.REASONING_OUTPUT_TOKENS,
        "audio_tokens": names.AUDIO_OUTPUT_TOKENS,
    },
    "prompt_tokens_details": {
        "cached_tokens": names.CACHE_READ_TOKENS,
        "cache_write_tokens": names.CACHE_WRITE_TOKENS,
        "audio_tokens": names.AUDIO_INPUT_TOKENS,
    },
}


def _reply(body: Json, rules: Rules, findings: Findings, remember_up_to: int) -> ReplyRepair:
    return ReplyRepair(Expectations(body, rules), findings, remember_up_to=remember_up_to)


CHAT = WireFormat(
    api_type="chat_completions",
    path="chat/completions",
    history_field="messages",
    conversation=ChatConversation,
    history=ChatHistory,
    reply=_reply,
    add_up=add_up,
    as_events=as_chunks,
    ends_with_done=True,
    parameters=Parameters(
        caps=("max_completion_tokens", "max_tokens"),
        efforts=("reasoning_effort", "reasoning.effort"),
        switches=THINKING_SWITCHES,
        schema=("function", "parameters"),
    ),
    request_attributes=_PARAMETERS,
    usage=partial(attributes.of_usage, _COUNTS),
    content=lambda body: ChatContent(),
    has_spellings=True,
)
