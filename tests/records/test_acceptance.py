"""Contracts, candidates and the commands."""

import hashlib
import re
import tomllib
import zipfile
from pathlib import Path

import pytest

import port
from port.evidence.acceptance.judge import judge
from port.workspace.build_receipts import BUILD_FORMAT, BuildReceipt, receipt_text
from port.workspace.files import Files, candidate_sha256
from port_controls.checks.support.ledgers import Project

REVIEW = ("acceptance", "review", "first", "--by", "Ana", "--saw", "both sides")


def verdicts(project):
    one = project.judge().result
    return one.structure, one.acceptance, one.closed


def codes(project):
    return {finding.code for finding in project.judge().findings}


def test_a_well_formed_ledger_with_no_lane_closed_lists_all_52_and_fails(cli, tmp_path):
    lanes = [f"lane-{number:02}" for number in range(52)]
    Project(tmp_path, lanes)
    status, text = cli("acceptance", "first")
    assert status == 1
    assert "structure: PASS acceptance: BLOCKED 0 of 52 lanes closed" in text
    assert [lane for lane in lanes if lane not in text] == []
    status, data = cli("acceptance", "first", "--json")
    assert (status, [finding["place"] for finding in data["findings"]]) == (1, lanes)


def test_from_a_draft_to_acceptance(cli, project):
    project.contract.unlink()
    assert cli("acceptance", "draft", "first", "--candidate", "out/first/mvsc.zip")[0] == 0
    assert "exists" in cli("acceptance", "draft", "first")[1]
    first, *rest = lanes = list(project.states())
    project.run("monday", lanes, qsound_known=True)
    assert set(project.states().values()) == {"awaits_review"}
    assert cli(*REVIEW, "--run", "monday", "--accept", "--lane", first)[0] == 0
    assert cli("acceptance")[0] == 1
    cli(*REVIEW, "--run", "monday", "--accept", *(f"--lane={lane}" for lane in rest))
    status, text = cli("acceptance", "first")
    assert (status, cli("acceptance")[0]) == (0, 0)
    assert "acceptance: PASS" in text
    assert "Ana saw it in monday: both sides" in text

    cli(*REVIEW, "--run", "monday", "--reject", "--lane", first)
    items = cli("acceptance", "first", "--list", "evidence", "--json")[1]["result"]["items"]
    [review] = (item["review"] for item in items if item["standing"] == "rejected")
    assert port.acceptance(project.workspace, "first").status == "blocked"
    assert (
        cli("acceptance", "withdraw", "first", review[:4], "--by", "Ana", "--why", "slip")[0] == 0
    )
    assert port.acceptance(project.workspace, "first").status == "pass"


def test_a_draft_has_a_lane_for_each_opponent(cli, tmp_path):
    (tmp_path / "game.bin").write_bytes(bytes(0x100))
    (tmp_path / "port.toml").write_text(
        'format = 1\n[sets.game]\npath = "game.bin"\nboard = "raw"\nbase_address = 0\n'
        """game.fighters = { "0x00" = "Chun-Li", "0x01" = 'The "Boss"' }\n"""
        '[ports.first]\ndonor = "game"\nhost = "game"\nfighter = 1\n'
    )
    cli("acceptance", "draft", "first")
    lanes = tomllib.loads((tmp_path / "contracts/first.toml").read_text())["lanes"]
    assert [lane["id"] for lane in lanes[-2:]] == ["versus-chun-li", "versus-the-boss"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("acceptance", "second"), "Try first"),
        (("acceptance", "draft", "../up", "--candidate", "a.zip"), "not an id"),
        ((*REVIEW, "--accept", "--run", "none", "--lane", "walk"), "no receipt"),
        ((*REVIEW, "--accept", "--run", "good", "--lane", "walk", "--lane", "fly"), "no lane"),
        ((*REVIEW, "--accept", "--run", "good", "--lane", "walk", "--saw", " "), "who saw what"),
        ((*REVIEW, "--run", "good", "--lane", "walk"), "--accept"),
    ],
)
def test_bad_input_records_nothing(cli, project, words, said):
    project.run("good", ["walk"])
    status, text = cli(*words)
    assert (status, said in text, project.ledger.exists()) == (2, True, False)


def test_an_empty_workspace_has_not_passed(cli, tmp_path):
    (tmp_path / "port.toml").write_text("format = 1\n")
    assert cli("acceptance", "--json")[1]["status"] == "not_checked"


@pytest.mark.parametrize("change", [{"program": b"other"}, {"graphics": b"other"}])
def test_a_new_candidate_reopens_its_lanes_and_the_old_one_closes_them(accepted, change):
    accepted.build(**change)
    assert set(accepted.states().values()) == {"reopened"}
    accepted.build()
    assert verdicts(accepted) == ("PASS", "PASS", 2)


