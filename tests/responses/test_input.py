"""The repairs that are made to an input before it is sent, with nothing remembered."""

import openai
import pytest

from . import wire
from .wire import AZURE, DEEPSEEK, GATEWAY, OPENAI, XAI, ask, call, message, no_id, reasoning, result, sent, user

pytestmark = wire.needs_responses
SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
COMPACTION = {"type": "compaction", "id": "cmp_1", "encrypted_content": "earlier"}
UNSTORED = {"store": False}


def reference(item):
    return {"type": "item_reference", "id": item["id"]}


REPAIRED = {
    "reasoning at the very end": (OPENAI, {}, [user(), reasoning()], [user()], {"removed_reasoning": 1}),
    "a stranded run": (AZURE, {}, [reasoning(0), reasoning(1), user()], [user()], {"removed_reasoning": 2}),
    "only the stranded step of a turn": (
        OPENAI,
        UNSTORED,
        [user(), reasoning(0, "a"), SEARCH, reasoning(1, "b"), user()],
        [user(), reasoning(0, "a"), SEARCH, user()],
        {"removed_reasoning": 1},
    ),
    "a follower without its id": (
        OPENAI,
        {},
        [user(), reasoning(), no_id(message()), call(), result()],
        [user(), no_id(message()), no_id(call()), result()],
        {"removed_reasoning": 1, "removed_item_id": 1},
    ),
    "a reference to unstored reasoning": (
        OPENAI,
        UNSTORED,
        [user(), reference(reasoning()), call(), result()],
        [user(), no_id(call()), result()],
        {"removed_reasoning": 1, "removed_item_id": 1},
    ),
    "a compaction beside unstored reasoning": (
        OPENAI,
        UNSTORED,
        [reasoning(), COMPACTION, message(), user()],
        [COMPACTION, no_id(message()), user()],
        {"removed_reasoning": 1, "removed_item_id": 1},
    ),
    "the nulls of model_dump": (
        XAI,
        {},
        [reasoning(0, "a", summary=None, status=None, content=None), call(status=None), result()],
        [reasoning(0, "a"), call(status=None), result()],
        {"normalized_content": 1},
    ),
    "plain-text reasoning under OpenAI's prefixes": (
        OPENAI,
        {},
        [{**wire.thought(), "id": "rs_1"}, call(), result()],
        [no_id(call()), result()],
        {"removed_reasoning": 1, "removed_item_id": 1},
    ),
    "placeholder ids on alike messages": (
        OPENAI,
        {},
        [message(id="__fake_id__"), user(), message(id="__fake_id__"), user()],
        [no_id(message()), user(), no_id(message()), user()],
        {"removed_item_id": 2},
    ),
    "a turn saved twice": (
        OPENAI,
        {},
        [user(), *[reasoning(), call(), result()] * 2],
        [user(), reasoning(), call(), result()],
        {"dropped_duplicate_item": 3},
    ),
    "text between calls": (
        DEEPSEEK,
        {},
        [message("a"), call(0), message("b", 1), call(1), message("c", 2), result(0), result(1)],
        [message("a"), message("b", 1), message("c", 2), call(0), call(1), result(0), result(1)],
        {"moved_text_before_calls": 2},
    ),
}
LEFT_ALONE = {
    "a string": (OPENAI, {}, "Hello"),
    "a blob without an id": (OPENAI, UNSTORED, [no_id(reasoning(0, "a")), no_id(call()), result()]),
    "an unstored follower without its id": (OPENAI, UNSTORED, [reasoning(0, "a"), no_id(call()), result()]),
    "references": (OPENAI, {}, [reference(reasoning()), reference(call()), result()]),
    "a follower of an unknown type": (OPENAI, {}, [reasoning(), {"type": "novelty"}, user()]),
    "half a pair in a continuation": (OPENAI, {"previous_response_id": "resp_0"}, [reasoning(), result()]),
    "half a pair in a stored conversation": (OPENAI, {"extra_body": {"conversation": "conv_1"}}, [reasoning(), user()]),
    "reasoning and nothing else": (OPENAI, {}, [reasoning()]),
    "one id on different items": (OPENAI, {}, [message("a"), user(), message("b"), user()]),
    "another model's reasoning on Azure": (AZURE, UNSTORED, [wire.thought(), no_id(message()), user()]),
    "placeholder ids on Azure": (AZURE, {}, [message(id="__fake_id__"), user(), message(id="__fake_id__"), user()]),
    "xAI's shapes": (XAI, UNSTORED, [reasoning(), reasoning(), no_id(message()), user()]),
    "anything on an unknown host": (GATEWAY, UNSTORED, [wire.without(reasoning(), "summary"), user()]),
}


@pytest.mark.parametrize(("url", "request_", "written", "wanted", "repairs"), REPAIRED.values(), ids=REPAIRED)
def test_it_is_repaired(rig, url, request_, written, wanted, repairs):
    ask(rig, rig.client(url), written, **request_)
    assert (sent(rig), rig.repairs, rig.anomalies) == ([wanted], repairs, {})


@pytest.mark.parametrize(("url", "request_", "written"), LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_it_is_left_alone(rig, url, request_, written):
    ask(rig, rig.client(url), written, **request_)
    assert (sent(rig), rig.outcomes) == ([written], {"clean": 1})


@pytest.mark.parametrize("kind", ["removed_reasoning", "removed_item_id"])
def test_half_of_a_pair_is_never_removed_alone(rig, kind):
    written = [user(), reasoning(), call(), result()]
    ask(rig, rig.client(OPENAI, disable=[kind]), written, store=False)
    assert (sent(rig), rig.repairs) == ([written], {})


def test_the_sdks_own_output_objects_are_repaired_on_an_azure_client(rig):
    client = rig.wrap(rig.bare("https://llm.example.com/openai", sdk=openai.AzureOpenAI, api_version="2025-03-01"))
    wire.script(rig, wire.response(reasoning()))
    aborted = client.responses.create(model="m", input="Hi")
    ask(rig, client, [*aborted.output, user()])
    assert sent(rig) == [[user()]]


def test_observe_mode_counts_and_changes_nothing(rig):
    ask(rig, rig.client(OPENAI, mode="observe"), [reasoning(), user()])
    assert (sent(rig), rig.repairs) == ([[reasoning(), user()]], {"removed_reasoning": 1})


def test_findings_have_the_callers_positions(rig):
    found = []
    written = [reasoning(0), user(), wire.without(reasoning(1), "summary"), message(), user()]
    ask(rig, rig.client(OPENAI, on_finding=found.append), written)
    assert [(each.kind, each.position) for each in found] == [("removed_reasoning", 0), ("normalized_content", 2)]


@pytest.mark.parametrize("kind", ["clock_call", "program_output", "a_new_call"])
def test_an_item_that_may_need_its_id_keeps_it(rig, kind):
    item = {"type": kind, "id": "x_1", "call_id": "c", "execution": "server"}
    ask(rig, rig.client(OPENAI), [user(), reasoning(), call(), item, result()], store=False)
    assert sent(rig) == [[user(), no_id(call()), item, result()]]


def test_a_configuration_update_is_no_follower_of_reasoning(rig):
    update = {"type": "configuration_update", "id": "cfg_1", "reasoning": {"effort": "low"}}
    ask(rig, rig.client(OPENAI), [user(), reasoning(), update, user()])
    assert sent(rig) == [[user(), update, user()]]
