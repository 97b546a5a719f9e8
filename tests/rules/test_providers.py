"""One test for each provider's rule."""

import re

import pytest

from otel_reasoning import repair_messages
from otel_reasoning.rules.providers import PROVIDERS, provider_at
from tests.support import wire
from tests.support.wire import TOOLS, assistant, call, calling, detail, result, text_part, thinking, user

BYPASS = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def sent(provider, message, **request):
    outcome = repair_messages(
        [user(), message, *([result()] if message.get("tool_calls") else [user()])], provider=provider, **request
    )
    return outcome.messages[1] if len(outcome.messages) == 3 else None, [each.kind for each in outcome.findings]


def test_the_names_are_the_public_ones_and_each_has_a_source():
    assert " ".join(PROVIDERS) == (
        "openai azure anthropic deepseek moonshot zai dashscope minimax xiaomi openrouter mistral groq cerebras "
        "together fireworks xai gemini vertex bedrock cloudflare databricks vllm sglang llamacpp ollama"
    )
    assert all(provider.source for provider in PROVIDERS.values())


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("API.DeepSeek.com.", "deepseek"),
        ("api.deepseek.com.example.org", "unknown"),
        ("notopenrouter.ai", "unknown"),
        ("example.openai.azure.com", "azure"),
        ("token-plan-ams.xiaomimimo.com", "xiaomi"),
        ("us-central1-aiplatform.googleapis.com", "vertex"),
        ("aiplatform.us.rep.googleapis.com", "vertex"),
        ("aiplatform.eu.rep.googleapis.com", "vertex"),
        ("modelarmor.us.rep.googleapis.com", "unknown"),
        ("api.anthropic.com", "anthropic"),
        ("api.eu.mistral.ai", "mistral"),
        ("ws-1.cn-beijing.maas.aliyuncs.com", "dashscope"),
        ("example.cloud.databricks.com", "databricks"),
        ("bedrock-runtime.us-west-2.amazonaws.com", "bedrock"),
        ("localhost", "unknown"),
    ],
)
def test_hosts_match_on_whole_labels(host, name):
    assert provider_at(host).name == name


@pytest.mark.parametrize(
    ("provider", "alias", "model"),
    [
        ("openrouter", "~anthropic/claude-sonnet-latest", "anthropic/claude-sonnet-4.6"),
        ("openrouter", "~google/gemini-pro-latest", "google/gemini-3-pro"),
        ("moonshot", "k3", "kimi-k3"),
        ("moonshot", "k3-256k", "kimi-k3"),
    ],
)
def test_an_alias_has_its_models_rules(provider, alias, model):
    history = [user(), assistant("Soon.", reasoning_details=[detail("")]), user(), calling(call("f:0")), result("f:0")]
    as_alias, as_model, plain = (
        repair_messages(history, provider=provider, model=each) for each in (alias, model, "m")
    )
    assert as_alias == as_model != plain


def test_provider_overrides_the_host_and_a_copy_follows_its_own_url(rig):
    history = [user(), calling(), result()]
    rig.ask(rig.client(wire.DEEPSEEK, provider="together"), history)
    assert rig.sent == [history]
    rig.ask(rig.client().with_options(base_url=wire.DEEPSEEK), history)
    assert rig.sent[0][1]["reasoning_content"] == " "


@pytest.mark.parametrize(
    ("provider", "given", "read"),
    [
        *[
            (name, "reasoning", "reasoning_content")
            for name in ("deepseek", "moonshot", "zai", "dashscope", "xiaomi", "fireworks", "llamacpp")
        ],
        *[(name, "reasoning_content", "reasoning") for name in ("groq", "cerebras", "vllm", "ollama")],
    ],
)
def test_reasoning_moves_to_the_field_that_the_host_reads(provider, given, read):
    assert sent(provider, assistant("Soon.", **{given: "Hm."})) == (
        assistant("Soon.", **{read: "Hm."}),
        ["converted_reasoning"],
    )


@pytest.mark.parametrize(
    "provider", [None, "openai", "azure", "minimax", "openrouter", "together", "xai", "gemini", "sglang"]
)
def test_hosts_with_no_known_preference_get_what_the_caller_wrote(provider):
    message = assistant([thinking("Hm."), text_part("Soon.")], reasoning="A.", reasoning_content="B.")
    assert sent(provider, message) == (message, [])


