"""The command, on workspaces where most of the page cannot be filled."""

import json
import os
import subprocess
import sys

import pytest

from port.cli.main import main
from port_controls.checks.support.ledgers import Project

PORT = '[ports.one]\ndonor = "game"\nhost = "game"\nfighter = "0x02"\nhost_id = "0x04"\n'


def write_workspace(root):
    root.mkdir(exist_ok=True)
    program = bytes.fromhex("00fffe00 00000400").ljust(0x400, b"\0") + bytes.fromhex("7000 60fe")
    (root / "game.bin").write_bytes(program.ljust(0x2000, b"\xff"))
    sets = '[sets.game]\npath = "game.bin"\nboard = "raw"\nbase_address = 0\n'
    (root / "port.toml").write_text(f"format = 1\n{sets}{PORT}")
    return root


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(write_workspace(tmp_path))
    return tmp_path


def section(root, name, port="one"):
    page = (root / "out" / f"{port}.html").read_text(encoding="utf-8")
    return page.partition(f'<section id="{name}">')[2].partition("</section>")[0]


def test_a_game_that_nobody_has_declared_still_has_its_map(root, capsys):
    assert main(["report", "ONE", "--json"]) == 1
    answer = json.loads(capsys.readouterr().out)
    assert (answer["status"], answer["result"]["holds_art"]) == ("blocked", False)
    assert answer["result"]["size"] == (root / "out/one.html").stat().st_size
    assert "<canvas" in section(root, "program")
    assert "It has no build config" in section(root, "blockers")
    assert "No id table is declared" in section(root, "tables")
    for name in ("tiles", "sprites", "relocations"):
        assert "Not shown" in section(root, name)


def test_a_missing_set_is_named_without_the_folders_of_this_machine(root):
    (root / "game.bin").unlink()
    assert main(["report", "one"]) == 1
    for name in ("blockers", "program", "tables", "tiles", "sprites", "relocations"):
        assert "game.bin" in section(root, name)
    assert root.name not in (root / "out/one.html").read_text(encoding="utf-8")


def test_the_name_of_a_file_stays_text(root):
    config = root / "port.toml"
    config.write_text(config.read_text().replace("game.bin", "<i>&amp;.bin"))
    main(["report", "one"])
    assert "&lt;i&gt;&amp;amp;.bin" in section(root, "program")
    assert "<i>" not in (root / "out/one.html").read_text(encoding="utf-8")


def test_a_broken_config_and_ledger_are_told_and_the_map_stays(root):
    for name in ("builds/one.toml", "ledgers/game.toml"):
        (root / name).parent.mkdir()
        (root / name).write_text("format = 1\n<b> = 2\n")
    assert main(["report", "one"]) == 1
    assert "config_invalid" in section(root, "blockers")
    assert "<canvas" in section(root, "program")
    assert "claims are not shown" in section(root, "program")


def test_only_closed_lanes_make_it_pass(tmp_path):
    project = Project(tmp_path, ["select"])
    project.run("run", ["select"])
    command = ["report", "first", "--root", str(tmp_path)]
    assert main(command) == 1
    assert "awaits review" in section(tmp_path, "blockers", "first")
    project.review("run", "select")
    assert main(command) == 0
    assert "<title>first: pass" in (tmp_path / "out/first.html").read_text(encoding="utf-8")


def test_the_same_workspace_gives_the_same_bytes_anywhere(root):
    other = write_workspace(root / "elsewhere é")
    main(["report", "one"])
    command = [sys.executable, "-m", "port", "report", "one", "--no-cache"]
    subprocess.run(command, cwd=other, env={**os.environ, "PYTHONHASHSEED": "1"}, check=False)
    assert (other / "out/one.html").read_bytes() == (root / "out/one.html").read_bytes()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["two"], "Try one."),
        (["one", "--out", "notes.txt"], "End the name in .html."),
        (["one", "--out", "port.toml"], "would replace"),
    ],
)
def test_bad_input_writes_nothing(root, capsys, words, said):
    assert main(["report", *words]) == 2
    assert said in capsys.readouterr().err
    assert sorted(path.name for path in root.iterdir()) == ["game.bin", "port.toml"]
