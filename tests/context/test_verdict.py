"""No single edit behind an accepted port leaves any tool saying that it passes."""

import os

import pytest

import port
from port.workspace.file_index import scan

CONFIG, CONTRACT = "builds/vesper.toml", "contracts/vesper.toml"
PORT = '[ports.vesper]\ndonor = "donor"\nhost = "host"\nfighter = 4\n'
VERDICTS = (port.acceptance, port.blocker_summary, port.port_brief, port.evidence_matrix)


def replace(project, path, old, new):
    text = (project.root / path).read_text()
    assert old in text
    project.write(path, text.replace(old, new))


def name_candidate(project, path):
    replace(project, CONTRACT, "format = 1\n", f'format = 1\ncandidate = "{path}"\n')
    project.run("again", project.lanes)
    project.review("again", *project.lanes)


def codes(project):
    return {one.code for one in port.blocker_summary(project.workspace).result.blockers}


EDITS = {
    "build_stale": lambda p: replace(p, CONFIG, "4e71", "4e75"),
    "config_missing": lambda p: (p.root / CONFIG).unlink(),
    "claims_unreadable": lambda p: p.write("ledgers/host.toml", "claims = ["),
    "fighter_not_carried": lambda p: p.append("port.toml", PORT),
    "set_altered": lambda p: p.write("roms/host.bin", "other!"),
    "build_missing": lambda p: replace(p, "receipts/builds/vesper.json", '"vesper"', '"other"'),
}


@pytest.mark.parametrize("code", EDITS)
def test_one_edit_ends_every_pass(project, code):
    EDITS[code](project)
    workspace = project.workspace
    assert code in codes(project)
    assert [tool(workspace, "vesper").status for tool in VERDICTS] == ["blocked"] * 4
    assert port.acceptance(workspace, "vesper").result.acceptance == "BLOCKED"
    assert port.topic_list(workspace).status == "blocked"
    assert port.context_search(workspace, "nothing says xylophone").status == "blocked"
    intact = port.artifact_lookup(workspace, query="accepted-once report")
    assert "port_not_done" in {finding.code for finding in intact.findings}


def test_what_status_could_not_check_is_not_accepted(project):
    lines = (project.root / "port.toml").read_text().splitlines()
    project.write("port.toml", "\n".join(n for n in lines if not n.startswith("sha256")))
    judged = port.acceptance(project.workspace, "vesper")
    assert (judged.result.closed, judged.result.acceptance) == (5, "NOT_CHECKED")


def test_naming_a_copy_of_the_output_does_not_shake_the_build_off(project):
    (project.root / "host.bin").write_bytes(project.candidate.read_bytes())
    name_candidate(project, "host.bin")
    assert port.acceptance(project.workspace, "vesper").status == "pass"
    replace(project, CONFIG, "4e71", "4e75")
    assert "build_stale" in codes(project)


def test_a_plan_that_gives_other_bytes_today_makes_the_build_stale(project, monkeypatch):
    monkeypatch.setattr("port.plan.check.plan_sha256", lambda plan: "0" * 64)
    [blocker] = port.blocker_summary(project.workspace).result.blockers
    assert "gives other bytes" in blocker.message


def test_a_search_that_finds_nothing_is_no_pass(accepted):
    assert port.context_search(accepted.workspace, "xylophone").status == "not_checked"


def test_a_write_through_a_link_outside_the_workspace_is_noticed(project, tmp_path):
    os.link(project.root / "STATUS.md", tmp_path / "elsewhere.md")
    index = scan(project.root)
    assert index.holds(project.root)
    (tmp_path / "elsewhere.md").write_text("edited")
    assert not index.holds(project.root)
