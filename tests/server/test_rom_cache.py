"""What the server may read, and what it keeps."""

import os
import subprocess
import sys

import py7zr
import pytest

SURVEY = "port_codeblock_survey"
RTS = bytes.fromhex("4e75")
# What a survey does now depends on the length of the program.
ODD_SURVEY = """
_run_survey = run_survey
def run_survey(program, *arguments):
    if len(program.data) == 4:
        open(__file__ + ".written", "w")
    while len(program.data) == 6:
        __import__("time").sleep(0.01)
        stage("counting", 1, 2)
    if len(program.data) == 8:
        __import__("time").sleep(999)
    if len(program.data) == 10:
        raise KeyError("a fault")
    print("surveying", flush=True)
    return _run_survey(program, *arguments)
"""
ODD_SETS = {"writes": 2, "endless": 3, "stuck": 4, "faulty": 5}  # in words


@pytest.fixture(scope="module")
def odd(kernel, tmp_path_factory, add_set, new_root):
    """The second test that uses it ends it."""
    home = tmp_path_factory.mktemp("odd")
    copy = kernel.copied_to(home / "kernel")
    copy.append("analysis/survey/run.py", ODD_SURVEY)
    root = new_root(home / "root")
    for name, words in ODD_SETS.items():
        add_set(root, name, RTS * words)
    with copy.vouch("survey", "capacity", "games").serve("--root", root) as server:
        yield server, copy, root


def cartridge():
    rom = bytearray(0x8000)
    rom[:8] = bytes.fromhex("00fffe00 00000200")
    rom[0x100:0x110] = b"SEGA MEGA DRIVE "
    rom[0x200:0x202] = bytes.fromhex("60fe")
    return bytes(rom)


def test_a_set_outside_the_root_needs_roms(server, tmp_path, add_set):
    root = server.home / "root"
    (root / "link.raw").symlink_to(add_set(root, "far", RTS, tmp_path / "far.raw"))
    add_set(root, "linked", RTS, root / "link.raw")
    add_set(root, "allowed", RTS, server.home / "roms/allowed.raw")
    states = {s["id"]: s["state"] for s in server.call("port_games")["result"]["sets"]}
    assert (states["small"], states["far"]) == ("present", "outside")
    for name in ("far", "linked"):
        assert "--roms" in server.error(SURVEY, rom=name)["remedy"]
    assert server.call(SURVEY, rom="allowed")["result"]["lists"]["instructions"] == 1


def test_sets_get_ids_without_a_workspace(modern_server):
    server, home = modern_server, modern_server.home
    (home / "root/My Game.md").write_bytes(cartridge())
    assert server.call("port_games", rom="my-game")["result"]["board"] == "megadrive"
    with py7zr.SevenZipFile(home / "roms/late.7z", "w") as archive:
        archive.writestr(cartridge(), "late.md")
    assert server.call("port_games", rom="late")["result"]["board"] == "megadrive"
    (home / os.fsdecode(b"roms/caf\xe9.zip")).touch()
    for number in range(299):
        (home / f"roms/other{number}.zip").touch()
    listing = server.call("port_games")
    assert len(server.last_line) < 8000
    assert "of 302" in listing["findings"][-1]["message"]
    assert len(server.call("port_games", list="sets", limit=500)["result"]["items"]) == 302


def test_row_30_a_rom_is_surveyed_once_until_it_changes(odd):
    server, _, root = odd
    page = server.call(SURVEY, rom="small", list="instructions", limit=1)["result"]["page"]
    server.call(SURVEY, rom="small", list="instructions", cursor=page["next_cursor"])
    server.call("port_capacity", rom="small")

    workspace = root / "port.toml"
    workspace.write_text(workspace.read_text().replace("[0x1000]", "[0x1008]", 1))
    first = server.call(SURVEY, rom="small", list="instructions")["result"]["items"]
    assert next(i["address"] for i in first if i["evidence"] == "reached") == "0x001008"
    (root / "small.raw").write_bytes(RTS)
    assert "SHA-256" in server.error(SURVEY, rom="small")["message"]
    printed = server.process.stderr.read1()
    assert printed.split() == [b"surveying"] * 2  # and on stderr, not on the wire


def test_the_server_outlives_a_measurement_that_writes_fails_or_never_ends(odd):
    server, kernel, _ = odd
    assert "read-only" in server.error(SURVEY, rom="writes")["message"]
    assert not list(kernel.package.rglob("*.written"))
    assert server.error(SURVEY, rom="faulty")["code"] == "internal_error"

    call = {"name": SURVEY, "arguments": {"rom": "endless"}, "_meta": {"progressToken": "p"}}
    server.send("tools/call", id="slow", **call)
    first, second = (server.read()["params"] for _ in range(2))
    assert (first["progressToken"], second["message"]) == ("p", "counting: 1 of 2")
    assert first["progress"] < second["progress"]

    def answer(method, **params):
        server.send(method, **params)
        return next(reply for reply in iter(server.read, None) if "id" in reply)["result"]

    assert answer("tools/list")["tools"]
    server.notify("notifications/cancelled", requestId="slow")
    # Measurements take turns, so this one is answered only if the other has really stopped.
    assert not answer("tools/call", name="port_games", arguments={})["isError"]

    server.send("tools/call", id="stuck", name=SURVEY, arguments={"rom": "stuck"})
    server.notify("notifications/cancelled", requestId="stuck")
    assert server.process.communicate()[0] == b""
    assert server.process.returncode == 0


def test_the_audit_hook_stops_removing_spawning_and_binding(tmp_path):
    (tmp_path / "kept").write_text("kept")
    script = """
import os, socket, subprocess, sys
from port.server.audit import forbid_side_effects
forbid_side_effects()
for act in (
    lambda: os.remove("kept"),
    lambda: subprocess.run([sys.executable, "-c", ""]),
    lambda: socket.socket(socket.AF_UNIX).bind("socket"),
):
    try:
        act()
    except PermissionError:
        print(open("kept").read())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"kept"] * 3
