"""Reading tool calls from each family's markup."""

import json
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning.chat import markup as parsers
from tests.support import wire
from tests.support.rig import Rig

TOOLS = {
    "book": {"type": "object", "properties": {"berth": {"type": "string"}, "nights": {"type": "integer"}}},
    "ports": None,
}
ARGUMENTS = '{"berth": "12", "nights": 3}'
M3 = "]<]minimax[>["
MARKUP = {
    "hermes": f'<tool_call>\n{{"name": "book", "arguments": {ARGUMENTS}}}\n</tool_call>',
    "hermes, arguments as text": f'<tool_call>{{"arguments": {json.dumps(ARGUMENTS)}, "name": "book"}}</tool_call>',
    "qwen": "<tool_call>\n<function=book>\n<parameter=berth>\n12\n</parameter>\n"
    "<parameter=nights>\n3\n</parameter>\n</function>\n</tool_call>",
    "qwen, bare": "<function=book><parameter=berth>12</parameter><parameter=nights>3</parameter></function>",
    "glm": "<tool_call>book\n<arg_key>berth</arg_key>\n<arg_value>12</arg_value>"
    "<arg_key>nights</arg_key><arg_value>3</arg_value></tool_call>",
    "minimax m1": f'<tool_calls>\n{{"name": "book", "arguments": {ARGUMENTS}}}\n</tool_calls>',
    "minimax m2": '<minimax:tool_call>\n<invoke name="book">\n<parameter name="berth">12</parameter>\n'
    '<parameter name="nights">3</parameter>\n</invoke>\n</minimax:tool_call>',
    "minimax m3": f'{M3}<tool_call>\n{M3}<invoke name="book">{M3}<berth>12{M3}</berth>{M3}<nights>3{M3}</nights>'
    f"{M3}</invoke>\n{M3}</tool_call>",
    "kimi k2": "<|tool_calls_section_begin|><|tool_call_begin|>functions.book:7<|tool_call_argument_begin|>"
    f"{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "kimi k3": '<|open|>tools<|sep|><|open|>call tool="book" index="1"<|sep|>'
    '<|open|>argument key="berth" type="string"<|sep|>12<|close|>argument<|sep|>'
    '<|open|>argument key="nights" type="number"<|sep|>3<|close|>argument<|sep|>'
    "<|close|>call<|sep|><|close|>tools<|sep|>",
    "dsml": '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="book">\n'
    '<｜DSML｜parameter name="berth" string="true">12</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="nights" string="false">3</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
    "deepseek v3.1": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>book<｜tool▁sep｜>{ARGUMENTS}"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "deepseek v4.1": '<｜DSML｜ calls>\n<｜DSML｜ invoke name="book">\n'
    '<｜DSML｜ parameter name="berth" string="true">12</｜DSML｜ parameter>\n'
    '<｜DSML｜ parameter name="nights" string="false">3</｜DSML｜ parameter>\n</｜DSML｜ invoke>\n</｜DSML｜ calls>',
    "hunyuan 4": "<tool_calls:x1><tool_call:x1>book<arg_key:x1>berth</arg_key:x1><arg_value:x1>12</arg_value:x1>"
    "<arg_key:x1> nights </arg_key:x1><arg_value:x1>3</arg_value:x1></tool_call:x1></tool_calls:x1>",
    "function_calls": '<function_calls><invoke name="book"><parameter name="berth">12</parameter>'
    '<parameter name="nights">3</parameter></invoke></function_calls>',
    "apertus": f'<|tools_prefix|>[{{"book": {ARGUMENTS}}}]<|tools_suffix|>',
    "gemma 4": '<|tool_call>call:book{berth:<|"|>12<|"|>,nights:3}<tool_call|>',
    "mistral": f"[TOOL_CALLS]book[ARGS]{ARGUMENTS}",
    "mistral, as a list": f'[TOOL_CALLS] [{{"name": "book", "arguments": {ARGUMENTS}}}]',
    "llama": f'<|python_tag|>{{"name": "book", "parameters": {ARGUMENTS}}}',
    "granite": f'<|tool_call|>[{{"name": "book", "arguments": {ARGUMENTS}}}]',
    "internlm": f'<|action_start|><|plugin|>{{"name": "book", "parameters": {ARGUMENTS}}}<|action_end|>',
    "longcat": f'<longcat_tool_call>{{"name": "book", "arguments": {ARGUMENTS}}}</longcat_tool_call>',
    "seed": "<seed:tool_call>\n<function=book>\n<parameter=berth>12</parameter>\n"
    "<parameter=nights>3</parameter>\n</function>\n</seed:tool_call>",
    "hunyuan": "<tool_calls><tool_call>book<tool_sep><arg_key>berth</arg_key><arg_value>12</arg_value>"
    "<arg_key>nights</arg_key><arg_value>3</arg_value></tool_call></tool_calls>",
    "step 3": '<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="book">'
    '<steptml:parameter name="berth">12</steptml:parameter><steptml:parameter name="nights">3</steptml:parameter>'
    "</steptml:invoke><｜tool_call_end｜><｜tool_calls_end｜>",
    "gpt-oss": f"<|channel|>commentary to=functions.book <|constrain|>json<|message|>{ARGUMENTS}",
    "gpt-oss, recipient first": f"<|start|>assistant to=functions.book<|channel|>commentary json<|message|>{ARGUMENTS}",
}
every_family = pytest.mark.parametrize("markup", MARKUP.values(), ids=MARKUP)


