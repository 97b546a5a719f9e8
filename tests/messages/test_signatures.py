"""A repair is the same on every later turn, since the host checks each signature against all that came before it."""

import random
import time

import pytest
from anthropic import BadRequestError

from otel_reasoning import LocalMemory, SQLiteMemory

from .agent import ADAPTIVE, ENABLED, Agent, client_for, only_grows
from .host import BOUND, assistant, call, result, stripped, text, thinking, thinking_in, user

FOREIGN = [
    user(),
    assistant(thinking(), text(""), call("functions.tide:0")),
    user(result("functions.tide:0")),
    assistant(call("toolu_unanswered")),
    user(text("Never mind.")),
    assistant(text("Very well.")),
]
"""Another vendor's conversation, with four faults."""


def all_thinking_was_sent(host, agent, since=0):
    return thinking_in(host.sent[-1]["messages"]) == thinking_in(agent.history[since:-1])


@pytest.mark.parametrize(
    "edit",
    [
        lambda history: history.__setitem__(0, user(text("When is low tide?"))),
        lambda history: history.__setitem__(3, stripped(history[3])),
    ],
    ids=["question", "gap"],
)
def test_the_host_refuses_an_edited_prefix(host, edit):
    with client_for(host.url) as bare:
        agent = Agent(bare).ask()
        edit(agent.history)
        with pytest.raises(BadRequestError, match="different conversation"):
            agent.ask()


def test_a_sound_conversation_is_untouched(host, connect, rig, stream):
    agent = Agent(connect(host), stream=stream).ask().ask()
    assert (host.sent[-1]["messages"], len(host.sent)) == (agent.history[:-1], 6)
    assert not rig.repairs + rig.anomalies


@pytest.mark.parametrize("mode", [ENABLED, ADAPTIVE], ids=["enabled", "adaptive"])
def test_stripped_thinking_is_restored_on_every_later_turn(host, connect, stream, mode):
    agent = Agent(connect(host), replay=stripped, stream=stream, thinking=mode).ask().ask()
    assert (host.refusals, host.sent[-1]["messages"]) == ([], agent.history[:-1])


def test_thinking_that_the_caller_drops_from_closed_loops_stays_out(host, connect, rig):
    agent = Agent(connect(host)).ask()
    agent.history = list(map(stripped, agent.history))
    agent.ask()
    assert (host.refusals, host.sent[-1]["messages"], rig.repairs) == ([], agent.history[:-1], {})


def test_restoring_stops_where_later_thinking_was_produced_without_the_earlier(host, connect):
    agent = Agent(connect(host)).ask()
    agent.replay = stripped
    agent.ask().ask()
    assert host.refusals == []
    assert all_thinking_was_sent(host, agent, since=6)
    assert only_grows(host.sent[3:])


@pytest.mark.parametrize("options", [{"mode": "observe"}, {"disable": ["restored_reasoning"]}])
def test_a_turn_that_one_worker_did_not_restore_is_restored_by_none(host, connect, options):
    agent = Agent(connect(host, **options), [user()], replay=stripped, thinking=ADAPTIVE)
    agent.step(), agent.step()
    agent.client = connect(host)
    agent.step(), agent.ask()
    assert host.refusals == []
    assert all_thinking_was_sent(host, agent, since=3)


def test_a_gap_in_the_thinking_is_filled_rather_than_the_rest_dropped(host, connect):
    agent = Agent(connect(host)).ask()
    whole, agent.history[3] = agent.history[3], stripped(agent.history[3])
    agent.ask()
    assert (len(host.refusals), host.sent[-1]["messages"][3]) == (1, whole)


@pytest.mark.parametrize(
    ("edit", "refusals"),
    [
        (lambda first, *rest: [{**first, "thinking": first["thinking"].strip()}, *rest], 1),
        (lambda first, second, *rest: [second, first, *rest], 1),
        (lambda first, *rest: [{**first, "signature": ""}, *rest], 0),
        (lambda first, *rest: [{**first, "thinking": ""}, *rest], 0),
    ],
    ids=["trimmed", "moved", "unsigned", "emptied"],
)
def test_edited_thinking_is_put_right_after_one_refusal_at_most(host, connect, edit, refusals):
    agent = Agent(connect(host), replay=lambda turn: assistant(*edit(*turn["content"]))).ask().ask()
    assert (len(host.refusals), host.sent[-1]["messages"]) == (refusals, agent.history[:-1])


def test_cures_outlast_a_restart_and_their_lessons(host, connect, tmp_path, monkeypatch, stream):
    path = tmp_path / "memory.db"
    agent = Agent(
        connect(host, memory=SQLiteMemory(path, lifetime=10**6)), FOREIGN, replay=stripped, stream=stream
    ).ask()
    refusals, now = len(host.refusals), time.time
    monkeypatch.setattr(time, "time", lambda: now() + 2 * 24 * 60 * 60)
    agent.client = connect(host, memory=SQLiteMemory(path, lifetime=10**6))
    agent.ask()
    assert len(host.refusals) == refusals > 0
    assert only_grows(host.sent[refusals:])
    assert all_thinking_was_sent(host, agent, since=len(FOREIGN))


