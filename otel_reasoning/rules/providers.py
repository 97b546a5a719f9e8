"""What each provider needs in a history, as data.

The rules come from documents, source code and bug reports; none was tried against a hosted provider.
`owner/repo#n` is a GitHub thread. Rules follow the host, and the model only within a host.
"""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import lru_cache

from . import names
from .names import refuses_field
from .provider import Provider, When

_THINKING_OFF = When(
    parameter="thinking.type",
    is_one_of=("disabled",),
    drop=(names.DEMANDS_REASONING_ON_CALLS, names.DEMANDS_REASONING_ON_TEXT),
)
_EVERY_TURN = (names.WANTS_TEXT_TURNS, names.DEMANDS_REASONING_ON_TEXT)
_NO_GATEWAY_FIELDS = tuple(
    map(refuses_field, ("reasoning_details", "thinking_blocks", "reasoning_items", "reasoning_signature"))
)
_NO_FIELDS = (refuses_field("reasoning_content"), refuses_field("reasoning"), *_NO_GATEWAY_FIELDS)
_OPENAI_ITEMS = (
    names.DEMANDS_ITEM_PAIRS,
    names.DEMANDS_STORED_REASONING,
    names.DEMANDS_REASONING_SUMMARY,
    names.REFUSES_DUPLICATE_ITEMS,
)
_GEMINI_3_ONWARDS = (
    # Vertex also serves other makers' models, as `maker/model`.
    When(models=("*/*",), drop=(names.DEMANDS_CALL_SIGNATURE,)),
    When(models=("*gemini*",), add=(names.DEMANDS_CALL_SIGNATURE,)),
    When(models=("*gemini-[12].*",), drop=(names.DEMANDS_CALL_SIGNATURE,)),
)

UNKNOWN = Provider("unknown", source="")

