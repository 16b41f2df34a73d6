import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import attrs
import jsonschema
import pytest

import port
from port.ops.registry import OPERATIONS
from port.ops.support.declare import record_of
from port.ops.support.paging import item_types, result_schema
from port.views.result import evidence
from port_controls import samples

RAW = ("--board", "raw", "--base", "0x1000", "--entry", "$1000")
# 0x1000 jsr 0x1008; rts; 0x1008 lea 0x1010, a0; rts; 0x1010 data
CODE = bytes.fromhex("4eb900001008 4e75 41f900001010 4e75 1234")
QUESTIONS = {
    "identify": "host",
    "survey": "host",
    "read": "host --at 0x400",
    "capacity": "host --block 1000 --code-block 0x100 --donor donor --fighter vesper",
    "rebase": "host --range 0x1000:0x1100 --to 0x2000",
    "merge": "host host host",
    "rows": "host --fighter 0x08",
    "idtables": "host host",
    "discover": "host --donor donor",
    "layouts": "donor --fighter vesper",
    "footprint": "donor --fighter vesper",
    "idsafety": "host --id 0x08 --donor donor --fighter vesper",
    "match": "donor host --at 0xff5060 --field 0x210",
    "tiles": "donor --fighter basalt --host host --board cps2-wide",
    "facts": "host",
    "ledger": "host",
    "check": "vesper",
}


@pytest.fixture
def code(tmp_path):
    (tmp_path / "code.bin").write_bytes(CODE)
    return "code.bin"


def process(*words, **settings):
    command = [sys.executable, "-m", "port", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **settings)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda op: op.declared.command)
def test_each_operation_matches_its_schema_and_prints(cli, demo, operation):
    command, record = operation.declared.command, record_of(operation.function)
    words = (command, *QUESTIONS[command].split(), "--root", demo[0])
    ran = cli(*words, "--json", "--list", next(iter(item_types(record))))
    jsonschema.validate(ran.json, result_schema([record]))
    assert ran.status == (0 if ran.json["status"] == "pass" else 1)
    verdict = ran.json["status"].replace("_", " ").upper()
    assert f"{verdict} for {ran.json['coverage']['scope']} (" in cli(*words).prose


def test_the_fixed_lists_of_a_raw_image(cli, code):
    def items(name, *keys):
        ran = cli("survey", code, *RAW, "--list", name, "--limit", "0", "--json")
        return [tuple(item[key] for key in keys) for item in ran.json["result"]["items"]]

    assert items("instructions", "address", "length", "evidence") == [
        ("0x001000", 6, "reached"),
        ("0x001006", 2, "reached"),
        ("0x001008", 6, "reached"),
        ("0x00100e", 2, "reached"),
    ]
    assert items("references", "from", "to", "kind") == [
        ("0x001000", "0x001008", "call"),
        ("0x001008", "0x001010", "address"),
    ]


def test_rebase_writes_the_moved_block_but_never_over_its_input(cli, code):
    words = ("rebase", code, *RAW, "--range", "0x1000:0x1012", "--to", "0x8000")
    sites = cli(*words, "--list", "sites", "--json", "--out", "moved").json["result"]["items"]
    assert [(s["address"], s["action"]) for s in sites] == [
        ("0x001002", "rewrite"),
        ("0x00100a", "rewrite"),
    ]
    assert Path("moved").read_bytes().hex(" ", -2) == "4eb9 0000 8008 4e75 41f9 0000 8010 4e75 1234"
    assert cli(*words, "--out", code).status == 2
    assert Path(code).read_bytes() == CODE


def test_dump_gives_each_view(cli, demo):
    for view in ("opcode", "data", "gfx"):
        assert cli("dump", "host", "--root", demo[0], "--view", view, "--out", view).status == 0
    stored, decrypted = Path("data").read_bytes(), Path("opcode").read_bytes()
    assert stored == samples.program(samples.HOST)
    assert decrypted[:8] != stored[:8]
    assert Path("gfx").read_bytes() == samples.graphics(samples.HOST)


def test_identify_lists_what_is_missing_and_other_commands_refuse(cli, demo):
    with zipfile.ZipFile(demo[0] / "roms/host/mvsc.zip") as whole:
        whole.extractall("mvsc", [name for name in whole.namelist() if name != "mvsc.key"])
    ran = cli("identify", "mvsc", "--json")
    assert ran.status == 1
    assert [f["name"] for f in ran.json["result"]["files"] if f["state"] == "missing"] == [
        "mvsc.key"
    ]
    ran = cli("survey", "mvsc")
    assert ran.status == 2
    assert "mvsc.key" in ran.err