@pytest.mark.parametrize("memory", [LocalMemory, lambda: None], ids=["forgotten", "none"])
def test_without_a_shared_memory_the_same_cures_are_found_again(host, connect, memory):
    agent = Agent(connect(host, memory=memory()), FOREIGN).ask()
    before = host.sent[-1]
    agent.client = connect(host, memory=memory())
    agent.ask()
    assert only_grows([before, host.sent[-1]])
    assert all_thinking_was_sent(host, agent, since=len(FOREIGN))


def test_a_lesson_from_somebody_else_leaves_a_signed_prefix_alone(host, connect):
    client, history = connect(host), [user(), assistant(call("tide:0")), user(result("tide:0")), assistant(text("6"))]
    host.tolerates = {"id"}
    agent = Agent(client, history).ask()
    host.tolerates = set()
    Agent(client.with_options(api_key="other"), history).ask("And in Cork?")
    host.tolerates, host.refusals = {"id"}, []
    agent.ask()
    assert (host.refusals, host.sent[-1]["messages"]) == ([], agent.history[:-1])


def test_a_cure_starts_after_the_signed_prefix_if_that_is_enough(host, connect):
    host.tolerates = {"spaces"}
    agent = Agent(connect(host), [user(), assistant(text(" "), text("At six."))]).ask()
    agent.history.append(user(text("")))
    agent.ask().ask()
    assert (len(host.refusals), host.sent[-1]["messages"][1]) == (1, agent.history[1])
    assert all_thinking_was_sent(host, agent)


def test_a_cure_reaches_back_when_the_host_has_become_strict(host, connect):
    host.tolerates = {"spaces"}
    agent = Agent(connect(host), [user(), assistant(text(" "), text("At six."))]).ask()
    host.tolerates, kept = set(), len(agent.history)
    agent.ask().ask()
    assert (len(host.refusals), host.sent[-1]["messages"][1]) == (2, assistant(text("At six.")))
    assert all_thinking_was_sent(host, agent, since=kept)


def test_a_result_that_comes_after_its_placeholder_was_signed_does_not_replace_it(host, connect):
    agent = Agent(connect(host), [user(), assistant(call("toolu_slow"))], thinking=ADAPTIVE).ask("Never mind.")
    agent.history.append(user(result("toolu_slow", "At last.")))
    agent.ask().ask()
    assert len(host.refusals) == 1
    assert all_thinking_was_sent(host, agent)
    assert "At last." in str(host.sent[-1])


def test_a_changed_prefix_costs_the_thinking_after_it_and_one_refusal(host, connect, stream):
    agent = Agent(connect(host), stream=stream).ask().ask()
    agent.history[6] = user(text("When is low tide?"))
    agent.ask().ask()
    assert host.refusals == [f"messages.7.content.0: {BOUND}"]
    assert thinking_in(host.sent[-1]["messages"]) == thinking_in(agent.history[:6] + agent.history[12:-1])


def test_refused_thinking_stays_out_for_as_long_as_the_conversation_goes_on(host, connect, monkeypatch):
    now = [0]
    monkeypatch.setattr("otel_reasoning.memory.local.monotonic", lambda: now[0])
    history = [user(), assistant(thinking(), text("Another vendor's."))]
    agent = Agent(connect(host, memory=LocalMemory(lifetime=10)), history)
    for now[0] in (0, 8, 16, 24):
        agent.ask()
    assert len(host.refusals) == 1


def test_thinking_is_looked_up_as_refused_only_for_a_caller_who_has_met_a_refusal(host, connect):
    class Watched(LocalMemory):
        def read(self, keys, **options):
            asked.extend(key for key in keys if key.startswith("thinking:"))
            return super().read(keys, **options)

    asked, client = [], connect(host, memory=Watched())
    Agent(client, FOREIGN).ask()
    assert asked
    asked.clear()
    Agent(client.with_options(api_key="another")).ask().ask()
    assert asked == []


def test_a_side_call_with_another_system_prompt_costs_the_conversation_nothing(host, connect):
    agent = Agent(connect(host)).ask()
    Agent(agent.client, agent.history, system="Summarize.").ask()
    agent.ask()
    assert (len(host.refusals), host.sent[-1]["messages"]) == (1, agent.history[:-1])


def test_thinking_from_after_a_change_is_kept_when_the_old_is_refused_again(host, connect):
    agent = Agent(connect(host, memory=None)).ask()
    agent.client, agent.fields["system"] = connect(host), "Be kind."
    agent.ask()
    agent.client = agent.client.with_options(api_key="rotated")
    agent.ask()
    assert len(host.refusals) == 2
    assert all_thinking_was_sent(host, agent, since=6)


