import copy
import json

from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning import repair_messages
from otel_reasoning.kinds import KINDS
from otel_reasoning.reasoning.details import seal_of
from tests.support import strategies, wire
from tests.support.rig import Rig
from tests.support.strategies import histories, providers, requests

opt_ins = st.sampled_from([(), ("paired_tool_calls",)])


@given(histories, providers, requests, opt_ins)
def test_the_callers_history_is_unchanged_and_every_change_is_counted(history, provider, request_, enable):
    before = copy.deepcopy(history)
    repaired = repair_messages(history, provider=provider, enable=enable, **request_)
    assert history == before
    assert (repaired.messages != history) == any(not KINDS[each.kind].anomaly for each in repaired.findings)


@given(histories, providers, requests, opt_ins)
def test_repairing_twice_equals_repairing_once(history, provider, request_, enable):
    once = repair_messages(history, provider=provider, enable=enable, **request_).messages
    assert repair_messages(once, provider=provider, enable=enable, **request_).messages == once


@given(histories, histories, providers.filter(lambda name: name not in ("gemini", "vertex")), requests)
def test_a_longer_conversation_starts_with_the_shorter_one(history, more, provider, request_):
    shorter = repair_messages([*history, wire.user()], provider=provider, **request_).messages
    longer = repair_messages([*history, wire.user(), *more], provider=provider, **request_).messages
    assert json.dumps(longer[: len(shorter)]) == json.dumps(shorter)


@given(histories, providers, requests)
def test_unless_a_repair_is_lossy_no_text_or_signature_is_lost(history, provider, request_):
    repaired = repair_messages(history, provider=provider, **request_)
    lossy = {each.kind for each in repaired.findings if each.lossy}
    before, after = json.dumps(history), json.dumps(repaired.messages)
    assert ("Soon." in after) == ("Soon." in before)
    if "removed_reasoning" not in lossy:
        assert all(
            seal_of(each) in after
            for message in history
            for each in message.get("reasoning_details", [])
            if seal_of(each)
        )
    if not lossy - {"padded_reasoning"}:
        assert all(text in after for text in ("One.", "Two.") if text in before)


@given(
    strategies.mutated([wire.user(), wire.assistant(reasoning="Hm."), strategies.BUSY_MESSAGE, wire.result()]),
    providers,
    requests,
    opt_ins,
)
def test_any_json_in_any_field_of_a_history_is_no_fault(history, provider, request_, enable):
    history = json.loads(json.dumps(history).replace("\\ud83d", ""))
    rig = Rig()
    client = rig.client(provider=provider, enable=enable)
    rig.ask(
        client,
        history[:1],
        wire.completion(strategies.BUSY_MESSAGE),
        model=request_["model"],
        extra_body={"messages": history[:1]},
    )
    rig.ask(client, [wire.user()], model=request_["model"], extra_body={**request_, "messages": history})
    assert not rig.anomalies["internal_error"]


@given(
    st.lists(st.tuples(st.sampled_from("AB"), st.sampled_from("xy"), st.booleans()), min_size=2, max_size=12),
    st.sampled_from(["call_0", "functions.get_the_next_high_tide:0"]),
)
def test_interleaved_conversations_that_share_call_ids_each_get_their_own(turns, call_id):
    rig, conversations = Rig(), {}
    for tenant, key, streamed in turns:
        history = conversations.setdefault((tenant, key), [wire.user(tenant)])
        thought = {"reasoning_content": f"{tenant}{key}{len(history)}"}
        calls = [wire.call(call_id, index=0)]
        reply = (
            wire.stream(thought, {"tool_calls": calls})
            if streamed
            else wire.completion(wire.calling(*calls, **thought))
        )
        rig.ask(rig.wrap(rig.bare(wire.DEEPSEEK, api_key=key)), history, reply)
        assert [m["reasoning_content"] for m in rig.sent[0][1::2]] == [
            f"{tenant}{key}{n}" for n in range(1, len(history), 2)
        ]
        history += [wire.calling(wire.call(call_id)), wire.result(call_id)]
