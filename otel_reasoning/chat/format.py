"""Chat Completions, as the call engine sees it."""

from __future__ import annotations

from ..findings import Findings
from ..jsontypes import Json
from ..rules.names import Rules
from ..wire_format import WireFormat
from .accumulate import add_up, as_chunks
from .conversation import ChatConversation
from .reply import Expectations, ReplyRepair
from .request import ChatHistory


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
)
