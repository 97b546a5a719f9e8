"""Each family's own chat template writes generated calls, and the same calls are read back."""

import json
from functools import cache

import jinja2.sandbox
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_reasoning.chat.markup import OPENINGS, read_calls
from tests.servers.programs import chat_templates
from tests.support import wire
from tests.support.rig import Rig

TEMPLATES = [
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use",
    "Qwen-Qwen3-0.6B",
    "Qwen3-Coder",
    "Qwen3.5-4B",
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
    "GLM-4.6",
    "GLM-4.7-Flash",
    "MiniMax-M1",
    "MiniMax-M2",
    "MiniMax-M3",
    "moonshotai-Kimi-K2",
    "Kimi-K2-Thinking",
    "Kimi-K3",
    "deepseek-ai-DeepSeek-V3.1",
    "deepseek-ai-DeepSeek-V3.2",
    "deepseek-ai-DeepSeek-V4",
    "openai-gpt-oss-120b",
    "google-gemma-4-31B-it",
    "mistralai-Ministral-3-14B-Reasoning-2512",
    "unsloth-mistral-Devstral-Small-2507",
    "deepseek-ai-DeepSeek-V4-Flash-0731",
]
QUESTION = "When is high tide?"
BERTH = {"type": "object", "properties": {"code": {"type": "string"}, "depth": {"type": "number"}}}
SCHEMA = {
    "type": "object",
    "$defs": {"berth": BERTH},
    "properties": {
        "note": {"type": "string"},
        "nights": {"type": "integer"},
        "power": {"type": "boolean"},
        "crew": {"type": ["integer", "null"]},
        "zone": {"type": "string", "enum": ["1", "true", "Ærø"]},
        "flags": {"type": "array", "items": {"type": "string"}},
        "berth": {"$ref": "#/$defs/berth"},
        "spares": {"type": "array", "items": {"$ref": "#/$defs/berth"}},
    },
}
NAMES = ["book", "harbour.book-2"]
TOOLS = [{"type": "function", "function": {"name": name, "description": "", "parameters": SCHEMA}} for name in NAMES]

TEXTS = st.lists(st.sampled_from([*'a1 \n\t"\\<>&{}é潮🌊', "null", "True", "</p>", "```"]), max_size=6).map("".join)
BERTHS = st.fixed_dictionaries({"code": TEXTS, "depth": st.floats(allow_nan=False, allow_infinity=False)})
ARGUMENTS = st.fixed_dictionaries(
    {},
    optional={
        "note": TEXTS,
        "nights": st.integers(),
        "power": st.booleans(),
        "crew": st.none() | st.integers(),
        "zone": st.sampled_from(SCHEMA["properties"]["zone"]["enum"]),
        "flags": st.lists(TEXTS, max_size=2),
        "berth": BERTHS,
        "spares": st.lists(BERTHS, max_size=2),
    },
)
CALLS = st.lists(st.tuples(st.sampled_from(NAMES), ARGUMENTS), min_size=1, max_size=3)


@cache
def template(name):
    environment = jinja2.sandbox.SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
    environment.globals.update(strftime_now=str, bos_token="", eos_token="")
    return environment.from_string(chat_templates()[name].read_text(encoding="utf-8"))


def within_its_means(name, calls):
    """gpt-oss's template writes one call of a turn, and MiniMax M3's leaves null arguments out."""
    if name == "MiniMax-M3":
        return [(tool, {key: value for key, value in each.items() if value is not None}) for tool, each in calls]
    return calls[:1] if "gpt-oss" in name else calls


def markup_of(name, calls):
    written = [wire.call(f"functions.{tool}:{at}", arguments, tool) for at, (tool, arguments) in enumerate(calls)]
    prompt = template(name).render(messages=[wire.user(QUESTION), wire.calling(*written, content="")])
    turn = prompt.partition(QUESTION)[2]
    return turn[min(turn.index(opening) for opening in OPENINGS if opening in turn) :]


def exactly(calls):
    """As text, since to Python 1, 1.0 and True are equal."""
    return json.dumps(calls, sort_keys=True)


@pytest.mark.parametrize("name", TEMPLATES)
@settings(max_examples=40)
@given(CALLS)
def test_the_calls_that_a_template_writes_are_read_back(name, calls):
    calls = within_its_means(name, calls)
    read = read_calls(markup_of(name, calls), dict.fromkeys(NAMES, SCHEMA))
    assert exactly([(call.name, json.loads(call.arguments)) for call in read]) == exactly(calls)


@pytest.mark.parametrize("name", TEMPLATES)
@settings(max_examples=5)
@given(CALLS, st.integers(1, 40))
def test_a_wrapped_client_gets_them_as_calls_streamed_or_not(name, calls, size):
    calls = within_its_means(name, calls)
    text = "Booking.\n" + markup_of(name, calls)
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    for reply in (wire.completion(wire.assistant(text)), wire.stream(*pieces)):
        rig = Rig()
        got = wire.added_up(rig.ask(rig.client(enable=["extracted_tool_call"]), None, reply, tools=TOOLS))
        assert exactly([(call["name"], json.loads(call["arguments"])) for call in got["tool_calls"]]) == exactly(calls)
        assert (got["content"].strip(), got["finish_reason"]) == ("Booking.", "tool_calls")
