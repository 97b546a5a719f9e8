"""What the operator is told, and what `save_refused` keeps."""

import json
import stat

import openai
import pytest

from otel_reasoning.call import refused_requests
from tests.call.hosts import DEMANDS, LOOP, NO, padded
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, calling, completion, refusal, user

UNPAIRED = [user("PRIVATE"), calling(), user()]
UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."
)


def fail(rig, client, history=LOOP, reply=DEMANDS, **request):
    with pytest.raises(openai.APIStatusError):
        rig.ask(client, history, reply, **request)


def test_a_warning_has_the_host_the_model_and_the_trace_and_is_rate_limited(rig, caplog):
    for _ in range(3):
        fail(rig, rig.client(), UNPAIRED, refusal(f"{UNANSWERED} PRIVATE"), model="m\nforged")
    (line,) = caplog.messages
    assert f"[host=127.0.0.1 model=m\ufffdforged trace_id={rig.spans[0].context.trace_id:032x}]" in line
    assert "paired_tool_calls" in line
    assert "OTEL_REASONING_SAVE_REFUSED" in line
    assert "PRIVATE" not in line
    assert rig.anomalies == {"rejected_history": 3, "unpaired_tool_call": 3}


def test_a_learned_rule_is_logged_once_with_a_route_that_pins_it(rig, caplog, tmp_path):
    for memory in (rig.memory, type(rig.memory)()):
        rig.ask(rig.client(memory=memory), LOOP, DEMANDS, completion(), model="House[1]")
    (line,) = caplog.messages
    (config := tmp_path / "pinned.toml").write_text(line[line.index("[[route]]") :])
    rig.ask(rig.client(memory=None, config=config), LOOP, completion(), model="House[1]")
    assert rig.sent == [padded(LOOP)]


def test_observing_names_the_cure_that_it_holds_back(rig, caplog):
    fail(rig, rig.client(mode="observe"))
    assert "demands_reasoning_on_calls" in caplog.text


def test_the_logged_position_is_in_the_callers_history(rig, caplog):
    fail(rig, rig.client(), SPLIT_HISTORY, refusal("messages[1].reasoning: Extra inputs are not permitted"))
    assert "index 2" in caplog.text


def test_a_refused_request_is_saved_for_its_owner_without_credentials(rig, way, tmp_path):
    bare = rig.bare("http://name:url-secret@127.0.0.1:9/v1?key=query-secret", way, api_key="client-secret")
    client = rig.wrap(bare, save_refused=tmp_path / "new")
    said = f"{DEMANDS['body']['error']['message']} client-secret header-secret body-secret url-secret query-secret"
    extra = {"max_tokens": 5, "data_sources": [{"authentication": {"key": "body-secret"}}]}
    fail(rig, client, reply=refusal(said), extra_body=extra, extra_headers={"X-Api-Key": "header-secret"})
    (path,) = (tmp_path / "new").iterdir()
    saved = json.loads(path.read_text())
    assert (saved["request"]["messages"], saved["request"]["max_tokens"], saved["error"]["status"]) == (LOOP, 5, 400)
    assert "reasoning_content is missing" in saved["error"]["body"]
    assert saved["trace_id"] == f"{rig.spans[0].context.trace_id:032x}"
    assert saved["endpoint"].rstrip("/") == "http://127.0.0.1:9/v1"
    assert "-secret" not in path.read_text()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


def test_a_tools_token_is_left_out_and_its_schema_is_kept(rig, tmp_path):
    schema = {"type": "object", "properties": {"password": {"type": "string"}}, "required": ["password"]}
    server = {"type": "mcp", "authorization": "mcp-secret", "headers": {"X-Api-Key": "other-secret"}}
    tools = [{"type": "function", "function": {"name": "log_in", "parameters": schema}}, server]
    fail(rig, rig.client(save_refused=tmp_path), extra_body={"tools": tools})
    (path,) = tmp_path.iterdir()
    assert json.loads(path.read_text())["request"]["tools"] == [
        tools[0],
        {"type": "mcp", "authorization": "[redacted]", "headers": {"X-Api-Key": "[redacted]"}},
    ]


def test_nothing_else_is_saved(rig, tmp_path):
    client = rig.client(save_refused=tmp_path)
    rig.ask(client, LOOP, DEMANDS, completion())
    fail(rig, client, MERGED_HISTORY, NO)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_BYTES", 25_000)])
def test_the_oldest_files_go_and_other_files_stay(rig, tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(refused_requests, limit, value)
    (tmp_path / "notes.json").write_text("{}")
    for number in range(4):
        fail(rig, rig.client(save_refused=tmp_path), [user("x" * 10_000), *LOOP[1:]], seed=number)
    seeds = [json.loads(path.read_text()).get("request", {}).get("seed") for path in sorted(tmp_path.iterdir())]
    assert seeds == [None, 2, 3]


def test_a_folder_that_stops_working_does_not_change_the_callers_error(rig, way, tmp_path):
    client = rig.client(way=way, save_refused=tmp_path / "folder")
    (tmp_path / "folder").rmdir()
    (tmp_path / "folder").touch()
    fail(rig, client)
    assert rig.anomalies == {"rejected_history": 1, "internal_error": 1}