def test_asking_for_tile_regions_reads_the_tiles(cli, demo):
    ran = cli("capacity", "host", "--root", demo[0], "--list", "tile_regions", "--json")
    assert ran.json["result"]["items"][0]["start"] == "0x00000"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("survy code.bin", "invalid choice"),
        ("survey", "ROM"),
        ("survey gone.zip", "gone.zip"),
        ("survey gone", "workspace"),
        ("survey code.bin", "--board raw"),
        ("survey code.bin --board raw --base 1000", "--base"),
        ("survey code.bin --board raw --base 0 --entry main", "main"),
        ("survey code.bin --board raw --base 0 --list colours", "instructions"),
        ("survey code.bin --board raw --base 0 --cursor 5", "list"),
        ("survey code.bin --board raw --base 0 --list instructions --cursor 2", "cursor"),
        ("capacity code.bin --board raw --base 0 --block lots", "--block"),
        ("dump code.bin --board raw --base 0 --view gfx --out x", "graphics"),
        ("dump code.bin --board raw --base 0 --view data --out code.bin/x", "code.bin/x"),
        ("tiles --count 5 --board snes", "cps2-wide"),
        ("tiles --object-ram gone.bin", "gone.bin"),
        ("measure", "port.toml"),
        ("measure --donor code.bin --host code.bin --fighter 1", 'board = "raw" and base_address'),
        ("controls colours", "survey"),
        (f"survey {'x' * 300}.zip", "xxx"),
    ],
)
def test_bad_input_exits_2_with_a_message_that_scripts_can_read(cli, code, words, complaint):
    ran = cli(*words.split(), "--json")
    assert ran.status == 2
    assert complaint in ran.err
    assert ran.json["error"]["code"].startswith("bad_")


def test_text_from_files_stays_text(cli, cartridge):
    name = "[red]a\x1b[2J:smile:.md"
    Path(name).write_bytes(cartridge())
    for ran in (cli("identify", name), cli("identify", f"{name}.gone")):
        assert r"[red]a\x1b[2J:smile:.md" in ran.prose + ran.err
        assert "\x1b" not in ran.out + ran.err


def test_a_verdict_is_as_strong_as_its_weakest_module():
    strong, weak = port.Validation("a", True, "third_party"), port.Validation("b", True, "sample")
    assert evidence([strong, weak]) == "evidence tier: sample"
    assert evidence([strong, attrs.evolve(weak, validated=False)]) == "UNVALIDATED: b"


def test_a_broken_plugin_is_named_and_cannot_spoil_the_json(tmp_path):
    (tmp_path / "noisy.py").write_text("print('hello')\nraise RuntimeError('out of order')\n")
    (info := tmp_path / "noisy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[portkernel]\nnoisy = noisy\n")
    with process("plugins", "--json", env={**os.environ, "PYTHONPATH": str(tmp_path)}) as command:
        answer = json.loads(command.communicate()[0])
    states = {plugin["name"]: plugin["state"] for plugin in answer["result"]["plugins"]}
    assert (states["noisy"], states["sample_host"], command.returncode) == ("broken", "loaded", 1)
    assert "out of order" in answer["findings"][0]["message"]


@pytest.mark.parametrize("form", [(), ("--json",)])
def test_a_closed_pipe_is_quiet(tmp_path, form):
    (image := tmp_path / "nops").write_bytes(bytes.fromhex("4e71") * 5000 + bytes.fromhex("4e75"))
    with process("survey", image, *RAW, "--list", "instructions", "--limit", 0, *form) as command:
        command.stdout.read(10)
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == (b"", 141)


def test_a_config_named_by_its_path_finds_its_workspace(cli, demo):
    assert cli("check", demo[0] / "builds/vesper.toml", "--json").json["result"]["buildable"]


def test_a_bad_dump_of_object_ram_is_named(cli, tmp_path):
    (tmp_path / "odd.bin").write_bytes(b"abc")
    ran = cli("tiles", "--object-ram", "odd.bin")
    assert ran.status == 2 and "odd.bin is no dump" in ran.err


def test_blocking_sites_are_not_shown_as_a_count_of_blockers(cli, tmp_path, cartridge):
    (tmp_path / "a.md").write_bytes(cartridge())
    ran = cli("rebase", "a.md", "--range", "0x200:0x204", "--to", "0xff0000")
    assert "blocking sites 0" in ran.prose and "blocker not_rom" in ran.prose
