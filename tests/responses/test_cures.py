"""What is sent after a refusal, and what is remembered of it."""

import json

import openai
import pytest

from tests.support.server import serving

from . import wire
from .strict_provider import StrictOpenAI
from .wire import GATEWAY, OPENAI, ask, call, message, no_id, reasoning, refusal, response, result, sent, user

pytestmark = wire.needs_responses
DONE = response(message("Done.", "last"))
GOOD, BAD = [reasoning(0, "good-blob"), message(n=0), user()], [reasoning(1, "foreign-blob"), call(1), result(1)]
CURED = [*GOOD, no_id(call(1)), result(1)]
BAD_ID = reasoning(1)["id"]
UNVERIFIED = refusal(f"The encrypted content for item {BAD_ID} could not be verified.")
TOO_LONG = "Invalid 'input[0].content': array too long. Expected an array with maximum length 0, but got one of 1."
SEALING = {"include": ["reasoning.encrypted_content"]}


@pytest.mark.parametrize(
    "error",
    [
        UNVERIFIED,
        refusal("The encrypted content fore...blob could not be verified.", code="invalid_encrypted_content"),
        refusal(f"Item with id '{BAD_ID}' not found. Items are not persisted when `store` is set to false.", 404),
        refusal(f"Item '{BAD_ID}' of type 'reasoning' was provided without its required following item."),
        refusal(f'Upstream said: {{"message": "Item with id \\u0027{BAD_ID}\\u0027 not found."}}', 500),
        {"status": 400, "body": f"The encrypted content for item {BAD_ID} could not be verified".encode()},
        refusal(f"Item with id &#39;{BAD_ID}&#39; was not found."),
        refusal(f"Invalid 'input[3].id': '{BAD_ID}'. Expected an ID that contains letters, numbers, or dashes."),
        refusal(json.dumps(repr(f"Item \"{call(1)['id']}\" was provided without its required 'reasoning' item."))),
    ],
    ids=["id", "blob's ends", "not found", "no follower", "in a 500", "text", "HTML", "bad id", "escaped thrice"],
)
@pytest.mark.parametrize("memory", [{}, {"memory": None}], ids=["memory", "no memory"])
def test_only_the_named_step_is_left_out_and_the_conversation_pays_once(rig, way, error, memory, request):
    client, model = rig.client(GATEWAY, way, **memory), request.node.name
    ask(rig, client, [*GOOD, *BAD], error, DONE, model=model)
    assert sent(rig) == [[*GOOD, *BAD], CURED]
    assert (rig.repairs, rig.anomalies) == ({"removed_reasoning": 1, "removed_item_id": 1}, {"cured_refusal": 1})
    assert rig.spans[0].attributes["otel_reasoning.cures"] == ("detached_step",)
    ask(rig, client, [*GOOD, *BAD, user("More?")], model=model)
    assert sent(rig) == [[*CURED, user("More?")]]


def test_a_refusal_is_not_held_against_another_caller_or_model(rig):
    ask(rig, rig.client(GATEWAY), BAD, UNVERIFIED, DONE)
    for key, model in (("other", "m"), ("key", "other")):
        ask(rig, rig.wrap(rig.bare(GATEWAY, api_key=key)), BAD, model=model)
        assert sent(rig) == [BAD]


def test_reasoning_that_was_refused_alone_goes_again_with_its_follower(rig):
    stranded = refusal(f"Item '{BAD_ID}' of type 'reasoning' was provided without its required following item.")
    ask(rig, rig.client(GATEWAY), [BAD[0], user()], stranded, DONE)
    ask(rig, rig.client(GATEWAY), BAD)
    assert sent(rig) == [BAD]


def test_a_cure_that_fails_is_not_remembered(rig):
    for _ in range(2):
        with pytest.raises(openai.BadRequestError, match="could not be verified"):
            ask(rig, rig.client(GATEWAY), BAD, UNVERIFIED)
        assert sent(rig) == [BAD, [no_id(call(1)), result(1)]]
    assert (rig.repairs, rig.anomalies) == ({}, {"rejected_history": 2})


