"""The faults that an input shares with a chat history, which a relay or a template refuses in chat's words."""

import json

import pytest

from tests.chat.history.test_pairing import NO_RESULT

from . import wire
from .wire import OPENAI, ask, call, message, no_id, reasoning, refusal, response, result, sent, user

pytestmark = wire.needs_responses
DONE, LATE_SYSTEM = response(message("Done.", "last")), "Jinja Exception: System message must be at the beginning."
CALL, LONG = no_id(call()), "c" * 65
SHELL = {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}}
PATCHED = {"type": "apply_patch_call_output", "call_id": "p", "status": "completed"}


def said(role, content):
    return {"role": role, "content": content}


def loop(call_id):
    return [user(), {**CALL, "call_id": call_id}, {**result(), "call_id": call_id}]


def cured(rig, error, items, url=wire.GATEWAY, **request):
    ask(rig, rig.client(url), items, refusal(error), DONE, **request)
    first, second = sent(rig)
    assert first == items
    return second


CASES = {
    "the developer role": (
        "messages[0].role: unknown variant `developer`",
        [said("developer", "A"), user()],
        [said("system", "A"), user()],
    ),
    "a late system message": (
        LATE_SYSTEM,
        [said("system", "A"), user(), said("developer", "B")],
        [said("system", "A\n\nB"), user()],
    ),
    "a first turn that is the model's": (
        "Please ensure that function call turn comes immediately after a user turn",
        [said("system", "A"), CALL, result()],
        [said("system", "A"), user("[Placeholder: the earlier messages are not available.]"), CALL, result()],
    ),
    "a user after a result": (
        "Unexpected role 'user' after role 'tool'",
        [CALL, result(), user()],
        [CALL, result(), said("assistant", "[Placeholder: no answer was recorded.]"), user()],
    ),
    "a blank message, but not one that reasoning needs": (
        "the message at position 1 with role 'assistant' must not be empty",
        [user(), said("assistant", ""), user(), reasoning(), message(""), user()],
        [user(), user(), reasoning(), message(""), user()],
    ),
    "a part of the wrong role": (
        "Invalid value: 'input_text'. Supported values are: 'output_text' and 'refusal'.",
        [user([{"type": "input_image", "file_id": "f"}]), said("assistant", [{"type": "input_text", "text": "A"}])],
        [user([{"type": "input_image", "file_id": "f"}]), said("assistant", "A")],
    ),
    "a field that only other items need": (
        "Unknown parameter: 'input[1].call_id'.",
        [user(), message(call_id="x"), CALL, result()],
        [user(), message(), CALL, result()],
    ),
    "a field in a validator's location": (
        "[{'type': 'extra_forbidden', 'loc': ('body', 'input', 1, 'trace'), 'msg': 'Extra inputs are not permitted'}]",
        [user(), message(trace=1)],
        [user(), message()],
    ),
    "a call's name": (
        "Invalid 'input[0].name': string does not match pattern.",
        [{**CALL, "name": "get.tide"}, result()],
        [CALL, result()],
    ),
}


@pytest.mark.parametrize(("error", "items", "wanted"), CASES.values(), ids=CASES)
def test_it_is_cured(rig, error, items, wanted):
    assert cured(rig, error, items) == wanted


def test_instructions_join_the_one_system_message(rig):
    items = [said("developer", "B"), user()]
    assert cured(rig, LATE_SYSTEM, items, instructions="A") == [said("system", "A\n\nB"), user()]
    assert [json.loads(request.content).get("instructions") for request in rig.requests] == ["A", None]


@pytest.mark.parametrize(
    ("error", "call_id"),
    [
        ("Invalid 'input[1].call_id': string too long. Expected a string with maximum length 64.", LONG),
        ("Invalid 'messages[1].tool_calls[0].id': string too long. Expected maximum length 40.", "c" * 41),
        ("Invalid 'input[1].call_id': empty string. Expected a string with minimum length 1.", ""),
        ("messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'", "f.g:0"),
    ],
)
def test_a_refused_call_id_changes_in_the_call_and_its_result(rig, error, call_id):
    items = cured(rig, error, loop(call_id))
    assert items == loop(new := items[1]["call_id"])
    assert new.isalnum()
    assert len(new) <= 40


@pytest.mark.parametrize(
    ("items", "request_"),
    [(loop("c" * 64), {}), (loop(LONG), {"previous_response_id": "resp_0"}), ([{"id": "fc_1"}, *loop(LONG)], {})],
    ids=["short enough", "continued", "with a reference"],
)
def test_an_id_that_openai_takes_or_may_hold_stays(rig, items, request_):
    ask(rig, rig.client(OPENAI), items, **request_)
    assert sent(rig) == [items]


@pytest.mark.parametrize(
    "item", [{**user(), "file": "A contract."}, {**result(), "file": "A scan."}, {"type": "new_call", "file": "A"}]
)
def test_a_field_that_may_be_a_document_stays(rig, item):
    with pytest.raises(Exception, match="Unknown parameter"):
        ask(rig, rig.client(), [item], refusal("Unknown parameter: 'input[0].file'."), DONE, conversation="c")
    assert sent(rig) == [[item]]


def test_shell_and_patch_calls_are_paired(rig):
    stand_in, patched, shell, output, _ = cured(rig, "No tool output found for shell call s.", [PATCHED, SHELL, user()])
    assert (stand_in["type"], stand_in["call_id"], patched, shell) == ("apply_patch_call", "p", PATCHED, SHELL)
    assert (output["type"], output["call_id"], output["output"][0]["stderr"]) == ("shell_call_output", "s", NO_RESULT)


@pytest.mark.parametrize(
    "quoted", ["Item 'x' was provided without its required following item", "Unsupported parameter: 'temperature'"]
)
@pytest.mark.parametrize("place", ["instructions", "input"])
def test_an_error_that_quotes_the_prompt_names_no_fault(rig, quoted, place):
    items = [user(quoted if place == "input" else "Hi."), reasoning(), user()]
    request = {"temperature": 0.2, "instructions": quoted if place == "instructions" else "Be brief."}
    with pytest.raises(Exception, match="Bad text"):
        ask(rig, rig.client(), items, refusal(f"Bad text: {quoted}"), DONE, **request)
    assert sent(rig) == [items]
