"""A chat loop written for OpenAI, with the habits that real frameworks have."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import openai

from ...jsontypes import Json
from .script import INSTRUCTED, STOPPED, TIDE_TOOL, TOOL

_MAX_STEPS = 3


class Endpoint(NamedTuple):
    """Where the demo sends its calls: to the stand-in if `local`, and otherwise to a real provider."""

    base_url: str
    model: str
    api_key: str
    provider: str | None = None
    local: bool = False


class Outcome(NamedTuple):
    """How one question went."""

    assistant_messages: int
    """How many were in the turn's first request, as it went over the wire."""
    text: str
    failed: bool = False
    refusals: int = 0
    """How many of the turn's requests the provider refused."""


class Agent:
    """A conversation that replays an answer's reasoning as a message of its own, and drops that of a tool call."""

    def __init__(self, endpoint: Endpoint) -> None:
        # A proxy from the environment cannot reach the stand-in.
        http = openai.DefaultHttpxClient(event_hooks={"response": [self._see]}, trust_env=not endpoint.local)
        self.client = openai.OpenAI(
            base_url=endpoint.base_url, api_key=endpoint.api_key, max_retries=0, http_client=http
        )
        self.history: list[Any] = []
        self._model = endpoint.model
        self._counts: list[int] = []
        self._refusals = 0

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def ask(self, question: str) -> Outcome:
        self._counts.clear()
        self._refusals, start = 0, len(self.history)
        if question == INSTRUCTED:
            self.history.append({"role": "developer", "content": "Use local time."})
        self.history.append({"role": "user", "content": question})
        try:
            (reasoning, answer), failed = self._answer(question), False
        except Exception as error:
            # Showing how the loop breaks is the demo's purpose.
            reasoning, answer, failed = "", _described(error), True
        if failed:
            del self.history[start:]  # So that each question shows a fault of its own.
        elif not self.history[-1].get("tool_calls"):
            self.history.append({"role": "assistant", "content": None, "reasoning": reasoning})
            self.history.append({"role": "assistant", "content": answer})
        return Outcome(self._counts[0] if self._counts else 0, answer, failed, self._refusals)

    def _answer(self, question: str) -> tuple[str, str]:
        for _ in range(_MAX_STEPS):
            reasoning, answer, calls = self._read_reply({"tools": [TIDE_TOOL]} if question in (TOOL, STOPPED) else {})
            if not calls:
                break
            self.history.append({"role": "assistant", "content": answer, "tool_calls": calls})
            if question == STOPPED:
                break
            self.history += [{"role": "tool", "tool_call_id": call["id"], "content": "06:10"} for call in calls]
        return reasoning, answer

    def _read_reply(self, extra: Json) -> tuple[str, str, list[Json]]:
        """Adds the deltas up as a user's own loop would, so that it breaks where theirs does."""
        reasoning = answer = ""
        calls: dict[int, Json] = {}
        with self.client.chat.completions.create(
            model=self._model, messages=self.history, stream=True, **extra
        ) as stream:
            for delta in (choice.delta for chunk in stream for choice in chunk.choices):
                reasoning += getattr(delta, "reasoning_content", None) or getattr(delta, "reasoning", None) or ""
                answer += delta.content or ""
                for piece in delta.tool_calls or ():
                    blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
                    call = calls.setdefault(piece.index, blank)
                    call["id"] += piece.id or ""
                    for field in ("name", "arguments"):
                        call["function"][field] += getattr(piece.function, field, None) or ""
        return reasoning, answer, list(calls.values())

    def _see(self, response: Any) -> None:
        messages = json.loads(response.request.content)["messages"]
        self._counts.append(sum(message["role"] == "assistant" for message in messages))
        self._refusals += response.status_code == 400


def _described(error: Exception) -> str:
    if isinstance(error, openai.APIStatusError) and isinstance(error.body, dict):
        return f"{error.status_code}: {error.body.get('message') or error.body}"
    return f"{type(error).__name__}: {error}"