class Call(NamedTuple):
    name: str
    arguments: str


CLIENT = (RIG := Rig()).client(enable=["extracted_tool_call"], memory=None)


def extracted(markup, tools, model="m"):
    declared = [{"type": "function", "function": {"name": name, "parameters": each}} for name, each in tools.items()]
    reply = wire.completion(wire.assistant(markup))
    return wire.added_up(RIG.ask(CLIENT, None, reply, model=model, extra_body={"tools": declared}))["tool_calls"]


def read_calls(*arguments):
    return [Call(each["name"], each["arguments"]) for each in extracted(*arguments)] or None


def qwen_value(text, schema, **root):
    markup = f"<tool_call>\n<function=f>\n<parameter=p>\n{text}\n</parameter>\n</function>\n</tool_call>"
    [call] = read_calls(markup, {"f": {"properties": {"p": schema}, **root}})
    return json.loads(call.arguments)["p"]


@every_family
def test_a_call_is_read(markup):
    [call] = extracted(markup, TOOLS)
    assert (call["name"], call["arguments"], call["id"] == "functions.book:7") == ("book", ARGUMENTS, ":7" in markup)


@every_family
def test_several_calls_and_the_end_of_the_turn_are_read(markup):
    assert read_calls(f"{markup}\n{markup}<|im_end|>\n", TOOLS) == read_calls(markup, TOOLS) * 2


@every_family
def test_a_call_that_was_cut_off_is_text(markup):
    # Straight to the parser, since there are thousands of places to cut.
    assert [end for end in range(len(markup)) if parsers.read_calls(markup[:end], TOOLS) is not None] == []
    assert read_calls(markup + markup[:-1], TOOLS) is None


@every_family
def test_a_call_that_words_follow_is_text(markup):
    assert read_calls(markup + "\nis how I would do it.", TOOLS) is None


@every_family
def test_one_undeclared_tool_makes_it_all_text(markup):
    assert read_calls(markup + markup.replace("book", "sink"), TOOLS) is None


@pytest.mark.parametrize(
    "markup",
    [
        "<tool_call></tool_call>",
        "<|tool_calls_section_begin|><|tool_calls_section_end|>",
        '<tool_call>{"name": ["book"], "arguments": {}}</tool_call>',
        '<tool_call>{"name": "book", "arguments": [1]}</tool_call>',
        '<tool_call>{"name": "book", "berth": "12"}</tool_call>',
        '<tool_call>{"name": "book", "arguments": {"nights": NaN}}</tool_call>',
        "<function=book><parameter=berth>1</parameter><parameter=berth>2</parameter></function>",
        "<function=book><parameter=berth>12<parameter=nights>3</parameter></function>",
        f'{M3}<tool_call>{M3}<invoke name="book">{M3}<berth>12{M3}</nights>{M3}</invoke>{M3}</tool_call>',
        "<function=book><parameter=berth>12</parameter><parameter nights>3</parameter></function>",
        "<tool_call>book<arg_key>berth</arg_key><arg_value>12</arg_value>"
        "<arg_key>nights</arg_key>3</arg_value></tool_call>",
        pytest.param("<tool_call>" + "[" * 100_000, id="nested too deeply"),
    ],
)
def test_malformed_or_ambiguous_markup_is_text(markup):
    assert read_calls(markup, TOOLS) is None


@pytest.mark.parametrize("markup", ['<tool_call>{"name": "ports"}</tool_call>', "<tool_call>ports</tool_call>"])
def test_a_call_without_arguments_has_an_empty_object(markup):
    assert read_calls(markup, TOOLS) == [Call("ports", "{}")]


