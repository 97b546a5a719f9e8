"""The repairs that hold everywhere. cases/ has more, each after a bug report."""

import pytest

from otel_reasoning import repair_messages
from tests.support.wire import assistant, call, calling, detail, encrypted, result, text_part, user


def repaired(*messages, **options):
    outcome = repair_messages(messages, **options)
    return outcome.messages, [(each.kind, each.position, each.lossy) for each in outcome.findings]


def test_a_run_of_reasoning_items_joins_in_order():
    assert repaired(assistant(reasoning="A. "), assistant(reasoning="B."), assistant("Soon.")) == (
        [assistant("Soon.", reasoning="A. B.")],
        [("merged_reasoning_item", 0, False), ("merged_reasoning_item", 1, False)],
    )


def test_a_run_with_no_answer_after_it_loses_nothing():
    assert repaired(assistant(reasoning="A. "), assistant(reasoning="B."), user())[0] == [
        assistant(reasoning="A. B."),
        user(),
    ]


@pytest.mark.parametrize(
    ("own", "kept", "lossy"), [("B.", "B.", True), ("A.", "A.", False), ("", "A.", False), (None, "A.", False)]
)
def test_the_targets_own_reasoning_wins_and_is_lossy_only_if_it_differs(own, kept, lossy):
    assert repaired(assistant(reasoning="A."), assistant("Soon.", reasoning=own)) == (
        [assistant("Soon.", reasoning=kept)],
        [("merged_reasoning_item", 0, lossy)],
    )


def test_signed_and_encrypted_details_are_never_discarded():
    item = assistant(reasoning_details=[detail("A"), detail(".", signature="s"), encrypted("e"), detail("Stale.", 3)])
    messages, findings = repaired(item, assistant("Soon.", reasoning_details=[detail("B.", 1)]))
    assert messages == [
        assistant("Soon.", reasoning_details=[detail("A.", signature="s"), encrypted("e"), detail("B.", 1)])
    ]
    assert findings == [("merged_reasoning_item", 0, True)]


@pytest.mark.parametrize(
    "message",
    [
        assistant(reasoning="Hm.", refusal="No."),
        assistant(reasoning="Hm.", audio={"id": "a"}),
        assistant(reasoning="Hm.", function_call={"name": "f"}),
        assistant(reasoning="Hm.", field_we_do_not_know=1),
        assistant(reasoning="Hm.", name="another agent"),
        assistant(reasoning={"effort": "high"}),
        assistant([{"type": "image_url"}], reasoning=""),
    ],
)
def test_a_message_with_anything_else_is_no_reasoning_item(message):
    assert repaired(message, assistant("Soon.")) == ([message, assistant("Soon.")], [])


def test_the_nulls_of_a_dumped_sdk_object_are_nothing_else():
    item = assistant(
        reasoning="Hm.", tool_calls=None, refusal=None, annotations=[], provider_specific_fields={"refusal": None}
    )
    assert repaired(item, assistant("Soon."))[0] == [assistant("Soon.", reasoning="Hm.")]


@pytest.mark.parametrize(
    "blank", [{"reasoning": " \n"}, {"reasoning_details": []}, {"reasoning_details": [detail("", format="f")]}]
)
def test_blank_reasoning_is_dropped(blank):
    assert repaired(user(), assistant("", **blank)) == ([user()], [("dropped_empty_reasoning", 1, False)])


@pytest.mark.parametrize(
    "message", [assistant(reasoning_details=[detail("", signature="s")]), assistant(reasoning="", partial=True)]
)
def test_a_signature_and_a_final_prefill_are_not_blank(message):
    assert repaired(user(), message) == ([user(), message], [])


def test_nested_reasoning_moves_to_a_message_that_has_none():
    assert repaired(assistant([text_part("So", reasoning="Hm."), text_part("on.", reasoning="Hm.")])) == (
        [assistant([text_part("So"), text_part("on.")], reasoning="Hm.")],
        [("removed_nested_reasoning", 0, False)],
    )


def test_a_nested_copy_does_not_become_a_second_field():
    messages, _ = repaired(assistant(reasoning_content="Hm."), assistant([text_part("Soon.", reasoning="Hm.")]))
    assert messages == [assistant([text_part("Soon.")], reasoning_content="Hm.")]


def test_one_of_several_blank_messages_stays_to_keep_roles_alternating():
    assert repaired(user(), assistant(""), assistant(""), assistant(""), user())[0] == [user(), assistant(""), user()]


@pytest.mark.parametrize(
    ("details", "joined"),
    [
        ([detail(" a "), detail("b\n"), detail(signature="s")], [detail(" a b\n", signature="s")]),
        ([encrypted("e"), encrypted("e"), encrypted("f")], [encrypted("e"), encrypted("f")]),
        ([detail("a", signature="s"), detail("a", signature="s")], [detail("a", signature="s")]),
        ([detail("a"), encrypted("e"), detail("b")], [detail("ab"), encrypted("e")]),
        (
            [detail("a", signature="s"), detail("b"), detail(signature="t")],
            [detail("a", signature="s"), detail("b", signature="t")],
        ),
    ],
)
def test_fragments_of_one_detail_are_joined(details, joined):
    assert repaired(assistant("Soon.", reasoning_details=details))[0] == [assistant("Soon.", reasoning_details=joined)]


@pytest.mark.parametrize(
    "details",
    [
        [detail("a", 0), detail("b", 1)],
        [detail("a", id="x"), detail("b", id="y")],
        [detail("a", signature="s"), detail("b", signature="t")],
        [
            {"type": "reasoning.summary", "summary": "a"},
            encrypted("e", None),
            {"type": "reasoning.summary", "summary": "b"},
        ],
    ],
)
def test_separate_details_stay_separate(details):
    assert repaired(assistant("Soon.", reasoning_details=details))[1] == []


def test_reused_ids_pair_with_their_own_step():
    assert repaired(calling(), result(), calling(call(), call()), result(), result())[1] == []
