"""Slips and wishful edits, none of which may close a lane."""

import json
import shutil

import attrs
import pytest

from port.core.errors import PortError
from port.evidence.acceptance.model import LEDGER_FORMAT, Conditions, Pin
from port.evidence.acceptance.read import read_ledger
from port.store.reviews import withdraw_review
from port.store.runs import write_run_receipt
from port.workspace.files import Files
from port.workspace.sealed import journal_line
from port_controls.checks.support.ledgers import ALL_MET, Project

LIVE = ("mvsc", "-record", "input.inp")
OPTIONS = (
    *("-autoboot_script a.lua", "-script a.lua", "-cheat", "-debug", "-state 1", "-nothrottle"),
    *("-video none", "-sound none", "-speed 4", "-playback old.inp"),
)


def reasons(project):
    return {line.code for line in project.judge().result.evidence}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def first_review(project):
    return read_ledger(Files(project.root), project.port).entries[0].record


def append_review(project, review):
    """As another tool might, without the command's checks."""
    with project.ledger.open("ab") as file:
        file.write(journal_line(review, LEDGER_FORMAT, None)[1])


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"evidence_class": "static_audit"}, "not_evidence"),
        ({"evidence_class": "diagnostic_trace"}, "not_evidence"),
        ({"evidence_class": "evidence"}, "not_evidence"),
        ({"candidate_sha256": "0" * 64}, "other_candidate"),
        ({"contract_sha256": "0" * 64}, "other_contract"),
        ({"conditions": Conditions()}, "irregular_run"),
        *(
            ({"conditions": attrs.evolve(ALL_MET, **{name: False})}, "irregular_run")
            for name in attrs.fields_dict(Conditions)
        ),
        *(({"arguments": (*LIVE, *option.split())}, "irregular_run") for option in OPTIONS),
        ({"arguments": ("mvsc",)}, "irregular_run"),
        ({"evidence_class": "evidence_replay"}, "irregular_run"),
        ({"mame_sha256": None}, "irregular_run"),
        ({"qsound_sha256": "unknown"}, "irregular_run"),
        ({"speed_percent": 900.0}, "irregular_run"),
        ({"exit_status": 3}, "run_failed"),
        ({"exit_status": None}, "run_failed"),
        ({"request": None}, "not_authorised"),
        ({"authorisation": None}, "not_authorised"),
        ({"artifacts": ()}, "artifact_missing"),
        ({"artifacts": (Pin("input", "runs/other/input", "0" * 64, 1),)}, "artifact_foreign"),
        ({"artifacts": (Pin("input", "runs/bad/../../../x", "0" * 64, 1),)}, "artifact_missing"),
    ],
)
def test_a_receipt_cannot_promote_itself(project, changes, code):
    project.run("bad", ["walk"], **changes)
    assert reasons(project) == {code}
    with pytest.raises(PortError, match="Nothing was recorded"):
        project.review("bad", "walk")


def test_a_run_counts_only_for_its_port_and_lanes(project):
    project.run("walking", ["walk"])
    project.run("theirs", ["throw"], port="second")
    for run in ("walking", "theirs"):
        with pytest.raises(PortError, match="cannot close throw"):
            project.review(run, "throw")
    assert project.states() == {"walk": "awaits_review", "throw": "open"}


def test_an_authorisation_is_for_one_request(project):
    old = project.run("old", [])
    project.run("borrowed", ["walk"], authorisation=old.authorisation)
    project.run("itself", ["walk"], request=old.request, authorisation=old.request)
    project.run("reused", ["walk"], request=old.request, authorisation=old.authorisation)
    assert [line.code for line in project.judge().result.evidence] == ["not_authorised"] * 3


@pytest.mark.parametrize(
    ("asked", "key"),
    [
        ({"lanes": ["throw"]}, "lanes"),
        ({"evidence_class": "diagnostic_snapshot"}, "evidence_class"),
        ({"candidate_sha256": "0" * 64}, "candidate_sha256"),
        ({"mame_sha256": "0" * 64}, "mame_sha256"),
    ],
)
def test_a_receipt_written_anew_must_still_agree_with_its_request(project, asked, key):
    path = project.root / "receipts/runs/run.json"
    wished = project.run("run", ["walk"])
    path.unlink()
    made = project.run("run", **{"lanes": ["walk"], **asked})
    path.unlink()
    papers = {"request": made.request, "authorisation": made.authorisation}
    write_run_receipt(project.root, attrs.evolve(wished, **papers))
    with pytest.raises(PortError, match=f"differs from its request in {key}"):
        project.review("run", "walk")


