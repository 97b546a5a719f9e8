"""Arguments, variables and the configuration file."""

import pytest

from otel_reasoning import LocalMemory, wrap
from tests.call.hosts import LOOP, padded
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, calling, completion, result, user

ROUTES = """
provider = "xai"

[[route]]
host = "elsewhere.*"
provider = "mistral"

[[route]]
host = "127.0.0.*"
model = "DeepSeek-*"
provider = "deepseek"

[[route]]
model = "*-strict"
rules = ["demands_reasoning_on_calls"]
"""


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "settings.toml").write_bytes(text.encode(encoding))
        return path

    return write


def provider_of(rig, client, model):
    rig.ask(client, LOOP, model=model)
    return rig.spans[-1].attributes["gen_ai.provider.name"]


def test_the_first_route_that_matches_wins_over_the_files_own_provider(rig, config):
    client = rig.client(config=config(ROUTES))
    assert [provider_of(rig, client, model) for model in ("deepseek-strict", "m")] == ["deepseek", "x_ai"]
    assert (provider_of(rig, client, "m-strict"), rig.sent) == ("x_ai", [padded(LOOP)])


def test_an_argument_wins_over_a_variable_and_that_over_the_file(rig, config, monkeypatch):
    monkeypatch.setenv("OTEL_REASONING_CONFIG", str(config(ROUTES)))
    assert provider_of(rig, rig.client(), "deepseek-v4") == "deepseek"
    monkeypatch.setenv("OTEL_REASONING_PROVIDER", " Groq ")
    assert provider_of(rig, rig.client(), "deepseek-v4") == "groq"
    client = rig.client(provider={"glm-*": "zai"})
    assert [provider_of(rig, client, model) for model in ("GLM-5", "deepseek-v4")] == ["zai", "groq"]


def test_a_models_name_with_brackets_matches_itself(rig):
    assert provider_of(rig, rig.client(provider={"DeepSeek-v4[1m]": "deepseek"}), "deepseek-v4[1M]") == "deepseek"


def test_enable_and_disable_add_up(rig, config, monkeypatch):
    monkeypatch.setenv("OTEL_REASONING_DISABLE", "merged_reasoning_item, empty_answer,")
    client = rig.client(
        provider="xiaomi", disable=["padded_reasoning"], config=config('enable = ["paired_tool_calls"]')
    )
    rig.ask(client, [*SPLIT_HISTORY, *LOOP[1:], result("orphan")])
    assert (rig.repairs["paired_tool_calls"], rig.sent[0][-1], len(rig.sent[0])) == (1, result("orphan"), 7)
    assert not rig.repairs.keys() & {"merged_reasoning_item", "padded_reasoning"}


def test_a_variable_can_disable_what_the_file_enables(rig, config, monkeypatch):
    monkeypatch.setenv("OTEL_REASONING_DISABLE", "paired_tool_calls")
    rig.ask(rig.client(config=config('enable = "paired_tool_calls"')), history := [user(), result()])
    assert rig.sent == [history]


@pytest.mark.parametrize(
    ("variable", "options", "restored"),
    [
        ("none", {}, False),
        ("none", {"memory": "local"}, True),
        ("none", {"memory": LocalMemory()}, True),
        ("local", {"memory": None}, False),
        ("sqlite:///{folder}/reasoning.db", {}, True),
    ],
)
def test_the_memory_can_be_named(rig, monkeypatch, tmp_path, variable, options, restored):
    monkeypatch.setenv("OTEL_REASONING_MEMORY", variable.format(folder=tmp_path))
    rig.ask(wrap(rig.bare(), **options), [user()], completion(calling(reasoning="Hm.")), model=str(tmp_path))
    rig.ask(wrap(rig.bare(), **options), LOOP, completion(), model=str(tmp_path))
    assert ("reasoning" in rig.sent[0][1]) == restored


def test_a_file_from_windows_reads_the_same(rig, config):
    assert provider_of(rig, rig.client(config=config(ROUTES.replace("\n", "\r\n"), "utf-8-sig")), "m") == "x_ai"
    with pytest.raises(ValueError, match=r"settings\.toml is not TOML in UTF-8"):
        rig.client(config=config(ROUTES, "utf-16"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("provider = deepseek", "line 1"),
        ('memroy = "none"', "'memroy'. The keys are: provider"),
        ('provider = "deepsek"', "provider in .*The providers are"),
        ('memory = "mysql://db"', "memory in .*sqlite:///"),
        ("disable = 3", "disable in .*list of kind names"),
        ('mode = "fix"', "mode in .*repair, observe, off"),
        ('[route]\nprovider = "groq"', r"\[\[route\]\]"),
        ('[[route]]\nmodel = "m"', "route 1: A route needs"),
        ('[[route]]\nprovider = "groq"\nmemory = "none"', "route 1: Unknown key 'memory'"),
        ('[[route]]\nrules = []\n[[route]]\nrules = ["pad"]', "route 2: Unknown rule 'pad'. The rules are"),
        ('[[route]]\nrules = "reads_tags"', "takes a list"),
        ('[[route]]\nrules = ["reads_tags", "reads_blocks"]', "route 1: The rules 'reads_tags' and 'reads_blocks' con"),
        ('[[route]]\nhost = "https://llm.example.test"\nprovider = "groq"', "no scheme, port or path"),
    ],
)
def test_a_bad_file_fails_at_once_with_the_place(rig, config, text, message):
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        wrap(rig.bare(), config=config(text))
    assert "settings.toml" in str(caught.value)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("PROVIDER", "deepsek", "The providers are"),
        ("ENABLE", "paired", "The kinds are"),
        ("MEMORY", "reasoning.db", "sqlite:///"),
        ("CONFIG", "missing.toml", "Cannot read missing.toml"),
        ("SAVE_REFUSED", f"{__file__}/folder", "Cannot make the folder"),
    ],
)
def test_a_bad_variable_fails_at_once_with_its_name(rig, monkeypatch, name, value, message):
    monkeypatch.setenv(f"OTEL_REASONING_{name}", value)
    with pytest.raises(ValueError, match=f"OTEL_REASONING_{name}.*{message}"):
        wrap(rig.bare())


def test_switching_off_opens_no_memory(rig, monkeypatch, tmp_path):
    monkeypatch.setenv("OTEL_REASONING_MEMORY", f"sqlite:///{tmp_path}/reasoning.db")
    monkeypatch.setenv("OTEL_REASONING_MODE", "off")
    rig.ask(wrap(rig.bare()), SPLIT_HISTORY)
    assert (rig.sent != [MERGED_HISTORY], list(tmp_path.iterdir())) == (True, [])


@pytest.mark.parametrize("variable", ["CONFIG", "PROVIDER", "ENABLE", "DISABLE", "SHORTCUTS"])
def test_the_operator_can_switch_off_whatever_else_is_wrong(rig, monkeypatch, variable):
    monkeypatch.setenv(f"OTEL_REASONING_{variable}", "no-such-thing")
    with pytest.raises(ValueError, match=variable):
        rig.client()
    monkeypatch.setenv("OTEL_REASONING_MODE", "off")
    rig.ask(rig.client(), SPLIT_HISTORY, completion())
    assert rig.sent == [SPLIT_HISTORY]


def test_switching_off_skips_the_file_and_still_checks_arguments(rig, monkeypatch, config):
    monkeypatch.setenv("OTEL_REASONING_MODE", "off")
    rig.client(config=config("not TOML"))
    with pytest.raises(ValueError, match="Unknown provider"):
        rig.client(provider="no-such-thing")
