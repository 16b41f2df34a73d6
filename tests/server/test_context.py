"""The context tools and prompts over the pipes, with 52 lanes and 10,000 artifacts."""

import json

import jsonschema
import pytest

from port.core.version import VERSION
from port.ops.context.roles import ROLES
from port.ops.context.tools import CONTEXT_OPERATIONS
from port.store.facts import add_fact
from port_controls.checks.gate import TOOLS
from port_controls.checks.support.misleading import Misleading

RUNS, EACH = 10, 1000
LONG_NOTE = "# Long\n" + 'Vesper "é" \\ throw.\n' * 2000
LONG_KEY = "k" * 20_000
LONG_FACT = "Rows" + ' "é" and so on' * 70


@pytest.fixture(scope="module")
def served(kernel, tmp_path_factory):
    project = Misleading(tmp_path_factory.mktemp("misleading"))
    project.crowd(RUNS, EACH, days=60)
    project.move_on()
    project.break_config()
    project.write("notes/long.md", LONG_NOTE)
    project.write("reports/huge.json", json.dumps({"text": "x" * 4_300_000}))
    project.write("reports/keys.json", json.dumps({LONG_KEY: 1}))
    add_fact(project.workspace, "host", LONG_FACT, source="a test", tier="declared")
    (donor := tmp_path_factory.mktemp("roms") / "donor.bin").write_bytes(
        (project.root / "roms/donor.bin").read_bytes()
    )
    settings = project.root / "port.toml"
    settings.write_text(settings.read_text().replace('"roms/donor.bin"', json.dumps(str(donor))))
    with kernel.serve("--root", project.root, "--roms", donor.parent) as server:
        yield server, project, donor


def artifact(server, query):
    return server.call("artifact_lookup", query=query)["result"]["artifact"]["id"]


def long_note(server):
    return next(line["id"] for line in server.pages("topic_list") if line["title"] == "Long")


def test_the_manifest_names_the_tools_and_the_limits(served):
    manifest = served[0].call("server_manifest")
    assert len(served[0].last_line) < 8000
    jsonschema.validate(manifest, served[0].tools()["server_manifest"]["outputSchema"])
    said = manifest["result"]
    assert (said["version"], said["read_only"], said["withheld"]) == (VERSION, True, [])
    assert {one["tool"] for one in said["exposed"]} == TOOLS - {"server_manifest"}
    assert (said["limits"]["message_bytes"], said["limits"]["reply_bytes"]) == (1 << 20, 8 << 20)
    assert said["files"] > RUNS * EACH


def test_every_list_of_every_workspace_tool_answers_within_8_kb_and_its_schema(served):
    server, _, _ = served
    tools, topic = server.tools(), long_note(server)
    snapshot = server.call("server_manifest")["result"]["snapshot"]
    questions = (
        ("harness_snapshot", {}),
        ("blocker_summary", {}),
        ("port_brief", {"port": "vesper"}),
        ("evidence_matrix", {"port": "vesper"}),
        ("preflight_status", {"hashing": False}),
        ("context_search", {"query": "vesper throw"}),
        ("context_search", {"query": "frame"}),
        ("artifact_lookup", {}),
        ("artifact_read_json", {"artifact": artifact(server, "once/report")}),
        ("topic_list", {}),
        ("topic_brief", {"topic": topic}),
        *(("handoff_packet", {"role": role, "topic": topic}) for role in ROLES),
        ("port_facts", {}),
        ("port_ledger", {}),
        ("port_check", {"build": "vesper"}),
        ("port_check", {"text": 'format = 1\nhost = "host"\n'}),
    )
    assert dict(questions).keys() > {operation.declared.tool for operation in CONTEXT_OPERATIONS}
    for name, arguments in questions:
        validator = jsonschema.Draft202012Validator(tools[name]["outputSchema"])
        lists = tools[name]["inputSchema"]["properties"]["list"]["enum"]
        for paging in ({}, *({"list": each} for each in lists)):
            answer = server.call(name, **arguments, **paging)
            assert len(server.last_line) < 8000, (name, paging)
            validator.validate(answer)
            assert answer["meta"]["snapshot"] == snapshot  # so none of them wrote anything
            assert answer["meta"]["controls"][0]["validated"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("port_brief", {"port": "../vesper"}),
        ("port_check", {"build": "builds/vesper.toml"}),
        ("artifact_read_json", {"artifact": "runs/accepted-once/report.json"}),
        ("topic_brief", {"topic": "notes/long.md"}),
    ],
)
def test_a_path_is_refused_and_the_error_has_the_snapshot_id(served, tool, arguments):
    server, _, _ = served
    snapshot = server.call("server_manifest")["meta"]["snapshot"]
    assert server.error(tool, **arguments)["code"] == "bad_argument"
    said = json.loads(json.loads(server.last_line)["result"]["content"][0]["text"])
    assert said["meta"] == {"snapshot": snapshot}


