"""The context tools and prompts, over the pipes."""

import json

import jsonschema
import pytest

from port.ops.context.roles import ROLES
from port_controls.checks.support.misleading import Misleading


@pytest.fixture(scope="module")
def served(kernel, tmp_path_factory):
    project = Misleading(tmp_path_factory.mktemp("misleading"))
    project.move_on()
    project.break_config()
    project.write("notes/long.md", "# Long\n" + 'Vesper "é" \\ throw.\n' * 2000)
    (roms := tmp_path_factory.mktemp("roms") / "donor.bin").write_bytes(
        (project.root / "roms/donor.bin").read_bytes()
    )
    settings = project.root / "port.toml"
    settings.write_text(settings.read_text().replace('"roms/donor.bin"', json.dumps(str(roms))))
    with kernel.serve("--root", project.root, "--roms", roms.parent) as server:
        yield server, project, roms


def test_every_context_tool_answers_within_8_kb_and_its_schema(served):
    server, _, _ = served
    tools = server.tools()
    report = server.call("artifact_lookup", query="report")["result"]["artifact"]["id"]
    long = server.call("topic_list")["result"]["items"][0]["id"]
    snapshot = server.call("server_manifest")["result"]["snapshot"]
    for name, arguments in (
        ("harness_snapshot", {}),
        ("blocker_summary", {}),
        ("port_brief", {"port": "vesper"}),
        ("evidence_matrix", {"port": "vesper", "list": "evidence"}),
        ("preflight_status", {"hashing": False}),
        ("context_search", {"query": "vesper throw"}),
        ("artifact_lookup", {}),
        ("artifact_read_json", {"artifact": report}),
        ("topic_list", {}),
        ("topic_brief", {"topic": long}),
        *(("handoff_packet", {"role": role, "topic": long}) for role in ROLES),
    ):
        answer = server.call(name, **arguments)
        assert len(server.last_line) < 8000, name
        jsonschema.Draft202012Validator(tools[name]["outputSchema"]).validate(answer)
        assert answer["meta"]["snapshot"] == snapshot
    reply = server.ask("tools/call", name="port_brief", arguments={"port": "../vesper"})["result"]
    assert reply["isError"]
    assert json.loads(reply["content"][0]["text"])["meta"] == {"snapshot": snapshot}


def test_one_call_names_every_blocker_and_the_lanes_come_in_pages(served):
    server, project, _ = served
    items = server.call("blocker_summary", port="vesper")["result"]["items"]
    assert {(one["code"], place) for one in items for place in one["places"]} == project.planted
    lanes, paging = [], {}
    while paging is not None:
        page = server.call("evidence_matrix", port="vesper", **paging)["result"]
        lanes += [row["lane"] for row in page["items"]]
        paging = page["page"]["next_cursor"] and {"cursor": page["page"]["next_cursor"]}
    assert lanes == list(project.lanes)


def test_no_answer_or_cursor_outlives_an_edit(served):
    server, project, donor = served
    first = server.call("evidence_matrix", port="vesper")
    project.write("notes/new.md", "# Cape\n")
    topics = server.call("topic_list")
    assert topics["meta"]["snapshot"] != first["meta"]["snapshot"]
    assert "Cape" in [line["title"] for line in topics["result"]["items"]]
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


def test_each_role_is_a_prompt_with_the_workspace_inside_its_json(served):
    server, _, _ = served
    assert [one["name"] for one in server.ask("prompts/list")["result"]["prompts"]] == list(ROLES)
    reply = server.ask("prompts/get", name="artifact_audit", arguments={"port": "vesper"})
    own, _, packet = reply["result"]["messages"][0]["content"]["text"].rpartition("\n")
    assert "no authority" in own and "vesper" not in own
    assert json.loads(packet) == server.call("handoff_packet", role="artifact_audit", port="vesper")
    for name, arguments in (("boss", {}), ("artifact_audit", {"path": "x"})):
        assert server.ask("prompts/get", name=name, arguments=arguments)["error"]["code"] == -32602