def test_an_error_that_names_nothing_costs_every_blob_and_no_other_reasoning(rig):
    stored = [reasoning(2), message(n=2), user()]
    ask(rig, rig.client(GATEWAY), [*stored, *BAD], refusal("No.", code="invalid_encrypted_content"), DONE)
    assert sent(rig)[1:] == [[*stored, no_id(call(1)), result(1)]]


@pytest.mark.parametrize(
    "error",
    [
        "Upstream request failed: [invalid_request_error] reasoning `encrypted_content` was not issued to this caller",
        "encrypted content missing recognized prefix (expected `rsn_` or `smry_`)",
        "Encrypted content organization_id did not match the target organization",
        "The requested item was created under a different Azure OpenAI resource.",
        "input item ID does not belong to this connection",
    ],
)
def test_other_hosts_words_for_another_accounts_items_are_understood(rig, error):
    ask(rig, rig.client(GATEWAY), BAD, refusal(error), DONE)
    assert sent(rig) == [BAD, [no_id(call(1)), result(1)]]


@pytest.mark.parametrize(
    "sound",
    [
        [{"type": "item_reference", "id": item["id"]} for item in GOOD[:2]],
        [reasoning(0), {"type": "image_generation_call", "id": "ig_1"}],
    ],
    ids=["references", "a hosted tool"],
)
def test_the_widest_cure_spares_a_sound_step_that_needs_its_ids(rig, sound):
    bad = [item for n in (1, 2, 3) for item in (user(), reasoning(n, f"blob-{n}"), message(n=n))]
    errors = [refusal(f"Item '{reasoning(n)['id']}' was provided without its required following item.") for n in (1, 2)]
    last = refusal(f"The encrypted content for item {reasoning(3)['id']} could not be verified.")
    ask(rig, rig.client(GATEWAY), [*sound, *bad], *errors, last, DONE)
    assert sent(rig)[3:] == [[*sound, *[user(), no_id(message())] * 3]]


@pytest.mark.parametrize("memory", [{}, {"memory": None}], ids=["memory", "no memory"])
def test_a_conversation_under_zero_retention_pays_once(rig, memory, request):
    client, model = rig.client(OPENAI, **memory), request.node.name
    first, second = ([reasoning(n), call(n), result(n)] for n in (1, 2))
    error = f"Item with id '{BAD_ID}' not found. Items are not persisted for Zero Data Retention organizations."
    ask(rig, client, first, refusal(error, 404), DONE, model=model)
    ask(rig, client, [*first, *second, *GOOD], model=model)
    assert sent(rig) == [[no_id(call(1)), result(1), no_id(call(2)), result(2), *GOOD]]
    ask(rig, client, second, model=model)
    assert sent(rig) == [second]


def test_a_search_that_needs_its_id_goes_with_its_refused_reasoning(rig):
    sound, lost = ({"type": "web_search_call", "id": wire.issued("ws", n)} for n in (0, 1))
    written, client = [GOOD[0], sound, user(), BAD[0], lost, message(), user()], rig.client(OPENAI)
    ask(rig, client, written, UNVERIFIED, refusal("Missing required parameter: 'input[3].id'."), DONE)
    cured = [*written[:3], no_id(message()), user()]
    assert sent(rig) == [written, [*cured[:3], no_id(lost), *cured[3:]], cured]
    assert rig.repairs == {"removed_reasoning": 2, "removed_item_id": 1}
    assert rig.spans[0].attributes["otel_reasoning.cures"] == ("detached_step", "removed_hosted_calls")
    ask(rig, client, written)
    assert sent(rig) == [cured]


def test_the_last_cure_does_not_wait_for_a_search_to_be_refused(rig):
    search = {"type": "web_search_call", "id": "ws_1"}
    written = [wire.without(GOOD[0], "summary"), GOOD[1], GOOD[1], user(), BAD[0], search, user()]
    errors = map(refusal, ["Missing required parameter: 'input[0].summary'.", "Duplicate item found."])
    ask(rig, rig.client(GATEWAY), written, *errors, UNVERIFIED, DONE)
    assert sent(rig)[3:] == [[no_id(message()), user(), user()]]


