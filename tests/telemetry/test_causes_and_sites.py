"""Why a call had findings, where it was made, and why it failed."""

import asyncio
import importlib.util
import inspect
import json
import logging
import threading

import openai
import pytest

from otel_reasoning.call import listening
from tests.support import wire
from tests.support.processes import python
from tests.support.rig import eventually, httpx
from tests.support.wire import SPLIT_HISTORY, calling, completion, result, stream, user

FRAMEWORK = """
import asyncio

def ask(client, **request):
    return client.chat.completions.create(model="m", **request)

async def directly(client, **request):
    return await ask(client, **request)

async def in_a_task(client, **request):
    return await asyncio.create_task(directly(client, **request))

async def gathered(client, **request):
    return (await asyncio.gather(in_a_task(client, **request)))[0]

async def replies(client, **request):
    yield await asyncio.create_task(ask(client, **request))

async def with_a_timeout(client, **request):
    return await asyncio.wait_for(asyncio.shield(directly(client, **request)), 20)

async def waited_for(client, **request):
    done, _ = await asyncio.wait([asyncio.create_task(directly(client, **request))])
    return done.pop().result()

async def in_a_group(client, **request):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(directly(client, **request))
    return task.result()

async def in_anyios_group(client, **request):
    import anyio
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: directly(client, **request))
        await anyio.sleep(0.01)
"""
THINKS = "<think>Hm.</think>Soon."


