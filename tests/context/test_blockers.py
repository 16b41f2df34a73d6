import json

import pytest

import port
from port.cli.main import main

CONFIG = "builds/vesper.toml"


def named(project, name="vesper"):
    answer = port.blocker_summary(project.workspace, name)
    return {(one.code, place) for one in answer.result.blockers for place in one.places}


def test_an_accepted_port_passes_everywhere(accepted):
    workspace = accepted.workspace
    for tool in (
        port.blocker_summary,
        port.port_brief,
        port.evidence_matrix,
        port.preflight_status,
    ):
        assert tool(workspace, "vesper").status == "pass", tool
    assert port.harness_snapshot(workspace).result.passed == 1


def test_every_planted_blocker_is_named_and_no_other(blocked):
    assert named(blocked) == blocked.planted
    answer = port.blocker_summary(blocked.workspace)
    assert (answer.status, answer.result.total) == ("blocked", len(blocked.planted))
    efforts = [one.effort for one in answer.result.blockers]
    assert efforts == ["edit", "build", "review", "run", "debug"]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("roms/host.bin", "other!", ("set_altered", "host")),
        ("roms/host.bin", None, ("set_missing", "host")),
        ("out/vesper/host.bin", "swap", ("build_stale", "vesper")),
        ("out/vesper/host.bin", None, ("build_stale", "vesper")),
        ("receipts/builds/vesper.json", None, ("build_missing", "vesper")),
        ("receipts/builds/vesper.json", "{", ("build_missing", "vesper")),
        (CONFIG, "format = 1\nhost = 5", ("config_invalid", CONFIG)),
        (CONFIG, None, ("config_missing", CONFIG)),
        ("contracts/vesper.toml", None, ("contract_missing", "contracts/vesper.toml")),
        ("runs/accepted-once/report.json", "{}", ("lane_open", "jab")),
    ],
)
def test_one_damaged_file_blocks_an_accepted_port(project, path, text, expected):
    (project.root / path).unlink()
    if text:
        project.write(path, text)
    assert expected in named(project)
    assert port.harness_snapshot(project.workspace).status == "blocked"
    assert port.context_search(project.workspace, "done").result.hits[0].kind == "blocker"


def test_a_build_whose_space_was_given_away_is_blocked(project):
    ledger = project.root / "ledgers/host.toml"
    ledger.write_text(ledger.read_text().replace('"vesper"', '"another"'))
    brief = port.port_brief(project.workspace, "vesper")
    assert (brief.status, brief.result.build_state) == ("blocked", "stale")


def test_a_port_takes_the_blockers_of_the_one_build_that_carries_it(project):
    project.append("port.toml", '[ports.second]\ndonor = "donor"\nhost = "host"\nfighter = 4\n')
    config = 'format = 1\nhost = "host"\n[fighters.a]\nport = "second"\nid = 8\n'
    project.write("builds/both.toml", config)
    assert ("build_missing", "both") in named(project, "second")
    project.write("builds/trial.toml", config)
    assert ("build_ambiguous", "second") in named(project, "second")


def test_what_could_not_be_checked_is_no_pass(project, tmp_path):
    settings = project.root / "port.toml"
    lines = settings.read_text().splitlines()
    settings.write_text("\n".join(line for line in lines if not line.startswith("sha256")))
    assert port.blocker_summary(project.workspace).status == "not_checked"
    assert port.preflight_status(project.workspace).status == "not_checked"
    (tmp_path / "port.toml").write_text("format = 1\n")
    assert port.harness_snapshot(port.open_workspace(tmp_path)).status == "not_checked"


def test_without_hashing_preflight_finds_what_is_missing_and_never_passes(project):
    assert port.preflight_status(project.workspace, hashing=False).status == "not_checked"
    project.write("runs/accepted-once/input", "ACCEPTED-ONCE")
    assert port.preflight_status(project.workspace, hashing=False).status == "not_checked"
    worst = port.preflight_status(project.workspace).result.pins[0]
    assert (worst.name, worst.state) == ("runs/accepted-once/input", "altered")
    (project.root / "roms/donor.bin").unlink()
    quick = port.preflight_status(project.workspace, hashing=False)
    assert (quick.status, quick.result.pins[0].name) == ("blocked", "donor")


def test_the_brief_and_the_matrix_tell_what_was_seen(blocked):
    brief = port.port_brief(blocked.workspace, "vesper").result
    assert [(one.lane, one.state) for one in brief.observed] == [
        ("kick", "rejected"),
        ("jab", "closed"),
    ]
    assert (brief.closed, brief.lanes, brief.build_state) == (1, 5, "stale")
    matrix = port.evidence_matrix(blocked.workspace, "vesper", lane="jab")
    assert matrix.status == "blocked"  # though this lane is closed
    standings = [(line.run, line.standing) for line in matrix.result.evidence]
    assert standings == [("accepted-once", "no_credit"), ("latest", "closes")]


def test_the_status_command(accepted, blocked, capsys):
    assert main(["status", "--root", str(accepted.root)]) == 0
    assert "5 of 5 lanes closed" in capsys.readouterr().out
    assert main(["status", "vesper", "--root", str(blocked.root)]) == 1
    printed = capsys.readouterr().out
    assert all(code in printed and place in printed for code, place in blocked.planted)
    assert main(["status", "--root", str(blocked.root), "--json"]) == 1
    assert len(json.loads(capsys.readouterr().out)["result"]["items"]) == 5
    assert main(["status", "nobody", "--root", str(blocked.root)]) == 2
    assert "Try vesper" in capsys.readouterr().err