def test_a_refused_turn_that_was_saved_twice_goes_out_once(rig):
    client = rig.client(OPENAI)
    ask(rig, client, [*GOOD, *BAD, *BAD], UNVERIFIED, DONE)
    assert sent(rig) == [[*GOOD, *BAD], CURED]
    ask(rig, client, [*GOOD, *BAD, *BAD])
    assert sent(rig) == [CURED]


def test_a_generated_image_is_never_left_out(rig):
    image = {"type": "image_generation_call", "id": "ig_1", "result": "aW1hZ2U="}
    no_image_id = refusal("Missing required parameter: 'input[0].id'.")
    with pytest.raises(openai.BadRequestError, match="could not be verified"):
        ask(rig, rig.client(OPENAI), [BAD[0], image, user()], UNVERIFIED, no_image_id)
    assert sent(rig)[1:] == [[no_id(image), user()]]


@pytest.mark.parametrize(("named", "requests"), [("for item cmp_1", 1), ("earl...lier", 1), ("", 2)])
def test_a_compaction_is_in_every_attempt(rig, named, requests):
    compaction = {"type": "compaction", "id": "cmp_1", "encrypted_content": "earlier"}
    with pytest.raises(openai.BadRequestError):
        ask(
            rig,
            rig.client(OPENAI),
            [compaction, *BAD],
            refusal(f"The encrypted content {named} could not be verified."),
        )
    assert [items[0] for items in sent(rig)] == [compaction] * requests


def test_a_reference_to_a_lost_message_is_not_cured_by_losing_more(rig):
    written = [*GOOD, {"type": "item_reference", "id": "msg_9"}, user()]
    with pytest.raises(openai.NotFoundError):
        ask(rig, rig.client(OPENAI), written, refusal("Item with id 'msg_9' not found.", 404))
    assert (sent(rig), rig.anomalies) == ([written], {"rejected_history": 1})


@pytest.mark.parametrize(
    "error",
    [
        refusal("Previous response with id 'resp_0' not found.", code="previous_response_not_found"),
        refusal("Invalid 'previous_response_id': 'x'. Expected an ID that begins with 'resp'."),
        refusal("The model `m` does not exist.", 404),
        refusal("Encrypted content is not supported with this model."),
        refusal("The server had an error.", 500),
        refusal("Invalid schema for function 'note': 'required' lacks 'summary' and 'arguments'.", 500),
    ],
)
def test_another_error_gets_no_second_request(rig, error):
    with pytest.raises(openai.APIStatusError):
        ask(rig, rig.client(GATEWAY), BAD, error)
    assert (sent(rig), rig.anomalies) == ([BAD], {})


def test_restored_reasoning_that_is_refused_is_not_restored_again(rig):
    client = rig.client(OPENAI)
    ask(rig, client, [user()], response(*BAD[:2]))
    ask(rig, client, [user(), *BAD[1:]], UNVERIFIED, DONE)
    cured = [user(), no_id(call(1)), result(1)]
    assert sent(rig) == [[user(), *BAD], cured]
    ask(rig, client, [user(), *BAD[1:]])
    assert sent(rig) == [cured]


@pytest.mark.parametrize(
    ("error", "written", "cured"),
    [
        ("Missing required parameter: 'input[0].summary'.", [wire.without(GOOD[0], "summary"), *GOOD[1:]], GOOD),
        ("`input[0]` missing required field `summary`", [wire.without(GOOD[0], "summary"), *GOOD[1:]], GOOD),
        ("`arguments` must be valid JSON", [call(arguments=""), result()], [call(arguments="{}"), result()]),
        ("Unterminated string starting at", [call(arguments='{"a'), result()], [call(arguments="{}"), result()]),
        ("Unknown parameter: 'input[0].status'.", [{**GOOD[0], "status": None}, *GOOD[1:]], GOOD),
        ("Invalid 'input[0].id': 'x'. Expected an ID that begins with 'msg'.", [message(id="x")], [no_id(message())]),
        (TOO_LONG, [wire.thought(), message()], [no_id(message())]),
        (f"Duplicate item found with id {GOOD[0]['id']}.", [GOOD[0], *GOOD], GOOD),
        ("No tool output found for tool call x.", [call(), message(), result()], [message(), call(), result()]),
    ],
)
def test_a_cure_is_learned_behind_a_gateway(rig, error, written, cured):
    ask(rig, rig.client(GATEWAY), written, refusal(error), DONE)
    assert sent(rig) == [written, cured]
    ask(rig, rig.client(GATEWAY), written)
    assert sent(rig) == [cured]


