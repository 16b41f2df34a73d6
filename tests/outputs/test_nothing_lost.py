"""A build loses no claim, step, file or other build, and leaks nothing to git."""

import os
import runpy
import shutil
import subprocess
import sys

import pytest

import port
from port.cli.main import main
from port.workspace.allocations import read_ledger

PATCH = '[patches.one]\nat = "0x4801"\nview = "data"\nbytes = "5a"'
SCRIPT = """
from pathlib import Path
import port
from credit_text import TEXT

HERE = Path(__file__).parent
EARLY = "early.bin"
early = (HERE / EARLY).read_bytes()

def credit(draft):
    late = (HERE / ".".join(["late", "bin"])).read_bytes()
    draft.patch("credit", 0x4800, b"by" + TEXT + early + late)

built = port.build_set(port.open_workspace(ROOT), "hack", steps=[credit])
with open(HERE / "log.txt", "a") as log:
    log.write(open(ROOT / built.result.receipt).read())
"""


def run(project, *words):
    return main([*map(str, words), "--root", str(project.root)])


def state(project):
    return port.port_brief(project.workspace, "hack").result.build_state


def claims(project):
    return {(one.owner, one.purpose) for one in read_ledger(project.root, "host").claims}


@pytest.fixture
def script(project, tmp_path_factory, monkeypatch, request):
    """Its folder, once it has built twice."""
    folder = project.root if request.param == "inside" else tmp_path_factory.mktemp("tools")
    files = {"make.py": SCRIPT, "credit_text.py": "TEXT = b'me'", "early.bin": "e", "late.bin": "l"}
    for name, text in files.items():
        (folder / name).write_text(text)
    monkeypatch.syspath_prepend(folder)
    for _ in range(2):
        runpy.run_path(str(folder / "make.py"), {"ROOT": project.root})
    yield folder
    del sys.modules["credit_text"]


@pytest.mark.parametrize("script", ["inside", "outside"], indirect=True)
def test_an_edit_to_a_step_or_to_what_it_reads_makes_the_build_stale(project, script):
    assert state(project) == "current"
    for name in ("make.py", "credit_text.py", "early.bin", "late.bin"):
        old = (script / name).read_bytes()
        (script / name).write_bytes(old + b"#")
        blockers = port.blocker_summary(project.workspace).result.blockers
        [stale] = (one for one in blockers if one.code == "build_stale")
        assert f"{name} has changed" in stale.message and "script" in stale.next
        assert port.preflight_status(project.workspace).result.pins[0].name.endswith(name)
        (script / name).write_bytes(old)


def test_a_step_in_no_file_is_never_known_to_be_current(project):
    project.build(eval("lambda draft: None"))
    gaps = port.blocker_summary(project.workspace).coverage.not_examined
    assert any(gap.needed and "no file holds <lambda>" in gap.why for gap in gaps)


def test_the_config_alone_does_not_drop_a_step(project, capsys):
    project.build(project.poke(0x4800, b"ab"))
    before = project.snapshot()
    assert run(project, "build", "hack") == run(project, "build", "hack", "--force") == 1
    assert "own_steps_left_out" in capsys.readouterr().out
    assert project.snapshot() == before
    assert run(project, "build", "hack", "--drop-steps") == 0
    assert project.built() == project.files


def test_a_claim_by_hand_outlives_a_build_of_its_owners_name(project):
    mine = "--owner", "rogue", "--purpose", "patches.one"
    assert run(project, "ledger", "host", "--claim", "0x4800:0x4802", *mine) == 0
    project.config("rogue")
    assert project.build(name="rogue").result.written
    assert claims(project) == {("rogue", "patches.one")}
    assert port.port_brief(project.workspace, "rogue").result.build_state == "current"
    project.config("rogue", PATCH)
    [stop] = project.build(name="rogue").findings
    assert "--release rogue --purpose patches.one" in stop.next


def test_comments_in_a_ledger_stay(project):
    project.config("hack", PATCH)
    project.build()
    ledger = project.root / "ledgers/host.toml"
    ledger.write_text(ledger.read_text().replace("},", '}, # the "one" # byte') + "# ask Ann\n")
    project.config("hack", PATCH.replace("4801", "4803"))
    project.build()
    assert '# the "one" # byte\n  { space = "program", start = 0x004803' in ledger.read_text()
    project.config("hack")
    project.build()
    assert [ledger.read_text().count(text) for text in ("# byte", "Ann", "Written")] == [1, 1, 1]


def test_two_configs_cannot_have_one_id(project, tmp_path_factory):
    def elsewhere(name, text=""):
        path = tmp_path_factory.mktemp("try") / f"{name}.toml"
        path.write_text(f'format = 1\nhost = "host"\n{text}')
        return path

    first = elsewhere("trial", PATCH)
    assert project.build(name=first).result.written
    before = project.snapshot()
    for other in (elsewhere("trial"), elsewhere("TRIAL"), elsewhere("hack")):
        with pytest.raises(port.PortError, match="would both be the build"):
            project.build(name=other, force=True)
    assert project.snapshot() == before
    shutil.move(first, project.root / "builds")
    assert project.build(name="trial").result.written


def test_a_build_does_not_replace_the_set_of_another(project):
    project.build()
    project.config("other", PATCH)
    before = project.snapshot()
    with pytest.raises(port.PortError, match=r"the set that hack built.*out/other/mvsc\.zip"):
        project.build(name="other")
    assert project.snapshot() == before
    assert run(project, "build", "other", "--force") == run(project, "build", "other") == 0
    assert run(project, "build", "hack") == 2


def test_a_file_that_no_build_wrote_is_replaced_only_by_force(project):
    project.out.parent.mkdir()
    project.out.write_text("mine")
    before = project.snapshot()
    assert run(project, "build", "hack") == 2
    assert project.snapshot() == before
    assert run(project, "build", "hack", "--force") == 0
    mra = project.out.with_suffix(".mra")
    mra.write_text(edited := mra.read_text().replace("Button 1", "Jab"))
    project.build()
    assert mra.read_text() == edited


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_stages_no_set_wherever_it_goes(project):
    def git(*words):
        env = {"PATH": os.environ["PATH"]}
        return subprocess.check_output(["git", *words], cwd=project.root, env=env, text=True)

    git("init", "-q")
    project.config("hack", f'out = "release/v1/mvsc.zip"\n{PATCH}')
    project.build()
    git("add", "-A")
    assert git("ls-files", "release").split() == ["release/v1/mvsc.dat", "release/v1/mvsc.inc"]
    assert "receipts/builds/hack.json" in git("ls-files")