def test_one_call_names_every_blocker(served):
    server, project, _ = served
    items = server.call("blocker_summary", port="vesper")["result"]["items"]
    assert {(one["code"], place) for one in items for place in one["places"]} == project.planted


def test_pages_join_without_gaps(served):
    server, project, _ = served
    rows = server.pages("evidence_matrix", port="vesper")
    assert [row["lane"] for row in rows] == list(project.lanes)
    passages = server.pages("topic_brief", topic=long_note(server))
    assert "".join(passage["text"] for passage in passages) == LONG_NOTE
    paths = [line["path"] for line in server.pages("artifact_lookup", query="diagnostic-3/frame")]
    assert paths == sorted(f"runs/diagnostic-3/frame-{number}.json" for number in range(EACH))


def test_an_item_too_long_for_a_reply_is_clipped_unless_a_limit_is_given(served):
    server, _, _ = served
    keys = artifact(server, "reports/keys")
    short = server.call("artifact_read_json", artifact=keys)
    assert len(server.last_line) < 8000
    assert short["findings"][-1]["code"] == "clipped"
    assert short["result"]["items"][0]["pointer"].endswith("k...")
    whole = server.call("artifact_read_json", artifact=keys, limit=1)
    assert whole["result"]["items"][0]["pointer"] == f"/{LONG_KEY}"


def test_a_reply_over_8_mib_is_refused_and_serving_goes_on(served):
    server, _, _ = served
    asked = {"artifact": artifact(server, "reports/huge"), "pointer": "/text"}
    assert "8 MiB" in server.error("artifact_read_json", **asked, limit=5000)["message"]
    assert len(server.call("artifact_read_json", **asked, limit=100)["result"]["items"]) == 100


def test_each_role_is_a_prompt_with_the_workspace_inside_its_json(served):
    server, _, _ = served
    assert [one["name"] for one in server.ask("prompts/list")["result"]["prompts"]] == list(ROLES)
    reply = server.ask("prompts/get", name="artifact_audit", arguments={"port": "vesper"})
    own, _, packet = reply["result"]["messages"][0]["content"]["text"].rpartition("\n")
    assert "no authority" in own and "vesper" not in own
    assert json.loads(packet) == server.call("handoff_packet", role="artifact_audit", port="vesper")
    for name, arguments in (("boss", {}), ("artifact_audit", {"path": "x"})):
        assert server.ask("prompts/get", name=name, arguments=arguments)["error"]["code"] == -32602


def test_no_answer_or_cursor_outlives_an_edit(served):
    server, project, donor = served
    first = server.call("evidence_matrix", port="vesper")
    project.write("notes/new.md", "# Cape\n")
    assert "Cape" in [line["title"] for line in server.pages("topic_list")]
    assert server.call("topic_list")["meta"]["snapshot"] != first["meta"]["snapshot"]
    cursor = first["result"]["page"]["next_cursor"]
    assert "cursor" in server.error("evidence_matrix", port="vesper", cursor=cursor)["message"]

    def state():
        pins = server.call("preflight_status")["result"]["items"]
        return next(pin["state"] for pin in pins if pin["name"] == "donor")

    pinned, states = donor.read_bytes(), [state()]  # it lies outside the root
    for change in (
        lambda: donor.write_bytes(b"no"),
        donor.unlink,
        lambda: donor.write_bytes(pinned),
    ):
        change()
        states.append(state())
    assert states == ["intact", "altered", "missing", "intact"]
