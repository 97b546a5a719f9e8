"""What each provider needs in a history, as data.

The rules come from documents, source code and bug reports; none was tried against a live provider.
`owner/repo#n` is a GitHub thread. Rules follow the host, and the model only within a host.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal

Form = Literal["reasoning_content", "reasoning", "blocks", "tags"]
Turns = Literal["none", "tool_calls", "all"]
Condition = Callable[[Mapping[str, Any], str], bool]
"""Takes the request's body and the base URL's path."""


@dataclass(frozen=True)
class Provider:
    """The defaults describe an unknown host, which gets only the repairs that are safe everywhere."""

    name: str
    source: str
    hosts: tuple[str, ...] = ()
    """Each also matches its subdomains."""
    conventional_name: str = ""
    """The GenAI conventions' name for it, where that differs."""
    reads: Form | None = None
    """The one form of reasoning that it takes from a history."""
    learns_blocks: bool = False
    """It reads blocks for any model that has sent them."""
    refuses: tuple[str, ...] = ()
    """Fields of an assistant message that make it refuse the request."""
    refuses_blocks: bool = False
    refuses_blank: Literal["never", "without_content", "always"] = "never"
    refuses_unsigned_details: bool = False
    wants_text_turns: bool = False
    """Remembered reasoning goes back on every turn, not only on those with tool calls."""
    wants_empty_details: bool = False
    demands_reasoning: Turns = "none"
    empty_is_missing: bool = False
    demands_call_signature: bool = False
    call_id_pattern: str | None = None
    call_id_length: int = 0
    """Of an id that is rewritten to fit the pattern."""
    never_tags_reasoning: bool = False
    variants: tuple[tuple[Condition, Mapping[str, Any]], ...] = ()
    """Changes to the above for some requests, applied in order."""

    def for_request(self, body: Mapping[str, Any], path: str = "") -> Provider:
        changes: dict[str, Any] = {}
        for applies, change in self.variants:
            if applies(body, path):
                changes.update(change)
        return replace(self, **changes) if changes else self

    @property
    def can_want_text_turns(self) -> bool:
        return self.wants_text_turns or any(change.get("wants_text_turns") for _, change in self.variants)


def _model(*patterns: str) -> Condition:
    return lambda body, _: isinstance(model := body.get("model"), str) and _matches(model.lower(), patterns)


def _parameter(dotted_name: str, test: Callable[[Any], bool]) -> Condition:
    def applies(body: Mapping[str, Any], _: str) -> bool:
        value: Any = body
        for name in dotted_name.split("."):
            value = value.get(name) if isinstance(value, Mapping) else None
        return test(value)

    return applies


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


_THINKING_OFF = (_parameter("thinking.type", lambda value: value == "disabled"), {"demands_reasoning": "none"})
_EVERY_TURN = {"wants_text_turns": True, "demands_reasoning": "all"}
_GATEWAY_FIELDS = ("reasoning_details", "thinking_blocks", "reasoning_items", "reasoning_signature")
_ALL_FIELDS = ("reasoning_content", "reasoning", *_GATEWAY_FIELDS)

UNKNOWN = Provider("unknown", source="")

