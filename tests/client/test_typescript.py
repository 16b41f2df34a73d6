"""The official TypeScript client drives every tool over real pipes, in both protocol eras."""

import base64
import io
import json
from pathlib import Path

import pytest
from PIL import Image

from port.ops.context.text import file_id
from port.rig.programs import run_program
from port_controls.checks.gate import TOOLS

ERAS = {"2025-11-25": "legacy", "2026-07-28": {"pin": "2026-07-28"}}
ROLES = {"parity_analysis", "artifact_audit", "topic_facilitation", "publication_editing"}
RECEIPT = file_id("receipts/runs/good.json")
PLAN = {
    "slow": ("port_check", {"build": "vesper"}),
    "calls": [
        ("server_manifest", {}),
        ("harness_snapshot", {}),
        ("blocker_summary", {"port": "first"}),
        ("port_brief", {"port": "vesper"}),
        ("evidence_matrix", {"port": "first"}),
        ("preflight_status", {"port": "first"}),
        ("context_search", {"query": "throw"}),
        ("artifact_lookup", {"artifact": RECEIPT}),
        ("artifact_read_json", {"artifact": RECEIPT, "pointer": "/lanes/0"}),
        ("handoff_packet", {"role": "artifact_audit", "port": "first"}),
        ("topic_list", {}),
        ("topic_brief", {"topic": file_id("notes/plan.md")}),
        ("port_games", {}),
        ("port_games", {"rom": "host"}),
        ("port_facts", {}),
        ("port_ledger", {}),
        ("port_check", {"build": "vesper"}),
        ("port_codeblock_survey", {"rom": "host"}),
        ("port_read", {"rom": "host", "at": "0x400"}),
        ("port_capacity", {"rom": "host", "blocks": [4096]}),
        ("port_rebase_plan", {"rom": "host", "ranges": ["$400:$900"], "to": ["$f0000"]}),
        ("port_directory_rows", {"rom": "host", "fighter": 8}),
        ("port_idtables", {"rom": "host"}),
        ("port_idtables", {"rom": "host", "id": 8}),
        ("port_idtables", {"old": "host", "new": "host"}),
        ("port_footprint", {"rom": "donor", "fighter": "Vesper"}),
        ("port_layouts", {"rom": "donor", "fighter": "Vesper"}),
        ("port_tiles", {"rom": "donor", "fighter": "Vesper"}),
        ("port_engine_match", {"donor": "donor", "host": "host"}),
        ("port_merge_classify", {"original": "host", "hacks": ["host", "host"]}),
    ],
    "paged": ("port_games", {"rom": "host", "list": "files", "limit": 4}),
    "prompt": {"port": "first"},
    "picture": ("port_tiles", {"rom": "donor", "fighter": "Vesper", "picture": True}),
    "failing": ("port_codeblock_survey", {"rom": "absent"}),
}


@pytest.mark.parametrize("era", ERAS)
def test_a_whole_session(script, vouched_kernel, root, era):
    """One test for it all: each parallel worker would otherwise hold the session again."""
    server = vouched_kernel.command("serve", "--root", root, "--no-cache")  # so `slow` is slow
    plan = json.dumps(PLAN | {"server": server, "mode": ERAS[era]}).encode()
    printed = run_program("node", [script], folder=root, stdin=plan, environment=vouched_kernel.env)
    seen = json.loads(printed)

    assert seen["protocol"] == era
    assert set(seen["tools"]) == {call["name"] for call in seen["calls"]} == TOOLS
    answers = {}
    for call in seen["calls"]:
        name, reply = call["name"], call["reply"]
        assert not reply["isError"], reply
        assert json.loads(reply["content"][0]["text"]) == reply["structuredContent"], name
        assert "output schema" in (call["spoiled"] or {}).get("message", ""), name
        answers[name] = reply["structuredContent"]
    assert len({answer["meta"]["snapshot"] for answer in answers.values()}) == 1
    [blocker] = answers["blocker_summary"]["result"]["items"]
    assert (blocker["code"], blocker["places"]) == ("lane_open", ["throw"])
    assert answers["artifact_read_json"]["result"]["value"] == "walk"

    assert seen["cancelled"] == [{"answered": False}]
    steps = [report["progress"] for report in seen["progress"]]
    assert steps
    assert steps == sorted(set(steps))

    assert len(seen["pages"]) > 2
    assert [item for page in seen["pages"] for item in page] == seen["whole"]["result"]["items"]

    assert set(seen["prompts"]) == ROLES
    for role, prompt in seen["prompts"].items():
        packet = prompt["messages"][0]["content"]["text"].splitlines()[-1]
        assert json.loads(packet)["result"]["role"] == role

    [image] = (part for part in seen["picture"]["content"] if part["type"] == "image")
    drawn = Image.open(io.BytesIO(base64.b64decode(image["data"])))
    assert (drawn.format, image["mimeType"]) == ("PNG", "image/png")
    assert len(drawn.getcolors()) > 1

    assert seen["failure"]["isError"]
    assert json.loads(seen["failure"]["content"][0]["text"])["error"]["code"] == "bad_argument"
    assert seen["unknown"]["code"] == -32602
    assert seen["exit"] == [0, None]  # by itself, before the client turned to a signal


def test_the_lock_pins_each_package_and_names_no_registry():
    packages = json.loads(Path(__file__).with_name("package-lock.json").read_text())["packages"]
    del packages[""]
    assert "node_modules/@modelcontextprotocol/client" in packages
    for name, package in packages.items():
        assert package["integrity"].startswith("sha512-"), name
        assert "resolved" not in package, f"{name}: use --omit-lockfile-registry-resolved"