@pytest.fixture
def framework(tmp_path):
    """An installed package that nobody has heard of."""
    (path := tmp_path / "site-packages" / "unheard_of.py").parent.mkdir()
    path.write_text(FRAMEWORK)
    spec = importlib.util.spec_from_file_location("unheard_of.models", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def site_of(span):
    names = ("code.file.path", "code.line.number", "otel_reasoning.called_from")
    return tuple(map(span.attributes.get, names))


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def test_each_cause_is_on_the_span_and_the_counter_and_is_logged_once(rig, caplog):
    client = rig.client(wire.DEEPSEEK)
    rig.ask(client, None, completion(calling(wire.call("a")), "tool_calls"))
    history = [user(), calling(wire.call("a")), result("a"), calling(wire.call("b")), result("b")]
    for _ in range(2):
        rig.ask(client, history, completion())
    assert rig.counts("otel_reasoning.repairs", "otel_reasoning.cause") == {"none_sent": 2, "not_remembered": 2}
    found = rig.spans[-1].attributes
    assert found["otel_reasoning.has.none_sent"] is found["otel_reasoning.has.not_remembered"] is True
    assert found["otel_reasoning.cause"] == "not_remembered"
    first, second = caplog.messages
    assert ("cause none_sent" in first, "OTEL_REASONING_MEMORY" in second) == (True, True)


def test_a_finding_with_no_cause_has_no_such_label(rig):
    rig.ask(rig.client(), SPLIT_HISTORY)
    assert "otel_reasoning.cause" not in {
        **rig.points("otel_reasoning.repairs")[0].attributes,
        **rig.spans[0].attributes,
    }


@pytest.mark.parametrize("reply", [completion(), stream("Soon.")], ids=["whole", "streamed"])
def test_a_clean_call_has_no_site(rig, way, reply):
    rig.ask(rig.client(way=way), None, reply)
    assert site_of(rig.spans[0]) == (None, None, None)


def test_the_site_is_the_applications_line_and_names_the_framework(rig, framework):
    line = next_line()
    framework.ask(rig.client(), messages=SPLIT_HISTORY)
    assert site_of(rig.spans[0]) == (__file__, line, "unheard_of")
    assert rig.spans[0].attributes["code.function.name"] == f"{__name__}.{inspect.currentframe().f_code.co_name}"


def test_a_stream_that_is_read_elsewhere_keeps_the_site_of_its_request(rig):
    rig.reply(stream(THINKS))
    line = next_line()
    chunks = rig.client().chat.completions.create(model="m", messages=[user()], stream=True)
    (reader := threading.Thread(target=list, args=[chunks])).start()
    reader.join()
    assert site_of(rig.spans[0]) == (__file__, line, "tests")


@pytest.mark.parametrize(
    "how", ["directly", "in_a_task", "gathered", "with_a_timeout", "waited_for", "in_a_group", "in_anyios_group"]
)
def test_the_site_is_found_across_tasks(rig, framework, how):
    if how == "in_a_group" and not hasattr(asyncio, "TaskGroup"):
        pytest.skip("Python 3.10 has no task groups")
    rig.reply(completion(wire.assistant(THINKS)))

    async def application():
        line = next_line()
        await getattr(framework, how)(rig.client(way="async"), messages=[user()])
        return line

    line = asyncio.run(application())
    assert site_of(rig.spans[0]) == (__file__, line, "unheard_of")


def test_the_site_is_found_through_an_async_generator(rig, framework):
    async def application():
        line = next_line()
        async for _ in framework.replies(rig.client(way="async"), messages=SPLIT_HISTORY):
            pass
        return line

    line = asyncio.run(application())
    assert site_of(rig.spans[0]) == (__file__, line, "unheard_of")


def test_with_no_frame_of_the_applications_the_site_is_the_requesters(rig, framework):
    thread = threading.Thread(target=framework.ask, args=[rig.client()], kwargs={"messages": SPLIT_HISTORY})
    thread.start()
    thread.join()
    assert site_of(rig.spans[0]) == (framework.__file__, 5, "unheard_of")


@pytest.mark.parametrize("mode", ["repair", "observe"])
def test_a_listener_hears_each_finding_at_once_with_its_site(rig, mode):
    heard = []
    rig.reply(stream(THINKS, "Or later."))
    line = next_line()
    chunks = rig.client(mode=mode).chat.completions.create(model="m", messages=SPLIT_HISTORY, stream=True)
    with listening(lambda finding, site: heard.append((finding.kind, site.line))):
        next(chunks)
        assert heard == [("extracted_think_tags", line)]
    rig.ask(rig.client(), SPLIT_HISTORY)
    assert len(heard) == 1


PROGRAM = """
import logging
from tests.support import rig, wire
rig = rig.Rig()
client = rig.client(wire.DEEPSEEK)
{setup}
rig.ask(client)
client.chat.completions.create(model="m", messages=wire.SPLIT_HISTORY)
"""


@pytest.mark.parametrize(
    ("level", "setup", "lines"),
    [
        ("", "", 0),
        ("INFO", "", 1),
        ("info", "logging.basicConfig()", 1),
        ("info", "logging.basicConfig(); logging.root.handlers[0].setLevel('WARNING')", 1),
        ("info", "logging.root.addHandler(logging.NullHandler())", 1),
        ("info", "import logging.config; logging.config.dictConfig(dict(version=1))", 1),
        ("info", "logging.disable()", 0),
        ("", "logging.basicConfig(level='INFO'); logging.root.handlers[0].setLevel('WARNING')", 0),
    ],
)
def test_the_log_variable_prints_one_line_for_a_call_with_findings(level, setup, lines):
    printed = python("-c", PROGRAM.format(setup=setup), env={"OTEL_REASONING_LOG": level}).stderr.splitlines()
    assert len(printed) == lines
    assert all("m merged_reasoning_item=1 (at 1)" in line and "<string>:8 in <module>" in line for line in printed)


def test_the_line_has_the_loss_and_the_cause_and_no_text(rig, caplog):
    caplog.set_level(logging.INFO, "otel_reasoning")
    rig.ask(rig.client(wire.DEEPSEEK), [user("SECRET"), calling(), result()])
    assert caplog.messages[-1].startswith("m padded_reasoning=1 (lossy, not_remembered, at 1), from ")
    assert "SECRET" not in caplog.text


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (429, {"error": {"message": "SECRET", "type": "requests", "code": "rate_limit"}}, "rate_limit"),
        (400, {"error": {"message": "SECRET", "type": "invalid_request_error", "code": None}}, "invalid_request_error"),
        (400, [{"error": {"code": 400, "message": "SECRET", "status": "INVALID_ARGUMENT"}}], "INVALID_ARGUMENT"),
        (529, {"type": "error", "error": {"type": "overloaded_error", "message": "SECRET"}}, "overloaded_error"),
        (400, {"object": "error", "message": "SECRET", "code": 3230}, "3230"),
        (400, {"error": {"code": "You said SECRET"}}, None),
        (502, b"<html>SECRET</html>", None),
    ],
)
def test_a_failed_call_has_the_status_the_code_and_the_request_id(rig, way, status, body, code):
    with pytest.raises(openai.APIStatusError) as raised:
        rig.ask(rig.client(way=way), None, {"status": status, "body": body})
    (span,) = rig.spans
    names = ("http.response.status_code", "otel_reasoning.error.code", "otel_reasoning.request_id")
    assert tuple(map(span.attributes.get, names)) == (status, code, "r1")
    assert rig.counts("otel_reasoning.calls", "error.type") == {f"openai.{type(raised.value).__name__}": 1}
    assert "SECRET" not in span.to_json()