def test_a_crash_and_a_stand_in_sound_chip_are_not_hidden(accepted):
    accepted.run("crashed", ["walk"], evidence_class="diagnostic_irregular", exit_status=139)
    accepted.run("stand-in", ["walk"], qsound_known=False)
    accepted.review("stand-in", "walk")
    assert {f.code for f in accepted.judge().findings} == {"run_failed", "qsound_unknown"}


def test_a_silent_run_closes_no_lane_about_sound_and_is_doubted_for_the_rest(project):
    edit(project.contract, '"throw works"', '"throw works"\nartifacts = ["audio"]')
    kept = (project.retain("mute", "input", "mute"), project.retain("mute", "audio", "wav"))
    project.run("mute", ["walk", "throw"], artifacts=kept, audio_peak=0, input_changes=0)
    project.review("mute", "walk")
    assert project.states() == {"walk": "closed", "throw": "open"}
    assert "silent_run" in reasons(project)
    assert {"silent", "no_input"} < {f.code for f in project.judge().findings}


@pytest.mark.parametrize("lane", ['"throw works"\nartifacts = ["audio"]', '"Her Voice is right."'])
def test_a_stand_in_sound_chip_closes_no_lane_about_sound(project, lane):
    edit(project.contract, '"throw works"', lane)
    for name, known in (("stand-in", False), ("real", True)):
        kept = (project.retain(name, "input", name), project.retain(name, "audio", "wav"))
        project.run(name, ["throw"], artifacts=kept, audio_peak=9000, qsound_known=known)
    with pytest.raises(PortError, match="stand-in QSound"):
        project.review("stand-in", "throw")
    project.review("real", "throw")
    assert project.states()["throw"] == "closed"


def test_a_crash_in_any_run_blocks_that_candidate_alone(accepted):
    crash = accepted.retain("looked", "crash", "It crashed.")
    accepted.run("looked", [], evidence_class="diagnostic_snapshot", port=None, artifacts=(crash,))
    assert [(f.code, f.severity) for f in accepted.judge().findings] == [
        ("game_crashed", "blocker")
    ]
    accepted.build(b"mended")
    assert "game_crashed" not in {f.code for f in accepted.judge().findings}


def test_a_lane_may_ask_for_more(project):
    edit(project.contract, '"walk works"', '"walk works"\nevidence = ["evidence_replay"]')
    edit(project.contract, '"throw works"', '"throw works"\nartifacts = ["video"]')
    project.run("live", ["walk", "throw"])
    assert reasons(project) == {"class_not_allowed", "artifact_missing"}
    kept = (project.retain("replay", "input", "replay"), project.retain("replay", "video", "avi"))
    how = {"evidence_class": "evidence_replay", "arguments": ("mvsc", "-playback", "input.inp")}
    project.run("replay", ["walk", "throw"], artifacts=kept, **how)
    assert set(project.states().values()) == {"awaits_review"}
    project.run("blank", ["throw"], artifacts=(project.retain("blank", "video", ""),))
    with pytest.raises(PortError, match="retained no input, video"):
        project.review("blank", "throw")


@pytest.mark.parametrize("name", ["input", "snapshot", "request", "authorisation"])
def test_an_artifact_that_is_altered_gone_or_a_link_opens_the_lane(accepted, name):
    path = accepted.root / "runs/good" / name
    shutil.copy(path, accepted.root / "copy")
    path.write_text("x" * path.stat().st_size)
    assert reasons(accepted) == {"artifact_altered"}
    path.unlink()
    assert reasons(accepted) == {"artifact_missing"}
    path.symlink_to(accepted.root / "copy")
    assert set(accepted.states().values()) == {"open"}


def test_a_diagnostic_run_stays_one_when_renamed_or_edited(project):
    project.run("diagnostic-1", ["walk"], evidence_class="diagnostic_snapshot")
    path = project.root / "receipts/runs/diagnostic-1.json"
    shutil.copy(path, path.with_name("evidence-1.json"))
    edit(path, "diagnostic_snapshot", "evidence_live")
    for run, said in (("evidence-1", "renamed"), ("diagnostic-1", "edited")):
        with pytest.raises(PortError, match=said):
            project.review(run, "walk")
    assert project.states()["walk"] == "open"
    assert "receipt_unreadable" in {finding.code for finding in project.judge().findings}