def test_deepseeks_text_is_restored_behind_a_gateway(rig):
    tools = [{"type": "function", "name": "get_tide", "parameters": {}}]
    ask(rig, rig.client(GATEWAY), [user()], response(wire.thought(), message()), tools=tools)
    error = refusal("The `reasoning_text` in the thinking mode must be passed back to the API.")
    ask(rig, rig.client(GATEWAY), [user(), message(), user()], error, DONE, tools=tools)
    assert sent(rig)[1:] == [[user(), wire.thought(), message(), user()]]


def test_a_call_that_the_server_holds_gets_no_placeholder_and_the_log_says_why(rig, caplog):
    error = refusal("No tool output found for function call x.")
    with pytest.raises(openai.BadRequestError):
        ask(rig, rig.client(OPENAI), [user()], error, previous_response_id="resp_0")
    assert (len(rig.requests), rig.anomalies["rejected_history"]) == (1, 1)
    assert "Send a result for each call" in caplog.text


@pytest.mark.parametrize(
    ("keep", "request_"),
    [
        (lambda thought, follower: [follower], {}),
        (lambda thought, follower: [thought, no_id(follower)], {}),
        (lambda thought, follower: [thought, follower], {"store": False}),
    ],
    ids=["drops reasoning", "drops ids", "asks for no blobs"],
)
def test_a_framework_that_breaks_every_turn_behind_a_gateway_pays_once(rig, keep, request_):
    provider, items = StrictOpenAI(), []
    with serving(provider) as url, rig.wrap(openai.OpenAI(base_url=url, api_key="key", max_retries=0)) as client:
        for _ in range(5):
            items.append(user())
            thought, called = client.responses.create(model="m", input=items, **request_).to_dict()["output"]
            items += [*keep(thought, called), {**result(), "call_id": called["call_id"]}]
    assert (len(provider.inputs), len(provider.refusals)) == (6, 1)


@pytest.mark.parametrize(
    ("faults", "requests", "kept"),
    [
        (["none", "none", *["foreign blob"] * 20], 3, 2),
        (["foreign id"] * 20, 3, 0),
        (["none", *["no reasoning"] * 20, "none"], 3, 2),
        ([*["no follower"] * 20, "none"], 3, 1),
        (["foreign blob", "no reasoning", "no follower", "foreign id"] * 5, 4, 0),
        (["no summary", *["foreign blob"] * 20], 3, 1),
    ],
)
def test_many_bad_turns_are_cured_within_one_call(rig, faults, requests, kept):
    provider, items = StrictOpenAI(), []
    for fault in faults:
        account, body = "old" if "foreign" in fault else "new", {} if fault == "foreign id" else SEALING
        thought, answer = provider.turn(account, calls=False, body=body)
        thought = wire.without(thought, "summary") if fault == "no summary" else thought
        items += [user(), *{"no reasoning": [answer], "no follower": [thought]}.get(fault, [thought, answer])]
    with serving(provider) as url, rig.wrap(openai.OpenAI(base_url=url, api_key="new", max_retries=0)) as client:
        for _ in range(2):
            client.responses.create(model="m", input=[*items, user()])
    assert len(provider.inputs) == requests + 1
    assert sum(item.get("type") == "reasoning" for item in provider.inputs[-1]) == kept


def test_the_tidy_form_mends_what_can_be_seen_and_leaves_an_unknown_item_whole(rig):
    novelty, parts = {"type": "novelty", "note": None}, [{"type": "input_text", "text": text} for text in ("", "When?")]
    first, second, joined = ({"role": "system", "content": text} for text in ("A.", "B.", "A.\n\nB."))
    step = [wire.without(reasoning(), "summary"), novelty, call(arguments="", status=None)]
    ask(rig, rig.client(GATEWAY), [first, second, user(parts), *step, result()], refusal("No."), DONE)
    assert sent(rig)[1:] == [[joined, user(parts[1:]), reasoning(), novelty, call(arguments="{}"), result()]]
