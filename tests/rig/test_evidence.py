"""Evidence runs in real MAME under Xvfb. Nobody looks: whoever signs here is a test fixture."""

import functools
import hashlib
import json
import shutil
import subprocess
import sys
import time

import pytest

from port.evidence.acceptance.judge import judge
from port.rig import emulator, evidence, session
from port.rig.programs import MAME, find_program
from port.workspace.port_toml import open_workspace
from port_controls import samples

pytestmark = pytest.mark.mame
FIXTURE = "test fixture"
AT_ANY_PACE = """
from port.cli.main import main
from port.rig import conditions
conditions.SLOWEST = 0
raise SystemExit(main())"""
HASHED = functools.cache(emulator.binary_sha256)


@pytest.fixture(autouse=True)
def mame_hashed_once(monkeypatch):
    """It is 350 MB. A run in its own interpreter still hashes it afresh."""
    for module in ("request", "evidence"):
        monkeypatch.setattr(f"port.rig.{module}.binary_sha256", HASHED)


def ask(cli, *how):
    return cli("rig", "request", "first", *how)["result"]


def allow(cli, request):
    confirm = request["candidate_sha256"][:8]
    allowed = cli("rig", "authorise", request["id"], "--by", FIXTURE, "--confirm", confirm)
    assert allowed["status"] == "pass"
    return request["id"]


def review(cli, run, lane):
    saw = "Nothing: this review is a test fixture."
    words = ("--run", run, "--lane", lane, "--accept", "--by", FIXTURE, "--saw", saw)
    return cli("acceptance", "review", "first", *words)


def lanes(workspace):
    return {lane.id: lane.state for lane in judge(open_workspace(workspace), "first").result.lanes}


def blockers(answer):
    return {f["code"]: f["message"] for f in answer["findings"] if f["severity"] == "blocker"}


def receipt(workspace, run):
    return json.loads((workspace / f"receipts/runs/{run}.json").read_text())


@pytest.fixture
def isolated(monkeypatch):
    """For refusals, which need no new interpreter each."""
    monkeypatch.setattr(evidence, "is_isolated", lambda: True)


@pytest.fixture
def carry_out(cli, workspace, desktop, promptly, monkeypatch):
    """Request, authorise and run, as a porter does.

    A run that the machine held up is repeated without the lower limit on its speed, which
    test_conditions.py covers.
    """
    scratch = workspace / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # neither may reach MAME
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")

    def run(how, *options, keys=(), blocked=()):
        for python in (("-m", "port"), ("-I", "-c", AT_ANY_PACE)):
            name = allow(cli, ask(cli, *how))
            command = [*promptly, sys.executable, *python, "rig", "run", name, *options]
            with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as rig:
                while keys and rig.poll() is None and not playing(scratch):
                    time.sleep(0.02)
                for key in keys:
                    press = f"mousemove 200 150 keydown {key} sleep 0.1 keyup {key}"
                    subprocess.run([*promptly, "xdotool", *press.split()], check=True)
                answer = json.loads(rig.communicate()[0])
            if "Close other programs." not in (finding["next"] for finding in answer["findings"]):
                break
        assert list(blockers(answer)) == list(blocked), blockers(answer)
        assert list(scratch.iterdir()) == []
        return name

    return run


def playing(scratch):
    return any(wav.stat().st_size > 50_000 for wav in scratch.glob("portkernel-rig-*/audio.wav"))


def test_a_lane_closes_by_request_authorisation_run_and_review(
    cli, workspace, carry_out, isolated, host_files
):
    own = '<port type="START1"><newseq type="standard">KEYCODE_Y</newseq></port>'
    own += '<port type="UI_PAUSE"><newseq type="standard">KEYCODE_P</newseq></port>'
    (workspace / "own.cfg").write_text(
        f"<mameconfig><system><input>{own}</input></system></mameconfig>"
    )
    # Unthrottling, pausing, the menu and a reset would each spoil the run, if their keys worked.
    keys = ("F10", "p", "Tab", "shift+F3", "y")
    live = carry_out(("--live", "--seconds", 2), "--keymap", "own.cfg", keys=keys)
    written = receipt(workspace, live)
    assert (written["evidence_class"], written["lanes"]) == ("evidence_live", ["select"])
    assert all(written["conditions"].values())
    assert written["frames"] in (120, 121)  # two seconds at 59.637 Hz
    with find_program(MAME).open("rb") as binary:
        assert written["mame_sha256"] == hashlib.file_digest(binary, "sha256").hexdigest()
    assert written["qsound_sha256"] == hashlib.sha256(host_files["dl-1425.bin"]).hexdigest()
    assert written["qsound_known"] is False
    assert "audio" in {pin["role"] for pin in written["artifacts"]}
    assert written["audio_peak"] == 0  # the sample has no sound program
    assert str(workspace) not in json.dumps(written)
    report = json.loads((workspace / "runs" / live / "report.json").read_text())
    assert report["observed"]["input_changes"] >= 2
    assert lanes(workspace) == {"select": "awaits_review", "again": "open"}

    assert "error" not in review(cli, live, "select")
    assert lanes(workspace) == {"select": "closed", "again": "open"}
    assert "run already" in cli("rig", "run", live)["error"]["message"]

    again = carry_out(("--lane", "again", "--replay", f"runs/{live}/input.inp"))
    assert receipt(workspace, again)["evidence_class"] == "evidence_replay"
    last = [(workspace / "runs" / run / "snapshot-0000.png").read_bytes() for run in (live, again)]
    assert last[0] == last[1]
    assert "error" not in review(cli, again, "again")
    assert lanes(workspace) == {"select": "closed", "again": "closed"}

    (workspace / "out/mvsc/mvc.11m").write_bytes(b"\1" + host_files["mvc.11m"][1:])
    assert lanes(workspace) == {"select": "reopened", "again": "reopened"}