def test_a_lost_connection_has_no_status_and_a_cured_call_no_error(rig):
    with pytest.raises(openai.APIConnectionError):
        rig.ask(rig.client(), None, httpx.ConnectError("refused"))
    rig.ask(rig.client(), SPLIT_HISTORY, wire.refusal("No."), completion())
    assert not any("http.response.status_code" in span.attributes for span in rig.spans)
    assert rig.counts("otel_reasoning.calls", "error.type") == {"openai.APIConnectionError": 1, None: 1}


def test_an_error_event_has_its_code(rig):
    with pytest.raises(openai.APIError):
        rig.ask(rig.client(), None, [wire.chunk({"content": "So"}), {"error": {"code": "overloaded", "message": "No"}}])
    assert rig.spans[0].attributes["otel_reasoning.error.code"] == "overloaded"


def test_an_internal_error_says_where_it_was(rig):
    line = next_line()
    rig.ask(rig.client(on_finding=lambda finding: {}["SECRET"]), SPLIT_HISTORY)
    assert rig.spans[0].attributes["otel_reasoning.internal_error.at"] == f"on_finding: KeyError at {__file__}:{line}"


def test_the_span_shows_the_parameters_that_were_really_sent(rig):
    error = {
        "message": "Unsupported parameter: 'temperature' is not supported with this model.",
        "param": "temperature",
    }
    rig.ask(rig.client(), None, {"status": 400, "body": {"error": error}}, completion(), temperature=0.2, seed=1)
    assert "temperature" not in json.loads(rig.requests[-1].content)
    assert [rig.spans[0].attributes.get(f"gen_ai.request.{name}") for name in ("temperature", "seed")] == [None, 1]


def test_in_the_proxy_a_call_is_from_its_user_agent(rig):
    pytest.importorskip("aiohttp")
    from tests.proxy import peers
    from tests.support.proxy import proxying

    with peers.scripted_upstream() as upstream, proxying(upstream.url, rig) as url:
        peers.ask(url, peers.chat(SPLIT_HISTORY), [("User-Agent", "an-editor/1.2")])
        assert site_of(eventually(lambda: rig.spans)[0]) == (None, None, "an-editor/1.2")


KEY = "sk-Zq81mmpl0044"


@pytest.mark.parametrize("quote", ["swordfish", "Hunter2x", "refused.Hunter2x", KEY, f"bad_{KEY}"])
@pytest.mark.parametrize("field", ["code", "type", "status", "request_id"])
@pytest.mark.parametrize("when", ["status", "first event", "late event"])
def test_no_field_of_an_error_brings_a_word_of_the_request_onto_the_span(rig, when, field, quote):
    body = {"error": {"message": "No.", field: quote}, field: quote}
    reply = (
        {"status": 400, "body": body}
        if when == "status"
        else [*[wire.chunk({"content": "So"})] * ("late" in when), body]
    )
    with pytest.raises(openai.APIError):
        rig.ask(rig.wrap(rig.bare(api_key=KEY)), [user("It is swordfish,\nHunter2x")], reply)
    assert quote not in rig.spans[0].to_json()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("code", "label"), [("swordfish", "_OTHER"), ("server_error", "server_error"), ("Tide.Out", "Tide.Out")]
)
def test_a_failed_responses_code_is_a_label_unless_it_quotes_the_prompt(rig, streamed, code, label):
    failed = {"id": "resp_1", "object": "response", "status": "failed", "output": [], "error": {"code": code}}
    rig.reply([{"type": "response.failed", "response": failed}] if streamed else failed)
    if not hasattr(client := rig.client(), "responses"):
        pytest.skip("This SDK has no Responses API")
    reply = client.responses.create(model="m", input="Is swordfish a server_error?", stream=streamed)
    list(reply)
    assert rig.counts("otel_reasoning.calls", "error.type") == {label: 1}
    assert "swordfish" not in rig.spans[0].to_json()


def test_a_warning_that_no_handler_takes_names_the_library():
    program = PROGRAM.format(setup="rig.ask(client, [wire.user(), wire.calling(), wire.result()])")
    (line,) = python("-c", program).stderr.splitlines()
    assert line.startswith("otel_reasoning: padded_reasoning: cause not_remembered")
