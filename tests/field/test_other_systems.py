"""Nothing assumes Linux. No other system has been run, so these take away what others lack."""

import ast
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import port
from port.core.errors import FileError
from port.core.read import read_inside
from port.rom.containers import Container
from port.store.atomic import write_bytes

HERE = Path(__file__).parent
CONFIG = """format = 1
host = "game"
title = "Café ★"
patches.p = { at = 0x300, bytes = "1234", view = "data" }
"""


def cartridge():
    rom = bytearray(0x8000)
    rom[:8] = bytes.fromhex("00fffe00 00000200")
    rom[0x100:0x104], rom[0x200:0x202] = b"SEGA", bytes.fromhex("60fe")
    return bytes(rom)


def test_the_commands_work_without_unix_calls_or_a_default_encoding(tmp_path):
    (tmp_path / "builds").mkdir()
    (tmp_path / "builds/hack.toml").write_text(CONFIG, "utf-16", newline="\r\n")
    with zipfile.ZipFile(tmp_path / "game.zip", "w") as archive:
        archive.writestr("Jeu é/GAME.BIN", cartridge())
    lines = [
        "init game.zip",
        "identify game",
        "build hack",
        "patch create game.zip out/game.md --out hack.bps",
        "patch apply game.zip hack.bps --out patched.zip",
        "package create hack --out hack.json",
        "package apply hack.json game.zip --out again.md",
    ]
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    done = subprocess.run(
        [sys.executable, *strict, HERE / "without_unix.py"],
        input=json.dumps([line.split() for line in lines]),
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="cp1252",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [0] * len(lines), done.stderr
    warned = [line for line in done.stderr.splitlines() if ": EncodingWarning" in line]
    assert [line for line in warned if line.startswith(port.__path__[0])] == []
    built = (tmp_path / "out/game.md").read_bytes()
    assert built[0x300:0x302] == b"\x12\x34" and built == (tmp_path / "again.md").read_bytes()
    with zipfile.ZipFile(tmp_path / "patched.zip") as archive:
        assert archive.read("game.bin") == built


def lacks_an_encoding(call):
    name = getattr(call.func, "attr", getattr(call.func, "id", None))
    options = {keyword.arg: keyword.value for keyword in call.keywords}
    given = [*call.args, *options.values()]
    texts = [a.value for a in given if isinstance(a, ast.Constant) and isinstance(a.value, str)]
    if "encoding" in options:
        return False
    if name in ("open", "fdopen"):
        modes = [text for text in texts if not text.strip("rwxab+t")]
        bare = len(call.args) == isinstance(call.func, ast.Name)  # path.open(), or open(path)
        return "b" not in modes[0] if modes else bare
    if name in ("run", "Popen", "check_output"):
        return bool(options.keys() & {"text", "universal_newlines"})
    return len(call.args) < {"read_text": 1, "write_text": 2, "TextIOWrapper": 2}.get(name, 0)


def unnamed_encodings(source):
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return [call.lineno for call in calls if lacks_an_encoding(call)]


@pytest.mark.parametrize(
    "source",
    ["open(p)", "p.open()", "p.open('w')", "p.read_text()", "p.write_text(t)", "run(c, text=True)"],
)
def test_an_unnamed_encoding_is_seen(source):
    assert unnamed_encodings(source) == [1]


def test_every_text_read_or_write_names_its_encoding():
    tops = ("lib", "plugins", "controls", "benchmarks", "fuzz")
    paths = [path for top in tops for path in (HERE.parents[1] / top).rglob("*.py")]
    sources = {path: path.read_bytes() for path in paths}
    signs = (b"open(", b"_text(", b"text=True", b"TextIOWrapper(", b"universal_newlines")
    likely = {path: text for path, text in sources.items() if any(s in text for s in signs)}
    found = [(path, line) for path, text in likely.items() for line in unnamed_encodings(text)]
    assert likely and found == []


@pytest.mark.parametrize("read", ["text", "archive"])
def test_without_o_nofollow_a_file_swapped_for_a_link_is_caught(tmp_path, monkeypatch, read):
    path, other, real_open = tmp_path / "a.zip", tmp_path / "other.zip", os.open
    for one in (path, other):
        with zipfile.ZipFile(one, "w") as archive:
            archive.writestr("a.03", one.name)

    def swapping(*arguments):
        path.unlink()
        path.symlink_to(other)
        return real_open(*arguments)

    member = Container(path).members[0]
    with monkeypatch.context() as patch, pytest.raises(FileError, match="changed"):
        patch.delattr(os, "O_NOFOLLOW", raising=False)
        patch.setattr(os, "open", swapping)
        read_inside(tmp_path, "a.zip") if read == "text" else member.read()


@pytest.mark.parametrize(("refusals", "kept"), [(2, b"new"), (99, b"old")])
def test_a_file_that_windows_holds_open_is_waited_for_or_named(
    tmp_path, monkeypatch, refusals, kept
):
    path, real_replace, tries = tmp_path / "set.zip", Path.replace, []
    path.write_bytes(b"old")

    def replace(new, target):
        tries.append(target)
        if len(tries) <= refusals:
            raise PermissionError(13, "Access is denied")
        return real_replace(new, target)

    monkeypatch.setattr(Path, "replace", replace)
    try:
        write_bytes(path, b"new")
    except FileError as error:
        assert kept == b"old" and "Close MAME" in error.remedy
    assert [one.read_bytes() for one in tmp_path.iterdir()] == [kept]