@pytest.mark.parametrize(("binds", "refusals", "restored"), [(True, 1, 0), (False, 0, 4)])
def test_under_a_system_prompt_that_keeps_changing_restoring_ends_if_refused(host, connect, binds, refusals, restored):
    host.binds, host.steps = binds, 9
    agent = Agent(connect(host), [user()], replay=stripped, thinking=ADAPTIVE)
    for minute in range(5):
        agent.fields["system"] = f"It is 06:0{minute}."
        agent.step()
    assert (len(host.refusals), len(thinking_in(host.sent[-1]["messages"]))) == (refusals, restored)


def test_cache_markers_that_move_are_no_part_of_the_prompt(host, connect):
    """The key changes too, so only the prompt and the id can match."""
    agent, marker = Agent(connect(host), [user(text("Tide?"))], replay=stripped), {"type": "ephemeral"}
    agent.fields["system"] = [text("Be brief.", cache_control=marker)]
    agent.step()
    agent.client = agent.client.with_options(api_key="rotated")
    agent.fields.update(system=[text("Be brief.")], tools=[{**agent.fields["tools"][0], "cache_control": marker}])
    agent.history[0] = user(text("Tide?", cache_control=marker))
    agent.step()
    assert (host.refusals, host.sent[-1]["messages"]) == ([], agent.history[:3])


@pytest.mark.parametrize(("entrypoint", "is_restored"), [("cli", True), ("other", False)])
def test_claude_codes_billing_nonce_is_no_part_of_the_prompt(host, connect, entrypoint, is_restored):
    """The key changes too, so only the prompt and the id can match."""
    line, host.binds = "x-anthropic-billing-header: cc_version=2.1.177.{0}; cc_entrypoint={1}; cch={0}e5;", False
    agent = Agent(connect(host), [user()], replay=stripped, thinking=ADAPTIVE)
    agent.fields["system"] = [text(line.format("01c", "cli")), text("Be brief.")]
    agent.step()
    agent.client = agent.client.with_options(api_key="rotated")
    agent.fields["system"][0] = text(line.format("f51", entrypoint))
    agent.step()
    assert (host.sent[-1]["messages"] == agent.history[:3]) == is_restored


@pytest.mark.parametrize("other", [{"system": "Be rude."}, {"tools": []}])
def test_a_stranger_with_another_prompt_gets_no_thinking(host, connect, other):
    agent = Agent(connect(host), [user()], replay=stripped, thinking=ADAPTIVE)
    agent.step()
    agent.fields.update(metadata={"user_id": "stranger"}, **other)
    agent.step()
    assert thinking_in(host.sent[-1]["messages"]) == []


@pytest.mark.parametrize(
    "opening",
    [
        lambda secret: [user(), assistant(thinking(secret, secret), text("So.")), user()],
        lambda secret: [user(), {**assistant(text("So.")), "reasoning_content": secret}, user()],
        lambda secret: [user(), assistant(text("So.", citations=[{"cited_text": secret}])), user()],
        lambda secret: [user(text("So.", citations=[{"cited_text": secret}]))],
        lambda secret: [user(), assistant(call(arguments=secret)), user(result())],
        lambda secret: [user(), assistant(call()), user(result(content=[text("So.", note=secret)]))],
        lambda secret: [user({"type": "document", "source": {"type": "text", "data": secret}})],
    ],
    ids=["thinking", "message's field", "answer's citation", "citation", "call's field", "result's field", "document"],
)
@pytest.mark.parametrize("secret", ["mine", "theirs"])
def test_all_that_a_host_may_read_is_part_of_the_prompt(host, connect, opening, secret):
    host.tolerates = {"signature", "prefix"}
    agent = Agent(connect(host), opening("mine"), thinking=ADAPTIVE)
    agent.step()
    turn, answer = agent.history[-2:]
    other = agent.client.with_options(api_key="other")
    Agent(other, [*opening(secret), stripped(turn), answer], thinking=ADAPTIVE).step()
    assert host.sent[-1]["messages"][-2] == (turn if secret == "mine" else stripped(turn))


@pytest.mark.parametrize("seed", range(12))
def test_whatever_a_caller_appends_the_prefix_stays(host, connect, seed):
    chance, accepted = random.Random(seed), []
    host.steps = 1
    agent = Agent(connect(host), [user()], chance.choice([stripped, dict]), thinking=ADAPTIVE)
    for _ in range(8):
        agent.step()
        accepted.append(host.sent[-1])
        call_id = chance.choice(["a:0", "a.0", "b"])
        oddities = [
            [user(text(""))],
            [user(result(call_id)), user()],
            [user(), assistant(call(call_id, input="{}")), user()],
            [user(), assistant(call(call_id)), user(text("Here."), result(call_id))],
            [user(), assistant(), user()],
            [user(), assistant(text(" ")), user()],
        ]
        agent.history += chance.choice(oddities)
    assert not [refusal for refusal in host.refusals if "signature" in refusal]
    assert only_grows(accepted)