_TABLE = (
    Provider(
        "openai",
        source="agentgateway/agentgateway#3342; BerriAI/litellm#11392",
        hosts=("api.openai.com",),
        call_id_pattern=r"(?s).{0,40}",
        call_id_length=32,
        never_tags_reasoning=True,
    ),
    Provider(
        "azure",
        source="As OpenAI, but it also serves models that think in tags: openai/openai-python#1677",
        hosts=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        conventional_name="azure.ai.openai",
        call_id_pattern=r"(?s).{0,40}",
        call_id_length=32,
    ),
    Provider(
        "deepseek",
        source="api-docs.deepseek.com/guides/thinking_mode; theopenco/llmgateway#2092",
        hosts=("api.deepseek.com",),
        reads="reasoning_content",
        refuses_blocks=True,
        refuses_blank="always",
        demands_reasoning="tool_calls",
        variants=((_parameter("tools", bool), _EVERY_TURN), _THINKING_OFF),
    ),
    Provider(
        "moonshot",
        source="MoonshotAI/kimi-cli#2498; theopenco/llmgateway#2093",
        hosts=("api.moonshot.ai", "api.moonshot.cn", "api.kimi.com"),
        reads="reasoning_content",
        refuses_blank="always",
        demands_reasoning="tool_calls",
        empty_is_missing=True,
        variants=(
            (_model("kimi-k2-thinking*"), {"empty_is_missing": False}),
            (_parameter("thinking.keep", lambda value: value == "all"), _EVERY_TURN),
            _THINKING_OFF,
        ),
    ),
    Provider(
        "zai",
        source="The thinking-mode pages of docs.z.ai and docs.bigmodel.cn",
        hosts=("api.z.ai", "open.bigmodel.cn"),
        reads="reasoning_content",
        variants=(
            (lambda _, path: "/coding/" in path, {"wants_text_turns": True}),
            (_parameter("thinking.clear_thinking", lambda value: value is False), {"wants_text_turns": True}),
            (_parameter("thinking.clear_thinking", lambda value: value is True), {"wants_text_turns": False}),
        ),
    ),
    Provider(
        "dashscope",
        source="Model Studio's deep-thinking page; QwenLM/qwen-code#5637",
        hosts=("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "dashscope-us.aliyuncs.com"),
        reads="reasoning_content",
        variants=((_parameter("preserve_thinking", bool), {"wants_text_turns": True}),),
    ),
    Provider(
        "minimax",
        source="The README of MiniMax-AI/MiniMax-M2",
        hosts=("api.minimax.io", "api.minimaxi.com"),
        wants_text_turns=True,
    ),
    Provider(
        "xiaomi",
        source="Xiaomi's notice, reposted in VicBilibily/GCMP#171; zed-industries/zed#56600",
        hosts=("xiaomimimo.com",),
        reads="reasoning_content",
        demands_reasoning="tool_calls",
        empty_is_missing=True,
        variants=(_THINKING_OFF,),
    ),
    Provider(
        "openrouter",
        source="OpenRouter's reasoning-tokens page; the source of OpenRouterTeam/ai-sdk-provider",
        hosts=("openrouter.ai",),
        variants=(
            (_model("moonshotai/*"), {"refuses_blank": "always"}),
            (_model("anthropic/*"), {"refuses_unsigned_details": True}),
            (_model("deepseek/*"), {"wants_empty_details": True}),
        ),
    ),
    Provider(
        "mistral",
        source="reasoning.md in mistralai/platform-docs-public; mistralai/client-python; decolua/9router#1649",
        hosts=("api.mistral.ai", "codestral.mistral.ai"),
        conventional_name="mistral_ai",
        learns_blocks=True,
        refuses=_ALL_FIELDS,
        refuses_blank="always",
        wants_text_turns=True,
        call_id_pattern=r"[A-Za-z0-9]{9}",
        call_id_length=9,
        variants=(
            # A model that is on neither list may be new: blocks that the caller wrote for it stay.
            (
                _model("codestral*", "devstral*", "ministral*", "pixtral*", "open-*", "mistral-large*"),
                {"refuses_blocks": True},
            ),
            (_model("magistral*"), {"reads": "blocks"}),
            (_parameter("reasoning_effort", lambda value: value not in (None, "none")), {"reads": "blocks"}),
        ),
    ),
    Provider(
        "groq",
        source="The types of groq/groq-python; janhq/jan#8136",
        hosts=("api.groq.com",),
        reads="reasoning",
        refuses=("reasoning_content", *_GATEWAY_FIELDS),
        refuses_blocks=True,
    ),
    Provider(
        "cerebras",
        source="The types of Cerebras's SDK; QwenLM/qwen-code#11045; pydantic-ai's Cerebras provider",
        hosts=("api.cerebras.ai",),
        reads="reasoning",
        refuses=("reasoning_content", *_GATEWAY_FIELDS),
        refuses_blocks=True,
        variants=((_model("*glm*"), {"reads": "tags"}),),
    ),
    Provider(
        "together",
        source="The types of the together package, which declare both field names",
        hosts=("api.together.ai", "api.together.xyz"),
    ),
    Provider(
        "fireworks",
        source="docs.fireworks.ai/guides/reasoning; the types of the fireworks-ai package",
        hosts=("api.fireworks.ai",),
        reads="reasoning_content",
        refuses=("reasoning", *_GATEWAY_FIELDS),
        variants=((_parameter("reasoning_history", lambda value: value == "preserved"), {"wants_text_turns": True}),),
    ),
    Provider("xai", source="The best-practices page of docs.x.ai", hosts=("api.x.ai",), conventional_name="x_ai"),
    Provider(
        "gemini",
        source="The thought-signatures page of ai.google.dev; pydantic/pydantic-ai#3881",
        hosts=("generativelanguage.googleapis.com", "aiplatform.googleapis.com", "*-aiplatform.googleapis.com"),
        conventional_name="gcp.gemini",
        demands_call_signature=True,
        variants=(
            # Vertex also serves other makers' models, as `maker/model`.
            (_model("*/*"), {"demands_call_signature": False}),
            (_model("*gemini*"), {"demands_call_signature": True}),
            (_model("*gemini-[12].*"), {"demands_call_signature": False}),
        ),
    ),
    Provider(
        "databricks",
        source="LiteLLM's Databricks adapter; BerriAI/litellm#9700",
        hosts=("databricks.com", "azuredatabricks.net"),
        refuses=_ALL_FIELDS,
        refuses_blank="always",
    ),
    Provider(
        "vllm",
        source="The reasoning-outputs page of docs.vllm.ai; vllm-project/vllm#38488",
        reads="reasoning",
        refuses=("reasoning_content",),
    ),
    Provider("sglang", source="protocol.py in the sglang package, which accepts both field names"),
    Provider(
        "llamacpp",
        source="common/chat.cpp in ggml-org/llama.cpp; nibor1896/Crow#60",
        reads="reasoning_content",
        refuses_blocks=True,
        refuses_blank="without_content",
        wants_text_turns=True,
    ),
    Provider(
        "ollama",
        source="openai/openai.go in ollama/ollama",
        hosts=("ollama.com",),
        reads="reasoning",
        refuses_blocks=True,
        refuses_blank="without_content",
    ),
)
PROVIDERS = {provider.name: provider for provider in _TABLE}


def provider_named(name: str) -> Provider:
    if not isinstance(name, str) or name not in PROVIDERS:
        raise ValueError(f"Unknown provider {name!r}. The providers are: {', '.join(PROVIDERS)}")
    return PROVIDERS[name]


@lru_cache(maxsize=256)
def provider_at(host: str) -> Provider:
    dotted = "." + host.lower().rstrip(".")
    for provider in _TABLE:
        if _matches(dotted, tuple(f"*.{known}" for known in provider.hosts)):
            return provider
    return UNKNOWN
