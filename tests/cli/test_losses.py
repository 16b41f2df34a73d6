"""No output replaces a file of the user's, and git stages none that holds a game's bytes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from port.core.errors import FileError
from port.store.outputs import MARKERS, is_ours, write_output

IPS = b"PATCH\0\3\0\0\2\x12\x34EOF"
# Each command, the ending that it wants, and whether its output holds a game's bytes or art.
WRITERS = [
    ("dump game --view data", ".bin", True),
    ("labels game --format mame", ".cmd", False),
    ("rebase game --range 0x200:0x204 --to 0x1000", ".bin", True),
    ("patch apply roms/game.md fix.ips", ".md", True),
    ("patch create roms/game.md hack.bin", ".bps", False),
    ("package create mine", ".json", False),
]
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is the judge")


def git(*words):
    return subprocess.run(["git", *words], capture_output=True, text=True, check=True).stdout


def staged():
    git("init")
    git("-c", f"core.excludesFile={os.devnull}", "add", "-A")
    return set(git("ls-files", "-z").split("\0"))


@pytest.fixture
def root(cli, cartridge, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PORTKERNEL_CACHE", str(tmp_path_factory.mktemp("cache")))
    for name, data in {
        "roms/game.md": cartridge(),
        "hack.bin": cartridge(1),
        "fix.ips": IPS,
        "builds/mine.toml": b'format = 1\nhost = "game"\n',
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(data)
    assert cli("init", "roms").status == 0
    return tmp_path


@pytest.mark.parametrize(("command", "ending", "_"), WRITERS)
def test_only_an_unchanged_output_is_replaced(cli, root, command, ending, _):
    out = root / f"made{ending}"
    out.write_bytes(b"my work")
    ran = cli(*command.split(), "--out", out)
    assert (ran.status, "--force" in ran.err, out.read_bytes()) == (2, True, b"my work")
    assert cli(*command.split(), "--out", out, "--force").status != 2
    made = out.read_bytes()
    assert made != b"my work"
    write_output(out, b"another output")
    assert cli(*command.split(), "--out", out).status != 2
    assert out.read_bytes() == made
    out.write_bytes(made + b"edited")
    assert cli(*command.split(), "--out", out).status == 2
    assert out.read_bytes() == made + b"edited"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("dump hack.bin --view data", "hack.bin"),
        ("labels game --format mame --symbols names.txt", "names.txt"),
        ("patch apply roms/game.md fix.ips", "fix.ips"),
        ("dump game --view data", "roms/game.md"),
        ("package create mine", "builds/mine.toml"),
    ],
)
def test_force_replaces_no_input(cli, root, command, name):
    Path("names.txt").write_text("start = $200\n")
    before = Path(name).read_bytes()
    assert cli(*command.split(), "--out", name, "--force").status == 2
    assert Path(name).read_bytes() == before


def test_no_block_is_written_if_one_is_refused(cli, root):
    Path("b.bin").write_bytes(b"mine")
    moves = "--range 0x200:0x202 --to 0x1000 --range 0x202:0x204 --to 0x2000"
    ran = cli("rebase", "game", *moves.split(), "--out", "a.bin", "--out", "b.bin")
    assert ("--force" in ran.err, Path("a.bin").exists()) == (True, False)


def test_outside_a_workspace_a_cleared_cache_only_refuses(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTKERNEL_CACHE", str(tmp_path / "cache"))
    (out := tmp_path / "out.bin").touch()  # as mktemp leaves it
    for data in (b"first", b"second"):
        write_output(out, data)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "out.bin"]
    shutil.copy(out, tmp_path / "kept.bin")
    with pytest.raises(FileError, match="did not write it"):
        write_output(tmp_path / "kept.bin", b"third")
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(FileError, match="did not write it"):
        write_output(out, b"third")
    write_output(out, b"second")  # the same bytes lose nothing
    write_output(out, b"third")
    assert out.read_bytes() == b"third"


def test_a_link_is_the_users(root):
    write_output(root / "real.bin", b"ours")
    for name, target in (("link.bin", "real.bin"), ("broken.bin", "gone")):
        (root / name).symlink_to(target)
        with pytest.raises(FileError, match="did not write it"):
            write_output(root / name, b"new")


def test_a_moved_workspace_knows_its_outputs(root, tmp_path_factory):
    write_output(root / "a.bin", b"first")
    moved = shutil.copytree(root, tmp_path_factory.mktemp("moved") / "copy")
    assert is_ours(moved / "a.bin")


def test_a_receipt_vouches_for_what_it_names_by_hash(demo, tmp_path):
    copy = shutil.copytree(demo[0], tmp_path / "copy", ignore=shutil.ignore_patterns(MARKERS))
    outputs = [copy / "out/mvsc.zip", copy / "out/mvsc.mra"]
    assert all(map(is_ours, outputs))
    shutil.copy(copy / "roms/host/mvsc.zip", outputs[0])
    outputs[1].write_bytes(outputs[1].read_bytes() + b"<!-- mine -->")
    assert not any(map(is_ours, outputs))


@needs_git
@pytest.mark.parametrize("ignored", [None, b"", b"out/\r\n*.bin\r\n!*.bin"])
def test_git_stages_the_users_files_and_no_games_bytes(cli, root, ignored):
    if ignored is not None:  # an older workspace, or one written by hand
        Path(".gitignore").write_bytes(ignored)
    Path("art").mkdir()
    Path("art/.gitignore").write_text("!*\n")
    expected, hidden = set(), set()
    for number, (command, ending, is_game) in enumerate(WRITERS):
        for folder in ("", "art/", "new/#a [b]/"):
            name = f"{folder}!made*{number}{ending}".replace("*", "*" * (os.name != "nt"))
            assert cli(*command.split(), "--out", name).status != 2
            (hidden if is_game else expected).add(name)
            Path(mine := f"{folder}!made-mine{number}{ending}").write_text("mine")
            expected.add(mine)
    found = staged()
    assert (expected - found, hidden & found) == (set(), set())
    assert not [name for name in found if MARKERS in name]


@needs_git
def test_pictures_and_reports_are_kept_and_not_staged(cli, demo, tmp_path):
    shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
    commands = {"a.png": "picture host --range 0x0:0x10", "a.html": "report vesper"}
    for name, command in commands.items():
        Path(name).write_text("mine")
        assert cli(*command.split(), "--out", name).status == 2
        assert cli(*command.split(), "--out", name, "--force").status != 2
    Path("sheet.png").write_text("mine")
    endings = (".png", ".html", ".zip", ".mra")
    assert {name for name in staged() if name.endswith(endings)} == {"sheet.png"}


@needs_git
def test_a_repository_around_the_workspace_or_without_one_is_told_too(cli, cartridge):
    git("init")
    Path("game.md").write_bytes(cartridge())
    assert cli("dump", "game.md", "--view", "data", "--out", "dumps/a.bin").status == 0
    assert staged() == {"", ".gitignore", "game.md"}


@needs_git
def test_a_tracked_name_takes_no_games_bytes_until_it_is_asked_for(cli, root):
    assert "hack.bin" in staged()
    command = ("dump", "game", "--view", "data", "--out", "hack.bin", "--force")
    assert "git rm --cached" in cli(*command).err
    with Path(".gitignore").open("a") as file:
        file.write("!/hack.bin\n")
    assert cli(*command).status == 0


def test_nothing_is_written_if_git_cannot_be_told(cli, root):
    Path(".gitignore").write_text("mine\n", "utf-16")
    ran = cli("dump", "game", "--view", "data", "--out", "a.bin")
    assert ("UTF-8" in ran.err, Path("a.bin").exists()) == (True, False)


@needs_git
def test_init_again_hides_new_sets_and_older_runs(cli, root, cartridge):
    Path(".gitignore").write_text("out/\n")
    for name in ("roms/second.md", "runs/old/1.png", "runs/notes.md"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(cartridge(2))
    assert cli("init", "roms").status == 0
    assert {name for name in staged() if name.startswith("r")} == {"runs/notes.md"}
    before = Path(".gitignore").read_bytes()
    assert cli("init", "roms").status == 0
    assert Path(".gitignore").read_bytes() == before


@needs_git
def test_a_cache_inside_the_workspace_is_not_staged(cli, root, monkeypatch):
    before = staged()
    monkeypatch.setenv("PORTKERNEL_CACHE", str(root / "cache"))
    assert cli("survey", "game").status != 2
    assert list(root.glob("cache/*.survey"))
    assert staged() - before == {"cache/.gitignore"}
