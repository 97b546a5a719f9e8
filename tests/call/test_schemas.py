"""Refused tool schemas are respelled into ones that accept the same values. The expected values are model-labelled."""

# ruff: noqa: E501
import copy
from contextlib import suppress

import openai
import pytest

from tests.call.hosts import NO, bodies
from tests.support.wire import TOOLS, calling, completion, refusal, user

TEXT, NOTHING = {"type": "string"}, {"type": "object", "properties": {}}
MOONSHOT = (
    "tools.function.parameters is not a valid moonshot flavored json schema, details: <At path 'properties.a': {}>"
)
GEMINI = "Invalid JSON payload received. Unknown name \"{}\" at 'tools[0].function_declarations[0].parameters': {}"


def holding(schema, **more):
    return {"type": "object", "properties": {"a": schema}, **more}


def unknown(keyword):
    return GEMINI.format(keyword, "Cannot find field.")


# fmt: off
CURES = [
    ("Invalid schema for function 'f': schema must be a JSON Schema of 'type: \"object\"', got 'type: null'.", {"type": None}, NOTHING),  # farion1231/cc-switch#5490
    ('tools.function.parameters.type is required and must be "object"', {"properties": {"a": TEXT}}, holding(TEXT)),  # 14790897/MiqroForge-Desktop#1165
    ("Invalid schema for function 'f': null is not of type \"array\"", holding(TEXT, required=None), holding(TEXT, required=[])),
    ("Invalid schema for function 'f': ['a', 'a'] has non-unique elements.", holding(TEXT, required=["a", "a"]), holding(TEXT, required=["a"])),
    ("Invalid schema for function 'f': In context=(), object schema missing properties.", {"type": "object"}, NOTHING),  # mark3labs/mcphost#88
    (unknown("$schema"), holding(TEXT, **{"$schema": "draft-07"}), holding(TEXT)),  # windmill-labs/windmill#7759
    (unknown("const"), holding({"const": "x"}), holding({"type": "string", "enum": ["x"]})),
    (unknown("exclusiveMinimum"), holding({"type": "integer", "exclusiveMinimum": 0}), holding({"type": "integer", "minimum": 1})),
    (unknown("title"), {"type": "object", "title": "F", "properties": {"title": TEXT}}, {"type": "object", "properties": {"title": TEXT}}),
    (GEMINI.format("type", "Proto field is not repeating, cannot start list."), holding({"type": ["string", "null"]}), holding({"anyOf": [TEXT, {"type": "null"}]})),  # aoci-spec/aoci-code#61
    (MOONSHOT.format("type is not defined"), holding({"enum": ["x"]}), holding({"type": "string", "enum": ["x"]})),  # earendil-works/pi#4138
    (MOONSHOT.format("when using anyOf, type should be defined in anyOf items instead of the parent schema"), holding({**TEXT, "anyOf": [{"minLength": 2}, {"enum": [""]}]}), holding({"anyOf": [{**TEXT, "minLength": 2}, {**TEXT, "enum": [""]}]})),  # yilewang/llm-for-zotero#416
    (MOONSHOT.format("conflicting keywords found after $ref expansion: description"), holding({"$ref": "#/$defs/A", "description": "Pier."}, **{"$defs": {"A": TEXT}}), holding({**TEXT, "description": "Pier."})),  # MoonshotAI/kimi-cli#2061
    (MOONSHOT.format("references must start with #/$defs/"), {"type": "object", "properties": {"a": TEXT, "b": {"$ref": "#/properties/a"}}}, {"type": "object", "properties": {"a": TEXT, "b": TEXT}}),  # CommandCodeAI/command-code#594
    ("JSON Schema not supported: could not understand the instance `{'required': ['a']}`.", holding(TEXT, anyOf=[{"required": ["a"]}]), holding(TEXT, anyOf=[{"type": "object", "required": ["a"]}])),  # earendil-works/pi#5352
]
INCURABLE = [
    (unknown("additionalProperties"), holding(TEXT, additionalProperties=False)),
    (unknown("exclusiveMinimum"), holding({"type": "number", "exclusiveMinimum": 0})),
    (unknown("$ref"), holding({"$ref": "#"})),
    (unknown("oneOf"), holding({"oneOf": [TEXT, {"minLength": 2}]})),
    (unknown("description"), holding({**TEXT, "description": "Pier."})),
    ("Invalid schema for function 'f': 'uri' is not a valid format.", holding({**TEXT, "format": "uri"})),
]
# fmt: on


def ask(rig, schema, *replies, client=None, question="When?"):
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema}}, {"type": "web_search"}]
    written = copy.deepcopy(tools)
    with suppress(openai.APIStatusError):
        rig.ask(client or rig.client(), [user(question)], *replies, completion(), extra_body={"tools": tools})
    assert tools == written
    assert all(body["tools"][1:] == written[1:] for body in bodies(rig))
    return [body["tools"][0]["function"]["parameters"] for body in bodies(rig)]


@pytest.mark.parametrize(("words", "written", "cured"), CURES, ids=[row[0][-50:] for row in CURES])
def test_a_refused_schema_is_respelled_and_that_is_learned(rig, words, written, cured):
    assert ask(rig, written, refusal(words)) == [written, cured]
    assert ask(rig, written, question="Another") == [cured]
    assert (rig.repairs, rig.anomalies) == ({"normalized_tool_schema": 2}, {"cured_refusal": 1})


@pytest.mark.parametrize(("words", "written"), INCURABLE, ids=[row[0][:60] for row in INCURABLE])
def test_what_rules_a_value_in_or_out_stays(rig, caplog, words, written):
    assert ask(rig, written, refusal(words)) == [written]
    assert "leave that tool out" in caplog.text


def test_references_that_would_multiply_are_left_alone(rig):
    levels = {f"L{n}": {"anyOf": [{"$ref": f"#/$defs/L{n + 1}"}] * 2} for n in range(40)}
    written = holding({"$ref": "#/$defs/L0"}, **{"$defs": {**levels, "L40": TEXT}})
    assert ask(rig, written, refusal(unknown("$ref"))) == [written]


def test_the_tidy_form_has_whole_schemas_unless_the_kind_is_disabled(rig):
    written = holding({"type": "array"})
    assert ask(rig, written, NO, client=rig.client(disable=["normalized_tool_schema"])) == [written]
    assert ask(rig, written, NO) == [written, holding({"type": "array", "items": {}})]


def test_a_validators_word_of_a_schema_does_not_keep_the_history_from_being_tidied(rig):
    error = refusal("The request body failed schema validation.")
    rig.ask(rig.client(), [user(), calling(), user()], error, completion(), tools=TOOLS)
    assert rig.repairs == {"paired_tool_calls": 1}
