"""The draft's allocator and the ledger, on a small raw host."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import port
from port.cli.main import main
from port.core.errors import ArgumentError, FormatError
from port.core.read import Snapshot
from port.plan.load import load_inputs
from port.plan.run import make_plan
from port.store.allocations import updated_text, write_ledger
from port.workspace.allocations import Claim, Ledger, parse_ledger, read_ledger


def workspace_with(folder, pool="0x1000:0x1020", reserved=()):
    image = bytes.fromhex("4e71 4e75") + b"\x55\xaa" * 0x7FE + b"\xff" * 0x20 + b"\x55\xaa" * 0x7F0
    image += b"\xff" * 0x200 + b"\x55\xaa"
    (folder / "host.bin").write_bytes(image)
    start, end = (int(edge, 16) for edge in pool.split(":"))
    reserved = [f"0x0:{start:#x}", f"{end:#x}:{len(image):#x}", *reserved]
    (folder / "port.toml").write_text(
        f'format = 1\n[sets.host]\npath = "host.bin"\nboard = "raw"\nbase_address = 0\n'
        f'sha256 = "{hashlib.sha256(image).hexdigest()}"\n'
        f'hints = {{ entries = [0], free = ["{pool}"], reserved = {json.dumps(reserved)} }}\n'
    )
    (folder / "builds").mkdir()
    for name in ("one", "two"):
        (folder / f"builds/{name}.toml").write_text('format = 1\nhost = "host"\n')
    return port.open_workspace(folder)


@pytest.fixture
def roomy(tmp_path):
    return workspace_with(tmp_path, "0x2000:0x2200")


def planned(workspace, *steps, build="one", keep=False):
    result = make_plan(load_inputs(workspace, build), steps)
    if keep:
        ledger = read_ledger(workspace.root, "host").replacing(build, result.result.claims)
        write_ledger(workspace.root, "host", ledger)
    return result


def starts(result):
    return {claim.purpose: claim.start for claim in result.result.claims}


def blockers(result):
    return [finding for finding in result.findings if finding.severity == "blocker"]


def asking(**sizes):
    return [lambda draft, n=name, s=size: draft.allocate(n, s) for name, size in sizes.items()]


def test_row_20_a_request_that_fails_names_the_largest_run(tmp_path):
    workspace = workspace_with(tmp_path, reserved=["0x1008:0x1018"])
    [stop] = blockers(planned(workspace, *asking(ten=10)))
    assert (stop.code, stop.place) == ("no_room", "ten")
    assert stop.message.endswith("has 8.")
    assert starts(planned(workspace, *asking(a=8, b=8))) == {"a": 0x1000, "b": 0x1018}


def test_row_20_five_bytes_do_not_go_into_a_claim_of_four(roomy):
    result = planned(roomy, lambda draft: draft.write("a", draft.allocate("a", 4), bytes(5)))
    assert [stop.code for stop in blockers(result)] == ["write_outside_claim"]
    assert not result.result.complete


def test_row_20_a_rebuild_keeps_every_address_that_it_can(roomy):
    first = starts(planned(roomy, *asking(a=16, b=32, c=8), keep=True))
    assert starts(planned(roomy, *asking(a=16, b=32, c=8))) == first
    again = planned(roomy, *asking(new=4, c=8, a=18, b=30), keep=True)
    assert {name for name in first if starts(again)[name] != first[name]} == {"a"}
    assert [f.place for f in again.findings if f.code == "claim_moved"] == ["a"]


def test_space_that_a_build_no_longer_asks_for_is_its_to_use(roomy):
    planned(roomy, *asking(old=0x200), keep=True)
    assert starts(planned(roomy, *asking(new=0x200))) == {"new": 0x2000}


def test_row_09_code_after_three_bytes_starts_on_a_word(roomy):
    steps = (lambda d: d.add("odd", b"abc", align=1), lambda d: d.add("code", b"Nu", "opcode"))
    assert starts(planned(roomy, *steps)) == {"odd": 0x2000, "code": 0x2004}


def test_a_block_is_placed_within_reach_or_not_at_all(roomy):
    def near(reach):
        return planned(roomy, lambda draft: draft.allocate("a", 16, align=16, within=reach))

    assert starts(near(port.Range(0x2101, 0x3000))) == {"a": 0x2110}
    assert "within reach" in blockers(near(port.Range(0, 0x200F)))[0].message


def test_builds_that_share_a_ledger_keep_clear_of_each_other(roomy):
    def patch(draft):
        draft.patch("patches.p", 0, b"Nu", "opcode")

    planned(roomy, *asking(a=16), patch, keep=True)
    result = planned(roomy, *asking(a=16), patch, build="two")
    assert starts(result) == {"a": 0x2010}
    [stop] = blockers(result)
    assert stop.code == "claimed_by_another"
    assert 'ledger = "two"' in stop.next


def test_a_block_may_be_patched_once_and_no_byte_twice(roomy):
    def steps(*places):
        patches = [lambda d, at=at: d.patch(f"p{at}", at, b"XY") for at in places]
        return planned(roomy, lambda draft: draft.add("block", b"abcdef"), *patches)

    assert [edit.data for edit in steps(0x2002).result.edits] == [b"ab", b"XY", b"ef"]
    assert [stop.code for stop in blockers(steps(0x2002, 0x2003))] == ["written_twice"]


def test_an_overlap_from_an_edit_blocks_the_ledger_and_other_builds(roomy):
    claims = [Claim("program", 0x10, 0x90, "a", "x"), Claim("program", 0x80, 0x82, "b", "y")]
    between = [Claim("tiles", 0x10, 0x90, "c", "z")]
    write_ledger(roomy.root, "host", Ledger(claims=(*claims, *between)))
    assert [finding.code for finding in port.ledger(roomy).findings] == ["claims_overlap"]
    assert port.check(roomy, "one").status == "blocked"


def test_a_ledger_about_another_program_is_refused_with_both_hashes(roomy):
    write_ledger(roomy.root, "host", Ledger(1, "0" * 64, (Claim("ids", 8, 9, "a", "x"),)))
    [stop] = blockers(port.check(roomy, "one"))
    assert "0" * 64 in stop.message
    assert roomy.sets["host"].sha256 in stop.message


@given(
    st.lists(
        st.tuples(st.sampled_from(["program", "tiles", "ids"]), st.integers(0, 1 << 24), st.text())
    )
)
def test_a_ledger_reads_back_as_written(rows):
    ledger = Ledger().replacing(
        "a", (Claim(space, at, at + 1, "a", why) for space, at, why in rows)
    )
    assert (
        parse_ledger(Snapshot("host.toml", updated_text(Path("absent"), "host", ledger).encode()))
        == ledger
    )


def test_claims_by_hand(roomy, capsys):
    def run(*words):
        status = main(["ledger", *words, "--root", str(roomy.root), "--json"])
        return status, json.loads(capsys.readouterr().out)

    mine = ("--owner", "me", "--purpose", "notes")
    assert run("host", "--claim", "0x2000:0x2010", *mine)[0] == 0
    assert "overlaps" in run("host", "--claim", "0x200f:0x2020", *mine)[1]["error"]["message"]
    run("host", "--allocate", "6", "--owner", "me", "--purpose", "more")
    [held] = run("--at", "$2015", "--list", "claims")[1]["result"]["items"]
    assert (held["start"], held["purpose"]) == ("0x002010", "more")
    assert starts(planned(roomy, *asking(a=2))) == {"a": 0x2016}
    assert run("host", "--claim", "0x0:0x2", "--owner", "one", "--purpose", "a build's")[0] == 2
    assert run("host", "--release", "me")[1]["result"]["owners"] == []


def test_concurrent_processes_lose_no_claim(roomy):
    script = """
import sys, port
from port.build import claims
for n in range(8):
    at = 16 * n + int(sys.argv[2])
    tile = port.Range(at, at + 1)
    claims.claim(port.open_workspace(sys.argv[1]), "host", "tiles", tile, "me", "x")
"""
    writers = [
        subprocess.Popen([sys.executable, "-c", script, roomy.root, str(n)]) for n in range(2)
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(read_ledger(roomy.root, "host").claims) == 16


def test_a_config_error_gives_every_key_path_at_once(roomy):
    text = 'format = 1\nhost = "hots"\nbord = 1\nledger = 4\nmerge = ["x"]\n[patches.a]\nat = 1.5\n'
    with pytest.raises(FormatError) as raised:
        port.check(roomy, text=text)
    for part in (
        "host: no set",
        "perhaps for 'board'",
        "ledger: 4",
        "merge[0]: ",
        "patches.a.at: ",
    ):
        assert part in str(raised.value)


def test_config_text_reads_no_file(roomy):
    text = 'format = 1\nhost = "host"\n[binaries.a]\nfile = "host.bin"\n'
    [stop] = blockers(port.check(roomy, text=text))
    assert "cannot name a file" in stop.message
    with pytest.raises(ArgumentError):
        port.check(roomy, "../port")