@pytest.mark.parametrize(
    ("fields", "kept", "kinds"),
    [
        ({"reasoning_content": None}, {}, ["converted_reasoning"]),
        ({"reasoning_content": "Hm.", "reasoning": "Hm."}, {"reasoning": "Hm."}, ["converted_reasoning"]),
        ({"reasoning_content": "Other.", "reasoning": "Hm."}, {"reasoning": "Hm."}, ["removed_reasoning"]),
        ({"reasoning_details": [detail("Hm.")]}, {"reasoning": "Hm."}, ["converted_reasoning"]),
        (
            {"reasoning_details": [detail("Hm.", signature="s")]},
            {"reasoning": "Hm."},
            ["converted_reasoning", "removed_reasoning"],
        ),
    ],
)
def test_a_refused_field_goes_and_is_lossy_only_if_something_is_lost(fields, kept, kinds):
    assert sent("groq", assistant("Soon.", **fields)) == (assistant("Soon.", **kept), kinds)


def test_with_conversion_off_the_field_is_not_removed_instead():
    message = assistant("Soon.", reasoning_content="Hm.")
    assert sent("groq", message, disable=["converted_reasoning"]) == (message, [])


def test_blocks_become_a_field_where_they_are_refused():
    assert sent("llamacpp", assistant([thinking("Hm."), text_part("Soon.")]))[0] == assistant(
        "Soon.", reasoning_content="Hm."
    )


@pytest.mark.parametrize(
    ("provider", "message", "request_", "padded"),
    [
        ("deepseek", calling(), {}, True),
        ("deepseek", calling(reasoning_content=None), {}, True),
        ("deepseek", calling(reasoning_content=""), {}, False),
        ("deepseek", assistant("Soon."), {}, False),
        ("deepseek", assistant("Soon."), {"tools": TOOLS}, True),
        ("deepseek", calling(), {"tools": TOOLS, "extra_body": {"thinking": {"type": "disabled"}}}, False),
        ("moonshot", calling(reasoning_content=""), {"model": "kimi-k2.5"}, True),
        ("moonshot", calling(reasoning_content=""), {"model": "kimi-k2-thinking"}, False),
        ("moonshot", assistant("Soon."), {"tools": TOOLS}, False),
        ("xiaomi", calling(reasoning_content=""), {}, True),
        ("zai", calling(), {}, False),
        (None, calling(), {"model": "deepseek-v4", "tools": TOOLS}, False),
    ],
)
def test_padding_is_one_space_and_only_where_it_is_demanded(provider, message, request_, padded):
    wanted = ({**message, "reasoning_content": " "}, ["padded_reasoning"]) if padded else (message, [])
    assert sent(provider, message, **request_) == wanted


def test_geminis_bypass_goes_on_the_first_call_of_each_step_of_the_current_turn():
    signed = call("d", extra_content={"vertex": {"thought_signature": "s"}})
    history = [
        calling(call("a")),
        result("a"),
        user(),
        calling(call("b"), call("c")),
        result("b"),
        result("c"),
        calling(signed),
        result("d"),
    ]
    expected = [*history[:3], calling(call("b", extra_content=BYPASS), call("c")), *history[4:]]
    assert repair_messages(history, provider="gemini", model="google/gemini-3-pro").messages == expected
    for model in ("gemini-2.5-flash", "meta/llama-4"):
        assert repair_messages(history, provider="gemini", model=model).messages == history


@pytest.mark.parametrize(
    ("request_", "content"),
    [
        ({"model": "magistral-small"}, [thinking("Hm."), text_part("Soon.")]),
        ({"model": "mistral-small", "reasoning_effort": "high"}, [thinking("Hm."), text_part("Soon.")]),
        ({"model": "mistral-small", "reasoning_effort": "none"}, "Soon."),
    ],
)
def test_mistral_takes_blocks_or_nothing(request_, content):
    assert sent("mistral", assistant("Soon.", reasoning="Hm."), **request_)[0] == assistant(content)


def test_mistral_blocks_go_only_for_models_known_not_to_reason():
    message = assistant([thinking("Hm."), text_part("Soon.")])
    assert sent("mistral", message, model="codestral-latest") == (assistant("Soon."), ["removed_reasoning"])
    assert sent("mistral", message, model="mistral-future") == (message, [])


def test_a_message_of_only_blocks_is_a_reasoning_item_once_converted():
    history = [assistant([thinking("Hm.")]), assistant("Soon.")]
    assert repair_messages(history, provider="groq").messages == [assistant("Soon.", reasoning="Hm.")]