def test_a_run_in_which_the_game_crashes_blocks_the_port(cli, workspace, carry_out):
    program = bytearray(samples.program(samples.HOST))
    program[0x68:0x6C] = (0x401).to_bytes(4)  # the vertical blank's vector
    for name, data in samples.files_with(samples.HOST, bytes(program)).items():
        (workspace / "out/mvsc" / name).write_bytes(data)
    run = carry_out(("--live", "--seconds", 2), blocked=["game_crashed"])
    assert "address error" in (workspace / "runs" / run / "crash.txt").read_text()
    assert "crashed" in review(cli, run, "select")["error"]["message"]
    assert "game_crashed" in blockers(cli("acceptance", "first"))


def test_a_mame_that_ignores_its_options_is_caught(cli, workspace, desktop, isolated, monkeypatch):
    """The receipt would list the right options. The process has no window, device or throttle."""
    start = subprocess.Popen

    def disobedient(command, **settings):
        if "-wavwrite" in command:
            command = [*command, "-video", "none", "-audiodriver", "dummy", "-speed", "2"]
            command += ["-videodriver", "dummy"]
        return start(command, **settings)

    name = allow(cli, ask(cli, "--live", "--seconds", 3))
    monkeypatch.setattr(session.subprocess, "Popen", disobedient)
    answer = cli("rig", "run", name)
    unmet = {"window", "sound", "no_script", "no_memory_write"}
    if not 90 <= (answer["result"]["observed"]["speed_percent"] or 0) <= 105:  # unless held up
        unmet.add("throttled")
    written = receipt(workspace, name)
    assert {key for key, met in written["conditions"].items() if not met} >= unmet
    assert set(blockers(answer)) >= {f"unmet_{condition}" for condition in unmet}
    assert written["evidence_class"] == "diagnostic_irregular"
    assert "error" in review(cli, name, "select")
    assert lanes(workspace)["select"] == "open"


def test_each_refusal_of_a_run(cli, workspace, desktop, recording, monkeypatch):
    def refused(why, run=None):
        assert why in cli("rig", "run", run or name)["error"]["message"]
        assert not (workspace / "runs").exists()  # so the request is still good

    def changed(path, data, why):
        before = (workspace / path).read_bytes()
        (workspace / path).write_bytes(data(before))
        refused(why)
        (workspace / path).write_bytes(before)

    (workspace / "out/mvsc/dl-1425.bin").rename("qsound.bin")
    (workspace / "mame").symlink_to(find_program(MAME))
    (workspace / "played.inp").write_bytes(recording([0] * 130))
    request = ask(cli, "--replay", "played.inp", "--qsound", "qsound.bin", "--mame", "mame")
    name = request["id"]
    with pytest.raises(session.RigRefused, match="isolated interpreter"):
        evidence.run_evidence(open_workspace(workspace), name)
    monkeypatch.setattr(evidence, "is_isolated", lambda: True)
    refused("no request", "other")
    refused("not been authorised")

    def authorise(*words):
        return cli("rig", "authorise", name, *words)["error"]["message"]

    assert "no terminal" in authorise("--by", FIXTURE)
    assert "does not confirm" in authorise("--by", FIXTURE, "--confirm", "00000000")
    assert "does not confirm" in authorise("--by", FIXTURE, "--confirm", "")
    assert "needs a name" in authorise("--by", " ", "--confirm", request["candidate_sha256"])
    allow(cli, request)
    assert "already" in authorise("--by", FIXTURE, "--confirm", request["candidate_sha256"])

    asked = f"requests/{name}.json"
    changed(asked, lambda data: data.replace(b'"select"', b'"other"'), "was edited")
    changed(asked, lambda data: data + b"\n", "authorises another request")
    shutil.copy(asked, "requests/copy.json")
    refused("renamed", "copy")
    changed("contracts/first.toml", lambda data: data.replace(b"too", b"not"), "contract has")
    changed(f"requests/{name}.inp", lambda data: data + b"\0", "recording has changed")
    changed("out/mvsc/mvc.13m", lambda data: data[::-1], "candidate has changed")
    changed("qsound.bin", lambda data: b"\1" + data[1:], "QSound image has changed")
    (workspace / "mame").unlink()
    (workspace / "mame").symlink_to(shutil.which("true"))
    refused("MAME has changed")
    monkeypatch.delenv("DISPLAY")
    refused("no X display")


def test_each_refusal_of_a_request(cli, workspace):
    def refused(why, *words):
        assert why in cli("rig", "request", *words)["error"]["message"]
        assert not (workspace / "requests").exists()

    refused("has no contract", "second", "--live")
    refused("no lane walk", "first", "--live", "--lane", "walk")
    refused("does not allow evidence_live", "first", "--live", "--lane", "again")
    refused("does not allow evidence_live for again", "FIRST", "--live", "--lane", "AGAIN")
    with (workspace / "contracts/first.toml").open("a") as contract:
        contract.write('[[lanes]]\nid = "shout"\nexpect = "Her voice is right."\n')
    refused("cannot close shout", "first", "--live", "--lane", "shout")
    refused("after 1 seconds", "first", "--live", "--seconds", 1)
    (workspace / "launcher").write_text("#!/bin/sh\n")
    (workspace / "launcher").chmod(0o755)
    refused("is a script", "first", "--live", "--mame", "launcher")
    refused("carries another", "first", "--live", "--qsound", "port.toml")
    (workspace / "out/mvsc/dl-1425.bin").unlink()
    refused("no dl-1425.bin", "first", "--live")