_TABLE = (
    Provider(
        "openai",
        source="agentgateway/agentgateway#3342; BerriAI/litellm#11392. For items: openai/openai-agents-python#3207 and "
        "#2265; cline/cline#12242; BerriAI/litellm#13420; musistudio/claude-code-router#1783; vercel/ai#7883",
        hosts=("api.openai.com",),
        rules=(names.DEMANDS_SHORT_IDS, names.NEVER_TAGS_REASONING, *_OPENAI_ITEMS, names.REFUSES_FOREIGN_ITEMS),
    ),
    Provider(
        "azure",
        source="As OpenAI, but it also serves models that think in tags: openai/openai-python#1677",
        hosts=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        conventional_name="azure.ai.openai",
        rules=(names.DEMANDS_SHORT_IDS, *_OPENAI_ITEMS),
    ),
    Provider(
        "anthropic",
        source="farion1231/cc-switch#1181",
        hosts=("api.anthropic.com",),
        rules=(names.DEMANDS_PLAIN_IDS,),  # It has been seen to accept an id that two turns share.
    ),
    Provider(
        "deepseek",
        source="api-docs.deepseek.com/guides/thinking_mode; theopenco/llmgateway#2092; "
        "NousResearch/hermes-agent#83312; rikkahub/rikkahub#1629",
        hosts=("api.deepseek.com",),
        rules=(
            names.READS_REASONING_CONTENT,
            names.REFUSES_BLOCKS,
            names.REFUSES_BLANK_MESSAGES,
            names.REFUSES_EMPTY_CALL_LIST,
            names.DEMANDS_REASONING_ON_CALLS,
            names.DEMANDS_REASONING_TEXT,
            names.DEMANDS_TEXT_BEFORE_CALLS,
        ),
        variants=(When(parameter="tools", add=_EVERY_TURN), _THINKING_OFF),
    ),
    Provider(
        "moonshot",
        source="Its thinking-model guide; MoonshotAI/kimi-cli#2498; theopenco/llmgateway#2093; BerriAI/litellm#42186",
        hosts=("api.moonshot.ai", "api.moonshot.cn", "api.kimi.com"),
        conventional_name="moonshot_ai",
        rules=(
            names.READS_REASONING_CONTENT,
            names.REFUSES_BLANK_MESSAGES,
            names.DEMANDS_REASONING_ON_CALLS,
            names.REFUSES_EMPTY_REASONING,
            names.REFUSES_EMPTY_TEXT_PARTS,
        ),
        variants=(
            When(models=("kimi-k2-thinking*",), drop=(names.REFUSES_EMPTY_REASONING,)),
            When(models=("kimi-k2.7-code*", "kimi-k3*", "k3*"), add=_EVERY_TURN),
            When(parameter="thinking.keep", is_one_of=("all",), add=_EVERY_TURN),
            _THINKING_OFF,
        ),
    ),
    Provider(
        "zai",
        source="The thinking-mode pages of docs.z.ai and docs.bigmodel.cn",
        hosts=("api.z.ai", "open.bigmodel.cn"),
        rules=(names.READS_REASONING_CONTENT,),
        variants=(
            When(in_path="/coding/", add=(names.WANTS_TEXT_TURNS,)),
            When(parameter="thinking.clear_thinking", is_one_of=(False,), add=(names.WANTS_TEXT_TURNS,)),
            When(parameter="thinking.clear_thinking", is_one_of=(True,), drop=(names.WANTS_TEXT_TURNS,)),
        ),
    ),
    Provider(
        "dashscope",
        source="Model Studio's deep-thinking page; QwenLM/qwen-code#5637; LiteLLM's DashScope adapter",
        hosts=(
            "dashscope.aliyuncs.com",
            "dashscope-intl.aliyuncs.com",
            "dashscope-us.aliyuncs.com",
            "maas.aliyuncs.com",
        ),
        rules=(names.READS_REASONING_CONTENT,),
        variants=(When(parameter="preserve_thinking", add=(names.WANTS_TEXT_TURNS,)),),
    ),
    Provider(
        "minimax",
        source="The README of MiniMax-AI/MiniMax-M2; can1357/oh-my-pi#2055",
        hosts=("api.minimax.io", "api.minimaxi.com"),
        rules=(names.WANTS_TEXT_TURNS, names.DEMANDS_UNIQUE_IDS),
    ),
    Provider(
        "xiaomi",
        source="Xiaomi's notice, reposted in VicBilibily/GCMP#171; zed-industries/zed#56600",
        hosts=("xiaomimimo.com",),
        rules=(names.READS_REASONING_CONTENT, names.DEMANDS_REASONING_ON_CALLS, names.REFUSES_EMPTY_REASONING),
        variants=(_THINKING_OFF,),
    ),
    Provider(
        "openrouter",
        source="OpenRouter's reasoning-tokens page; the source of OpenRouterTeam/ai-sdk-provider; "
        "cline/cline#8942; RooCodeInc/Roo-Code#10640",
        hosts=("openrouter.ai",),
        # A name that begins with a tilde is an alias of its family's latest model.
        variants=(
            When(models=("moonshotai/*", "~moonshotai/*"), add=(names.REFUSES_BLANK_MESSAGES,)),
            When(models=("anthropic/*", "~anthropic/*"), add=(names.REFUSES_UNSIGNED_DETAILS, names.DEMANDS_PLAIN_IDS)),
            When(models=("google/gemini-[3-9]*", "~google/gemini-*"), add=(names.DEMANDS_SIGNATURE_DETAIL,)),
            When(models=("deepseek/*", "~deepseek/*"), add=(names.WANTS_EMPTY_DETAILS,)),
        ),
    ),
    Provider(
        "mistral",
        source="reasoning.md in mistralai/platform-docs-public; mistralai/client-python; decolua/9router#1649; "
        "the validator in mistral-common",
        hosts=("api.mistral.ai", "api.eu.mistral.ai", "api.us.mistral.ai", "codestral.mistral.ai"),
        conventional_name="mistral_ai",
        rules=(
            names.TAKES_BLOCKS_BACK,
            *_NO_FIELDS,
            names.REFUSES_BLANK_MESSAGES,
            names.WANTS_TEXT_TURNS,
            names.DEMANDS_THINKING_LISTS,
            names.DEMANDS_NINE_CHARACTER_IDS,
            names.DEMANDS_UNIQUE_IDS,
        ),
        variants=(
            # A model that is on neither list may be new: blocks that the caller wrote for it stay.
            When(
                models=("codestral*", "devstral*", "ministral*", "pixtral*", "open-*", "mistral-large-2*"),
                add=(names.REFUSES_BLOCKS, names.TAKES_BLOCKS_BACK),
            ),
            When(models=("magistral*",), add=(names.READS_BLOCKS,)),
            When(parameter="reasoning_effort", is_none_of=("none",), add=(names.READS_BLOCKS,)),
        ),
    ),
    Provider(
        "groq",
        source="The types of groq/groq-python; janhq/jan#8136",
        hosts=("api.groq.com",),
        rules=(names.READS_REASONING, refuses_field("reasoning_content"), *_NO_GATEWAY_FIELDS, names.REFUSES_BLOCKS),
    ),
    Provider(
        "cerebras",
        source="The types of Cerebras's SDK; QwenLM/qwen-code#11045; pydantic-ai's Cerebras provider",
        hosts=("api.cerebras.ai",),
        rules=(names.READS_REASONING, refuses_field("reasoning_content"), *_NO_GATEWAY_FIELDS, names.REFUSES_BLOCKS),
        variants=(
            When(models=("*glm*",), add=(names.READS_TAGS,)),
            When(parameter="clear_thinking", is_one_of=(False,), add=(names.WANTS_TEXT_TURNS,)),
        ),
    ),
    Provider(
        "together",
        source="The types of the together package, which declare both field names; LiteLLM's Together adapter",
        hosts=("api.together.ai", "api.together.xyz"),
        variants=(
            When(parameter="chat_template_kwargs.clear_thinking", is_one_of=(False,), add=(names.WANTS_TEXT_TURNS,)),
        ),
    ),
    Provider(
        "fireworks",
        source="docs.fireworks.ai/guides/reasoning; the types of the fireworks-ai package",
        hosts=("api.fireworks.ai",),
        rules=(names.READS_REASONING_CONTENT, refuses_field("reasoning"), *_NO_GATEWAY_FIELDS),
        variants=(
            When(models=("*qwen3[p.]6*",), add=(names.WANTS_TEXT_TURNS,)),
            When(parameter="reasoning_history", drop=(names.WANTS_TEXT_TURNS,)),
            When(parameter="reasoning_history", is_one_of=("preserved",), add=(names.WANTS_TEXT_TURNS,)),
        ),
    ),
    Provider(
        "xai",
        source="The best-practices and troubleshooting-reasoning pages of docs.x.ai; AAswordman/Operit#797",
        hosts=("api.x.ai",),
        conventional_name="x_ai",
        rules=(names.DEMANDS_REASONING_SUMMARY, names.WANTS_REASONING_ITEMS),
        variants=(
            When(models=("*non-reasoning*",), drop=(names.WANTS_REASONING_ITEMS,)),
            When(parameter="reasoning.effort", is_one_of=("none",), drop=(names.WANTS_REASONING_ITEMS,)),
        ),
    ),
    Provider(
        "gemini",
        source="The thought-signatures page of ai.google.dev; pydantic/pydantic-ai#3881",
        hosts=("generativelanguage.googleapis.com",),
        conventional_name="gcp.gemini",
        rules=(names.DEMANDS_CALL_SIGNATURE,),
        variants=_GEMINI_3_ONWARDS,
    ),
    Provider(
        "vertex",
        source="As Gemini",
        hosts=("aiplatform.googleapis.com", "*-aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"),
        conventional_name="gcp.vertex_ai",
        rules=(names.DEMANDS_CALL_SIGNATURE,),
        variants=_GEMINI_3_ONWARDS,
    ),
    Provider(
        "bedrock",
        source="Recorded traffic of gpt-oss",
        hosts=("bedrock-runtime.*.amazonaws.com", "bedrock-mantle.*.api.aws"),
        conventional_name="aws.bedrock",
        variants=(When(models=("*gpt-oss*",), add=(names.THINKS_IN_REASONING_TAGS,)),),
    ),
    Provider(
        "cloudflare",
        source="we-promise/sure#467",
        hosts=("api.cloudflare.com",),
        rules=(names.REFUSES_NULL_CONTENT,),
    ),
    Provider(
        "databricks",
        source="LiteLLM's Databricks adapter; BerriAI/litellm#9700",
        hosts=("databricks.com", "azuredatabricks.net"),
        rules=(*_NO_FIELDS, names.REFUSES_BLANK_MESSAGES),
    ),
    Provider(
        "vllm",
        source="The reasoning-outputs page of docs.vllm.ai; vllm-project/vllm#38488",
        rules=(names.READS_REASONING, refuses_field("reasoning_content")),
    ),
    Provider(
        "sglang",
        source="protocol.py in the sglang package, which accepts both field names",
    ),
    Provider(
        "llamacpp",
        source="common/chat.cpp in ggml-org/llama.cpp; nibor1896/Crow#60; tried on build 9222",
        rules=(
            names.READS_REASONING_CONTENT,
            names.REFUSES_BLOCKS,
            names.REFUSES_NULL_REASONING,
            names.DEMANDS_CONTENT_OR_CALLS,
            names.WANTS_TEXT_TURNS,
        ),
    ),
    Provider(
        "ollama",
        source="openai/openai.go in ollama/ollama",
        hosts=("ollama.com",),
        rules=(names.READS_REASONING, names.REFUSES_BLOCKS, names.REFUSES_NULL_MESSAGES),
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
        if any(fnmatchcase(dotted, f"*.{known}") for known in provider.hosts):
            return provider
    return UNKNOWN