def test_a_removal_leaves_no_blank_message():
    assert sent("fireworks", assistant(reasoning_details=[detail(signature="s")])) == (None, ["removed_reasoning"])


def test_databricks_takes_no_reasoning_field():
    message = assistant("Soon.", reasoning_content="Hm.", thinking_blocks=[thinking("Hm.")])
    assert sent("databricks", message) == (assistant("Soon."), ["removed_reasoning"])


@pytest.mark.parametrize(
    ("provider", "model", "content", "dropped"),
    [
        *[(name, "m", "", True) for name in ("deepseek", "moonshot", "mistral", "databricks")],
        *[("ollama", "m", content, content is None) for content in ("", None)],
        *[("llamacpp", "m", content, False) for content in ("", None)],
        ("openrouter", "moonshotai/kimi-k3", "", True),
        ("openrouter", "openai/gpt-5", "", False),
    ],
)
def test_blank_and_stranded_messages_go_only_where_they_are_refused(provider, model, content, dropped):
    assert sent(provider, assistant(content), model=model)[1] == ["dropped_empty_message"] * dropped
    assert ("removed_reasoning" in sent(provider, assistant(content, reasoning="Hm."), model=model)[1]) == dropped


def test_claudes_signed_details_stay_and_only_for_claude_do_unsigned_ones_go():
    signed, unsigned = (
        assistant("Soon.", reasoning_details=[each]) for each in (detail("Hm.", signature="s"), detail("Hm."))
    )
    assert sent("openrouter", signed, model="anthropic/claude") == (signed, [])
    assert sent("openrouter", unsigned, model="z-ai/glm") == (unsigned, [])


def test_a_split_turn_keeps_both_texts_and_both_thoughts():
    history = [assistant("One.", reasoning_content="A."), calling(content="Two.", reasoning_content="B."), result()]
    assert repair_messages(history, provider="moonshot").messages[0] == calling(
        content="One.\n\nTwo.", reasoning_content="A.B."
    )
    assert repair_messages(history).messages == history


def test_rewritten_ids_fit_never_collide_and_change_with_their_results():
    def ids(*call_ids):
        history = [message for each in call_ids for message in (calling(call(each)), result(each))]
        messages = repair_messages(history, provider="mistral").messages
        assert [m["tool_calls"][0]["id"] for m in messages[::2]] == [m["tool_call_id"] for m in messages[1::2]]
        return [m["tool_call_id"] for m in messages[1::2]]

    (taken,) = ids("call_1")
    for rewritten in (ids("call_1", taken, "call_2"), ids(taken, "call_1", "call_2")):
        assert (rewritten[0], len(set(rewritten))) == (taken, 3)
        assert all(re.fullmatch("[A-Za-z0-9]{9}", each) for each in rewritten)


@pytest.mark.parametrize(
    ("provider", "request_", "wanted"),
    [
        ("moonshot", {"model": "kimi-k3"}, True),
        ("moonshot", {"model": "kimi-k2.5"}, False),
        ("cerebras", {"clear_thinking": False}, True),
        ("cerebras", {}, False),
        ("together", {"chat_template_kwargs": {"clear_thinking": False}}, True),
        ("fireworks", {"model": "accounts/fireworks/models/qwen3p6-plus"}, True),
        ("fireworks", {"model": "accounts/fireworks/models/qwen3p6-plus", "reasoning_history": "disabled"}, False),
    ],
)
def test_text_turns_go_back_where_the_request_or_the_model_keeps_them(provider, request_, wanted):
    assert ("wants_text_turns" in PROVIDERS[provider].rules_for(request_)) == wanted


@pytest.mark.parametrize(("model", "padded"), [("google/gemini-3-pro", True), ("google/gemini-2.5-pro", False)])
def test_openrouter_gets_geminis_bypass_in_a_detail_unless_there_is_a_real_one(model, padded):
    assert sent("openrouter", calling(), model=model)[1] == ["padded_reasoning"] * padded
    signed = calling(reasoning_details=[wire.encrypted("e", format="google-gemini-v1")])
    assert sent("openrouter", signed, model=model) == (signed, [])


def test_mistral_gets_other_providers_blocks_in_its_own_shape():
    for block in ({"type": "thinking", "thinking": "Hm."}, {"type": "reasoning", "summary": [text_part("Hm.")]}):
        assert sent("mistral", assistant([block, text_part("Soon.")]), model="magistral") == (
            assistant([thinking("Hm."), text_part("Soon.")]),
            ["converted_reasoning"],
        )
