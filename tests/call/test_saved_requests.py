"""What `save_refused` keeps."""

import json
import stat
from urllib.parse import quote

import openai
import pytest

from otel_reasoning.call import refused_requests
from tests.call.hosts import DEMANDS, LOOP
from tests.support.wire import completion, refusal, user

KEY = "sk-Ab3/x+Y9_zQ7wLm2"


def fail(rig, client, history=LOOP, reply=DEMANDS, **request):
    with pytest.raises(openai.APIStatusError):
        rig.ask(client, history, reply, **request)


def saved_in(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.iterdir())]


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


PART = "sk-Zx9Qw8Er7Ty6Ui5Op4As"


def with_header(name, value):
    return {"event_hooks": {"request": [lambda request: request.headers.update({name: value})]}}


def into_path(request):
    request.url = request.url.copy_with(path=f"/{PART}{request.url.path}")


def into_body(request):
    request._content = json.dumps({**json.loads(request.content), "api_key": PART}).encode()


@pytest.mark.parametrize(
    ("arguments", "http"),
    [
        ({"api_key": f"id:{PART}"}, {}),
        ({"base_url": f"http://127.0.0.1:9/{PART}/v1"}, {}),
        ({"default_headers": {"x-portkey-config": json.dumps({"targets": [{"api_key": PART}]})}}, {}),
        ({}, {"auth": ("me", PART)}),
        ({}, with_header("Authorization", f'Signed id="a",token="{PART}"')),
        ({}, with_header("X-Datadog-Api-Key", PART)),
        ({}, with_header("Cookie", f"cf_authorization={PART}")),
        ({}, {"event_hooks": {"request": [into_path]}}),
        ({}, {"event_hooks": {"request": [into_body]}}),
    ],
)
def test_a_key_is_blanked_wherever_it_went_and_however_much_of_it_is_quoted(rig, tmp_path, arguments, http):
    bare = rig.bare(**arguments)
    for name, value in http.items():
        setattr(bare._client, name, value)
    said = f"Unacceptable authorization: {PART}, {PART[:-4]}..., {PART.lower()}"
    fail(rig, rig.wrap(bare, save_refused=tmp_path), [user()], refusal(said))
    (path,) = tmp_path.iterdir()
    assert (PART[3:12].lower() in path.read_text().lower(), "Unacceptable authorization" in path.read_text()) == (
        False,
        True,
    )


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


@pytest.mark.parametrize("mode", ["repair", "observe"])
def test_every_400_or_422_that_reaches_the_caller_is_saved_and_nothing_else(rig, tmp_path, mode):
    rig.ask(rig.client(save_refused=tmp_path), LOOP, DEMANDS, completion())
    for status in (400, 401, 422, 429, 500):
        fail(rig, rig.client(save_refused=tmp_path, mode=mode), [user()], refusal("No.", status))
    assert [(each["version"], each["error"]["status"]) for each in saved_in(tmp_path)] == [(1, 400), (1, 422)]


def test_the_file_names_the_fault_that_blocked_the_last_cure(rig, tmp_path):
    last = "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`."
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(save_refused=tmp_path), LOOP, DEMANDS, refusal(last))
    (saved,) = saved_in(tmp_path)
    assert (saved["refusals"][0], last in saved["refusals"][1]["body"]) == (saved["error"], True)
    assert ("thinking" in saved["blocked_by"]["fault"], saved["blocked_by"]["cause"]) == (True, "not_remembered")


@pytest.mark.parametrize(
    "spelled",
    [
        KEY,
        quote(f"Bearer {KEY}", safe=""),
        quote(quote(KEY, safe="")).replace("2F", "2f"),
        KEY.replace("/", "\\/"),
        KEY.replace("+", "\\u002B"),
        KEY.replace("/", "&#x2F;"),
    ],
)
def test_a_key_that_a_hook_added_is_blanked_however_it_is_spelled(rig, tmp_path, spelled):
    bare = rig.bare()
    bare._client.event_hooks["request"].append(lambda request: request.headers.update({"X-Gate": KEY}))
    fail(rig, rig.wrap(bare, save_refused=tmp_path), [user()], refusal(f"Bad header {spelled} here"))
    (saved,) = saved_in(tmp_path)
    assert ("zQ7wLm2" in json.dumps(saved), "[redacted] here" in saved["error"]["body"]) == (False, True)


@pytest.mark.parametrize(
    ("key", "in_request", "in_error"), [(KEY, False, False), ("sk-1234", True, False), ("anything", True, False)]
)
def test_the_conversation_loses_only_what_must_be_the_key(rig, tmp_path, key, in_request, in_error):
    fail(rig, rig.wrap(rig.bare(api_key=key), save_refused=tmp_path), [user(f"Is {key} it?")], refusal(f"Not {key}."))
    (saved,) = saved_in(tmp_path)
    assert (key in saved["request"]["messages"][0]["content"], key in saved["error"]["body"]) == (in_request, in_error)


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