def test_a_candidate_is_the_same_in_any_container(project, tmp_path):
    with zipfile.ZipFile(project.candidate) as archive:
        archive.extractall(tmp_path / "loose")
    files = Files(tmp_path)
    named = candidate_sha256({"MVCE.03A": b"program", "mvc.13m": b"graphics"})
    assert files.set_sha256(project.candidate) == files.set_sha256(tmp_path / "loose") == named


def test_a_candidate_that_is_gone_ambiguous_or_unhashed_closes_nothing(accepted):
    assert judge(accepted.workspace, "first", hashing=False).result.closed == 0
    fenced = Files(accepted.root, may_read=lambda _: False)
    assert judge(accepted.workspace, "first", fenced).result.closed == 0
    with zipfile.ZipFile(accepted.candidate, "a") as archive:
        archive.writestr("MVC.13M", b"graphics")
    assert "two files of one name" in accepted.judge().result.candidate.why_unknown
    accepted.candidate.unlink()
    assert verdicts(accepted) == ("PASS", "BLOCKED", 0)
    assert "candidate_unknown" in codes(accepted)


def test_a_reader_that_is_kept_sees_every_change(accepted, monkeypatch):
    monkeypatch.setattr("port.core.read._TICK", 0)  # as if the files were old
    files = Files(accepted.root)
    assert judge(accepted.workspace, "first", files).status == "pass"
    accepted.retain("good", "input", "longer than before")
    assert judge(accepted.workspace, "first", files).result.closed == 0


@pytest.mark.parametrize("line", ["", 'candidate = "first"', 'candidate = "out/first/mvsc.zip"'])
def test_the_set_that_a_failed_rebuild_left_behind_is_not_accepted(project, line):
    project.contract.write_text(re.sub("candidate.*", line, project.contract.read_text()))
    project.write("builds/first.toml", "as built")
    receipt = BuildReceipt(
        *(BUILD_FORMAT, "first", "1", "builds/first.toml", hashlib.sha256(b"as built").hexdigest()),
        *("host", "cps2", "mvsc", "out/first/mvsc.zip"),
        *(Files(project.root).set_sha256(project.candidate), "0" * 64, ()),
    )
    project.write("receipts/builds/first.json", receipt_text(receipt))
    project.run("good", ["walk", "throw"])
    project.review("good", "walk", "throw")
    assert verdicts(project) == ("PASS", "PASS", 2)
    project.write("builds/first.toml", "edited since")
    assert (verdicts(project), codes(project)) == (("PASS", "BLOCKED", 2), {"candidate_outdated"})
    project.build(program=b"another build's")
    assert "candidate_replaced" in codes(project)


def test_comments_and_line_endings_reopen_nothing(accepted):
    accepted.write(accepted.contract, f"# a remark\n{accepted.contract.read_text()}")
    for path in (accepted.contract, accepted.ledger, accepted.root / "receipts/runs/good.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert verdicts(accepted) == ("PASS", "PASS", 2)


@pytest.mark.parametrize(
    ("old", "new"), [("walk works", "it stands"), ('[[lanes]]\nid = "throw"\nexpect', "# expect")]
)
def test_a_changed_contract_reopens_every_lane(accepted, old, new):
    accepted.contract.write_text(accepted.contract.read_text().replace(old, new))
    assert set(accepted.states().values()) == {"reopened"}


@pytest.mark.parametrize(
    ("added", "said"),
    [
        ('[[lanes]]\nid = "Walk"\nexpect = "again"', "2 have the id 'walk'"),
        ('evidence = ["static_audit"]', "lanes[1].evidence[0]"),
        ('evidence = ["diagnostic_snapshot"]', "lanes[1].evidence[0]"),
        ("evidence = []", "could never close"),
        ("closed = true", "'closed' was unexpected"),
        ("[[", "not valid TOML"),
    ],
)
def test_a_bad_contract_fails_the_structure(project, added, said):
    project.contract.write_text(f"{project.contract.read_text()}{added}\n")
    assert verdicts(project) == ("FAIL", "BLOCKED", 0)
    assert said in project.judge().findings[0].message


def test_no_lanes_and_no_contract_are_not_a_pass(accepted):
    accepted.contract.write_text("format = 1\nlanes = []\n")
    assert verdicts(accepted) == ("FAIL", "BLOCKED", 0)
    accepted.contract.unlink()
    assert (verdicts(accepted), codes(accepted)) == (("FAIL", "BLOCKED", 0), {"contract_missing"})


def test_the_manuals_contract_is_well_formed(project):
    page = (Path(__file__).parents[2] / "docs/acceptance.md").read_text()
    project.contract.write_text(re.search("```toml\n(.*?)```", page, re.DOTALL)[1])
    assert verdicts(project) == ("PASS", "BLOCKED", 0)