def test_half_a_surrogate_pair_stays_an_escape():
    [call] = read_calls('<tool_call>{"name": "book", "arguments": {"berth": "é\\ud83d"}}</tool_call>', TOOLS)
    assert call.arguments == '{"berth": "é\\ud83d"}'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "  two\n\n",
        "\nnull",
        "007",
        '"quoted"',
        '{"a":1}',
        "&lt;",
        "a </parameter> b </parameter>",
        "</tool_call>",
        "\r",
    ],
)
def test_a_string_is_exact(text):
    assert qwen_value(text, {"type": "string"}) == text


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        ("3", {"type": "number"}, 3),
        (" 2.5 ", {"type": "number"}, 2.5),
        ("3.0", {"type": "integer"}, 3),
        ("3.5", {"type": "integer"}, "3.5"),
        ("three", {"type": "integer"}, "three"),
        ("true", {"type": "integer"}, "true"),
        ("null", {"type": "integer"}, None),
        ("NaN", {"type": "number"}, "NaN"),
        ("True", {"type": "boolean"}, True),
        ("false", {"type": "boolean"}, False),
        ('[1, {"é": null}]', {"type": "array"}, [1, {"é": None}]),
        ("None", {"type": ["string", "null"]}, None),
        ("null", {"type": "string", "nullable": True}, None),
        ("12", {"type": ["string", "null"]}, "12"),
        ("12", {"anyOf": [{"type": "null"}, {"type": "integer"}]}, 12),
        ("1.10", {"oneOf": [{"type": "string"}, {"type": "integer"}]}, "1.10"),
        ("1", {"enum": ["1", 2]}, "1"),
        ("2", {"enum": ["1", 2]}, 2),
        ("None", {"anyOf": [{"const": "None"}, {"type": "null"}]}, "None"),
        ("12", {"$ref": "#/$defs/code"}, "12"),
        ("12", {"allOf": [{"$ref": "#/$defs/loop"}]}, 12),
        ("[1]", {}, [1]),
        ("12", None, "12"),
    ],
)
def test_the_schema_gives_a_parameter_its_type(text, schema, value):
    definitions = {"code": {"type": "string"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}, {"type": "integer"}]}}
    assert repr(qwen_value(text, schema, **{"$defs": definitions})) == repr(value)


def arguments_in(markup, schema=TOOLS["book"], model="m"):
    calls = read_calls(markup, {"book": schema}, model)
    return calls and json.loads(calls[0].arguments)


def dsml(name, is_string, text):
    parameter = f'<｜DSML｜parameter name="{name}" string="{is_string}">{text}</｜DSML｜parameter>'
    return f'<｜DSML｜invoke name="book">{parameter}</｜DSML｜invoke>'


@pytest.mark.parametrize(
    ("markup", "wanted"),
    [
        (dsml("nights", "true", "3"), {"nights": 3}),
        (dsml("berth", "false", "12"), {"berth": "12"}),
        (dsml("berth", "false", "aft"), {"berth": "aft"}),
        (dsml("berth", "false", '"aft"'), {"berth": "aft"}),
        (dsml("other", "true", "3"), {"other": "3"}),
        (dsml("other", "false", "3"), {"other": 3}),
        (dsml("other", "false", "aft"), None),
        (dsml("arguments", "false", '{"nights": 3}'), {"nights": 3}),
        (dsml("input", "true", '{"nights": 3}'), {"nights": 3}),
        (dsml("input", "true", '{"other": 3}'), None),
        ('[TOOL_CALLS]book{"arguments": {"nights": 3}}', {"nights": 3}),
        ('<|tool_call>call:book{input:{nights:<|"|>3<|"|>}}<tool_call|>', {"nights": 3}),
        (
            '<|tool_call>call:book{a:[{b:<|"|>},"<|"|>},-1.5,null],c:{}}<tool_call|>',
            {"a": [{"b": '},"'}, -1.5, None], "c": {}},
        ),
    ],
)
def test_the_schema_decides_types_and_what_is_a_wrapper(markup, wanted):
    assert arguments_in(markup) == wanted


def test_a_declared_parameter_is_no_wrapper():
    assert arguments_in(dsml("input", "false", "{}"), {"properties": {"input": {}}}) == {"input": {}}


@every_family
def test_arguments_that_lack_a_required_field_make_no_call(markup):
    assert arguments_in(markup, {**TOOLS["book"], "required": ["nights"]}) == json.loads(ARGUMENTS)
    assert arguments_in(markup, {**TOOLS["book"], "required": ["nights", "port"]}) is None


@pytest.mark.parametrize(("gap", "model", "wanted"), [("", "m", "\na\n"), ("\n", "MiMo-V2", "\na\n"), ("\n", "m", "a")])
def test_mimos_values_keep_their_outer_line_ends(gap, model, wanted):
    markup = f"<tool_call><function=book>{gap}<parameter=berth>\na\n</parameter></function></tool_call>"
    assert arguments_in(markup, model=model) == {"berth": wanted}


KEYWORDS = st.sampled_from(["type", "properties", "berth", "nights", "anyOf", "enum", "const", "$ref", "items"])
SCHEMAS = st.recursive(
    st.sampled_from([None, True, 1, "string", "integer", "#", "#/anyOf/0", "#/properties/berth"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=3),
)


@given(st.sampled_from(list(MARKUP.values())), SCHEMAS)
def test_a_malformed_schema_loses_no_call(markup, schema):
    [call] = read_calls(markup, {"book": {"properties": {"berth": schema}, "allOf": [schema]}})
    assert {name: str(value) for name, value in json.loads(call.arguments).items()} == {"berth": "12", "nights": "3"}
