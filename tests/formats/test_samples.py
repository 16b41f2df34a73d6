"""What the stored samples say. If one of these fails, files that users have no longer open."""

import hashlib
import json

import attrs
import pytest

import port
from port import Range, TableHint
from port.build.package.format import Copy, Part, Write, read_package
from port.cli import demo_files
from port.cli.managed_block import with_block
from port.core.read import read_inside
from port.evidence.acceptance import read as acceptance
from port.evidence.facts.read import read_registry
from port.plan.config.build import parse_config
from port.rig.request import read_authorisation, read_request
from port.workspace.allocations import Claim, read_ledger
from port.workspace.build_receipts import read_build_receipt, stale_inputs, stale_outputs
from port.workspace.files import Files
from port.workspace.receipts import Figure, FigureTarget, Input, read_receipt
from port.workspace.retail_receipts import read_receipts

PROGRAM = "a983c2637d4702ff57a35cf33527305f5b9b5c44323cb9ab558dfbe747038299"
CANDIDATE = "b634449ef746c35c1a02271d74ad61999130335a904d4889883a5ddfe755bcd2"
CONTRACT = "eb9b075d40208dbdfc43d18758e749c2ae7884e05fdbf34eb512f2686d5b49c9"
BUILT = b"No  a game: this line stands in for a ROM. this line standsghij\n"


def has(record, **expected):
    """Only these fields, so that a later version may add others."""
    assert {key: getattr(record, key) for key in expected} == expected


def test_workspace(root):
    workspace = port.open_workspace(root)
    has(workspace.sets["line"], path="toy.bin", sha256=PROGRAM, board="raw", base_address=0x1000)
    host = workspace.sets["host"]
    has(host, set="mvsc", plugin="mvsc", symbols=("host.sym",), traces=("host.trace",))
    has(host.layout, board="cps2-wide", sizes={"program": 0x100000}, program_fill=0xFF)
    has(host.layout.files[0], name="a.03", size=0x80000, load="swapped", crc32=0x1234ABCD)
    has(workspace.recipe("host"), game={"id_step": 2})
    has(workspace.sets["hack"], base="host")
    has(workspace.ports["bob"], donor="line", fighter="Bob", host_id=4, map={"0x480": "0x4a0"})
    assert workspace.rom("line").program.read(0x1000, 3, "data") == b"Not"


def test_hints(root):
    assert port.open_workspace(root).sets["host"].hints == port.Hints(
        entries=(0x400,),
        code=(Range(0x490, 0x49E),),
        executed=(0x480,),
        data=(Range(0x1000, 0x1052),),
        tables=(TableHint(0x1000, 2, "long_pointer", 0x418, "data"),),
        pointers=(0x1020,),
        not_pointers=(0x1030,),
        reserved=(Range(0x2F00, 0x3000),),
        free=(Range(0x2000, 0x2F00),),
        reserved_tiles=(Range(0x10, 0x20),),
        free_tiles=(Range(0x100, 0x200),),
        labels={"helper": 0x480},
    )


def test_game(root):
    game = port.read_game(root)
    has(game, name="toy", fighters={0: "Ann", 2: "Bob"}, id_offset=0x52, bank_table="banks")
    has(game.tables[0], address=0x1020, stride=4, kind="data_pointer", count=2, reader=0x430)
    has(game.records["pose"].sprite, tile="tile", attributes="look", bias=0x100, bank=1)
    more = game.records["pose"].fields[4]
    has(more, at=8, type="offset", count="look", count_add=1, signed=True)
    has(more.when, field="look", mask=0x8000, equals=0)
    has(game.records["colours"], size=0x20, palettes=True, view="data")