def test_a_receipt_is_written_once_and_its_review_is_of_that_one(accepted):
    with pytest.raises(PortError, match="cannot write"):
        accepted.run("good", ["walk", "throw"], frames=1)
    (accepted.root / "receipts/runs/good.json").unlink()
    assert reasons(accepted) == {"receipt_unreadable"}
    accepted.run("good", ["walk", "throw"], frames=1)
    assert reasons(accepted) == {"other_review"}


def test_a_review_of_another_lane_or_candidate_closes_nothing(project):
    project.run("old", ["walk"])
    project.review("old", "walk")
    review = first_review(project)
    append_review(project, attrs.evolve(review, lane="throw"))
    assert project.states() == {"walk": "closed", "throw": "open"}
    project.build(program=b"new")
    new = project.run("new", ["walk"])
    append_review(project, attrs.evolve(review, candidate_sha256=new.candidate_sha256))
    append_review(project, attrs.evolve(review, run="new"))
    assert project.judge().result.closed == 0


def test_a_ledger_copied_from_another_port_fails_the_structure(accepted):
    second = Project(accepted.root, ["walk", "throw"], port="second")
    shutil.copy(accepted.ledger, second.ledger)
    assert (second.judge().result.structure, second.judge().result.closed) == ("FAIL", 0)


def test_a_rejection_outlasts_new_runs_and_new_contracts_but_not_a_fix(accepted):
    accepted.run("diagnostic-1", [], evidence_class="diagnostic_snapshot")
    accepted.review("diagnostic-1", "throw", accept=False)
    assert accepted.states() == {"walk": "closed", "throw": "rejected"}
    accepted.run("again", ["throw"])
    with pytest.raises(PortError, match="rejected throw"):
        accepted.review("again", "throw")
    edit(accepted.contract, "throw works", "it tries to throw")
    assert accepted.states()["throw"] == "rejected"
    edit(accepted.contract, 'id = "throw"', 'id = "toss"')
    accepted.run("renamed", ["walk", "toss"])
    accepted.review("renamed", "walk", "toss")
    assert [finding.code for finding in accepted.judge().findings] == ["rejected_lane_dropped"]
    accepted.build(program=b"fixed")
    accepted.run("fixed", ["walk", "toss"])
    accepted.review("fixed", "walk", "toss")
    assert accepted.judge().status == "pass"


def test_a_withdrawn_acceptance_no_longer_counts(accepted):
    review = accepted.judge().result.evidence[0].review
    withdraw_review(accepted.workspace, "first", review, by="Ana", why="the wrong window")
    assert accepted.states() == {"walk": "awaits_review", "throw": "closed"}
    with pytest.raises(PortError, match="already withdrawn"):
        withdraw_review(accepted.workspace, "first", review, by="Ana", why="again")


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [line.replace("rejected", "accepted") for line in lines],
        lambda lines: lines[:-1],
        lambda lines: lines[1:],
        lambda lines: [*lines[:-1], lines[-1][:40]],
        lambda lines: [*lines, json.dumps({"format": 1, "lane": "walk", "verdict": "accepted"})],
        lambda lines: [*lines, "<<<<<<< HEAD", "[]", '{"format": 1, "format": 1}'],
        lambda lines: [*lines, '{"format": 2}'],
    ],
)
def test_a_damaged_ledger_closes_nothing(accepted, damage):
    accepted.review("good", "throw", accept=False)
    accepted.ledger.write_text("\n".join(damage(accepted.ledger.read_text().splitlines())))
    one = accepted.judge().result
    assert (one.structure, one.acceptance, one.closed, one.total) == ("FAIL", "BLOCKED", 0, 2)


def test_lines_that_a_merge_reordered_or_repeated_say_the_same(accepted):
    accepted.review("good", "throw", accept=False)
    accepted.ledger.write_text("".join(accepted.ledger.read_text().splitlines(True)[::-1] * 2))
    assert accepted.states() == {"walk": "closed", "throw": "rejected"}