def test_build_config(root):
    config = parse_config(read_inside(root, "builds/every-key.toml"), port.open_workspace(root))
    has(config, host="host", board="cps2-wide", ledger="wide", grow_to=0x200000, merge=("hack",))
    bob = config.fighters["bob"]
    has(bob, id=8, map={"0x480": "0x4a0", "0x490": "helper"}, fields={"0x80": "0x88"})
    has(bob, tiles=(Range(0x30, 0x32),), bank_stores={0x4B0: "follow", 0x4B8: "keep"})
    has(bob, like="Eve", masks={"0x500": "widen", "0x510": "leave"}, roster=False)
    has(bob.rows["d"], data=b"\1\2")
    has(config.fighters["ann"], fighter=0, id=None, replace="Eve", roster=True)
    has(config.sheets["hat"], cell=(32, 16), origin=(8, -4), block=(2, 1), palettes=2)
    has(config.sheets["coat"], replace=0x10, palettes=1, share_flips=False)
    has(config.binaries["blob"], align=4, at=0x2800, replaces="0x1030:0x1034")
    has(config.code["extra"], defines={"SPEED": 3}, views={".rodata": "data"}, ram=0xFF9000)
    has(config.hooks["enter"], when="after", changes=("d0", "ccr"), expect=b"\x4d\xf9")
    has(config.patches["fast"], table="speeds", id="Bob", value="blob", size=2, relative_to=0x1000)


def test_a_stored_config_builds_the_same_bytes(root):
    (root / "built/toy.bin").unlink()
    assert port.build_set(port.open_workspace(root), "toy").result.candidate_sha256 == CANDIDATE
    assert (root / "built/toy.bin").read_bytes() == BUILT


def test_allocation_ledger(root):
    claims = (
        Claim("ids", 8, 9, "Ann", "a new fighter"),
        Claim("program", 0x1000, 0x1004, "toy", "patches.no"),
        Claim("program", 0x102B, 0x103B, "toy", "patches.copy"),
        Claim("tiles", 0x100, 0x120, "Ann", "her hat"),
    )
    has(read_ledger(root, "line"), host=PROGRAM, claims=claims)
    has(
        read_ledger(root, "variables"),
        claims=(Claim("ram", 0xFFE000, 0xFFE010, "Ann", "a counter"),),
    )


def test_build_receipt(root):
    receipt = read_build_receipt(files := Files(root), "toy")
    has(receipt, config="builds/toy.toml", out="built/toy.bin", candidate_sha256=CANDIDATE)
    has(receipt.files[0], size=64, crc32=0x91BFCB1C, sha256=hashlib.sha256(BUILT).hexdigest())
    has(receipt.sets["line"], sha256=PROGRAM, files={"toy.bin": 0xF4CFAFA3})
    has(receipt.not_checked[1], what="the game in play", needed=False)
    assert stale_inputs(port.open_workspace(root), files, receipt) == []
    assert stale_outputs(files, receipt) == []


def test_a_kind_of_hint_added_later_makes_no_build_stale(root):
    later = attrs.make_class("Later", {"new": attrs.field(default=())}, (port.Hints,), frozen=True)
    workspace, files = port.open_workspace(root), Files(root)

    def stale(**more):
        entry = workspace.sets["line"]
        hints = later(**attrs.asdict(entry.hints, recurse=False), **more)
        edited = attrs.evolve(workspace, sets={"line": attrs.evolve(entry, hints=hints)})
        return stale_inputs(edited, files, read_build_receipt(files, "toy"))

    assert stale() == []
    assert stale(new=(1,)) == ["[sets.line] in port.toml has changed"]


def test_facts(root):
    registry = read_registry(Files(root))
    assert registry.faults == ()
    guess, measured, recheck = (entry.record for entry in registry.entries)
    has(guess, statement="It starts with a vowel.", tier="inferred", rom_sha256=PROGRAM)
    has(measured, statement="It starts with \u201cNo\u201d.", supersedes=("a7eac59ac4c0",))
    has(measured.probe, command="bytes", arguments=("0x1000:0x1002", "data"), value="4e6f")
    has(recheck, fact="4a0f83e87fa7", value="4e6f", recorded="2026-12-29T03:55:44Z")
    has(port.facts(port.open_workspace(root), history=True).result, current=1, superseded=1)


def test_contract(root):
    contract = acceptance.read_contract(Files(root), "toy")
    has(contract, mission="The toy says no.", candidate="toy", sha256=CONTRACT)
    has(contract.lanes[0], id="walk", evidence=("evidence_live",), artifacts=("snapshot",))
    has(contract.lanes[1], expect="It wins.", evidence=("evidence_live", "evidence_replay"))


def test_acceptance_ledger(root):
    ledger = acceptance.read_ledger(Files(root), "toy")
    assert [entry.id for entry in ledger.entries] == ["9a2684397d16", "18de229fe646"]
    has(ledger.entries[0].record, lane="walk", verdict="accepted", reviewer="Zoë", run="first")
    has(ledger.entries[1].record, saw="It froze.", contract_sha256=CONTRACT)


def test_stored_evidence_still_closes_its_lane_and_an_objection_still_counts(root):
    judged = port.acceptance(workspace := port.open_workspace(root), "toy").result
    assert judged.structure == "PASS"
    assert {lane.id: lane.state for lane in judged.lanes} == {"walk": "closed", "win": "rejected"}
    ledger = root / "acceptance/toy.jsonl"
    ledger.write_bytes(ledger.read_bytes().splitlines(keepends=True)[0])
    assert port.acceptance(workspace, "toy").result.structure == "FAIL"


def test_request_and_authorisation(root):
    request, file = read_request(root, "first")
    has(request, port="toy", lanes=("walk", "win"), system="mvsc", seconds=10, mame="tools/mame")
    has(request, candidate_sha256=CANDIDATE, contract_sha256=CONTRACT, qsound_known=True)
    assert read_authorisation(root, "first", file).json()["by"] == "Ann"


def test_run_receipt_and_report(root):
    run = acceptance.read_run(Files(root), "first")
    assert run.seal == "775c42491759b916327a65c98f22653e9b0e0bdc0d1e7ec2c28cb6fecfd0877d"
    has(run.receipt, evidence_class="evidence_live", exit_status=0, frames=600, speed_percent=99.5)
    has(run.receipt.conditions, authorised=True, no_memory_write=True)
    report = run.receipt.artifacts[2]
    has(report, role="report", path="runs/first/report.json", size=246)
    assert json.loads((root / report.path).read_bytes())["observed"]["audio_peak"] == 1200


@pytest.mark.parametrize("name", ["control.json", "controls-2/toy.json"])
def test_control_receipt(root, name):
    receipt = read_receipt(root / name)
    has(receipt, digest="22ec40a22d91a1316206825c161874a72de48a2f71c3f9613be6e3e33ac36d90")
    has(receipt, module="toy", verdict="pass", sources={"core/toy.py": "b" * 64})
    figure = Figure("lengths", 99, 100, 0.98, FigureTarget(1.0, "short"), "one is disputed")
    [control] = receipt.controls
    has(control, tier="third_party", figures=(figure,), inputs=(Input("zlib", "a" * 64, "-O2"),))
    has(control.twin.caught_by, count=50, of=100)


def test_retail_receipt(root):
    [(_, receipt)] = read_receipts(root, PROGRAM)
    has(receipt.dump, set="toy", catalogue="MAME 0.251", damaged=("a.13m",))
    has(receipt.dump.checks[0], name="checksums", verdict="fail", count=7, of=8)
    has(receipt.dump.tables[0], address=0x1020, verdict="confirmed", stride=4, view="data")


def test_package(root):
    package = read_package(root / "every-key.package.json")
    has(package, build="bob", host="host", board="cps2-wide", title="Bob joins", grow_to=0x200000)
    has(package.sets["host"], set="mvsc", files={"a.03": 0x1234ABCD})
    has(package.sets["hack"], name="hack.ips", base="host")
    moved = Part(Copy("hack", "opcode", 0x490, 0x20, {2: b"\0\0\x20\x10"}))
    assert package.writes == (
        Write("opcode", 0x2000, "fighters.bob", (moved, Part(new=b"Nu"))),
        Write("gfx", 0x8000, "fighters.bob.tiles", (Part(Copy("host", "gfx", 0x1000, 0x80)),)),
    )


def test_a_stored_package_rebuilds_the_same_bytes(root):
    port.apply_package(root / "toy.package.json", [root / "toy.bin"], root / "again.bin")
    assert (root / "again.bin").read_bytes() == BUILT


def test_exported_block(root):
    rewritten = with_block((root / "notes.md").read_bytes(), "It passes.\n", "notes.md")
    assert rewritten.startswith(b"# Notes\n\n<!-- portkernel:begin")
    assert (b"It passes." in rewritten, b"blocked" in rewritten) == (True, False)


def test_record_of_the_demo(root):
    assert demo_files._written(root) == {"toy.bin": PROGRAM}
