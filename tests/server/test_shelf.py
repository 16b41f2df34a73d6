"""What the server may read, and what it keeps."""

import os
import subprocess
import sys

import py7zr

SURVEY = "port_codeblock_survey"
RTS = bytes.fromhex("4e75")
NOISY_SURVEY = """
_run_survey = run_survey
def run_survey(*arguments):
    print("surveying", flush=True)
    return _run_survey(*arguments)
"""
ENDLESS_SURVEY = """
def run_survey(program, *_):
    for done in range(10**9):
        __import__("time").sleep(0.01 if len(program.data) < 9999 else 999)
        stage("counting", done, 10**9)
"""


def cartridge():
    rom = bytearray(0x8000)
    rom[:8] = bytes.fromhex("00fffe00 00000200")
    rom[0x100:0x110] = b"SEGA MEGA DRIVE "
    rom[0x200:0x202] = bytes.fromhex("60fe")
    return bytes(rom)


def test_a_set_outside_the_root_needs_roms(kernel, root, tmp_path, add_set):
    (tmp_path / "roms").mkdir()
    (root / "link.raw").symlink_to(add_set(root, "far", RTS, tmp_path / "roms/far.raw"))
    add_set(root, "linked", RTS, root / "link.raw")
    with kernel.serve("--root", root) as server:
        states = {s["id"]: s["state"] for s in server.call("port_games")["result"]["sets"]}
        assert (states["small"], states["far"]) == ("present", "outside")
        for name in ("far", "linked"):
            assert "--roms" in server.error(SURVEY, rom=name)["remedy"]
    (tmp_path / "collection").symlink_to(tmp_path / "roms")
    with kernel.serve("--root", root, "--roms", tmp_path / "collection") as server:
        assert server.call(SURVEY, rom="far")["result"]["lists"]["instructions"] == 1


def test_sets_get_ids_without_a_workspace(kernel, tmp_path):
    for folder in ("root", "roms"):
        (tmp_path / folder).mkdir()
    (tmp_path / "root/My Game.md").write_bytes(cartridge())
    with kernel.serve("--root", tmp_path / "root", "--roms", tmp_path / "roms") as server:
        assert server.call("port_games", rom="my-game")["result"]["board"] == "megadrive"
        with py7zr.SevenZipFile(tmp_path / "roms/late.7z", "w") as archive:
            archive.writestr(cartridge(), "late.md")
        assert server.call("port_games", rom="late")["result"]["board"] == "megadrive"
        (tmp_path / os.fsdecode(b"roms/caf\xe9.zip")).touch()
        for number in range(299):
            (tmp_path / f"roms/other{number}.zip").touch()
        listing = server.call("port_games")
        assert len(server.last_line) < 8000
        assert "of 302" in listing["findings"][-1]["message"]
        assert len(server.call("port_games", list="sets", limit=500)["result"]["items"]) == 302


def test_row_30_a_rom_is_surveyed_once_until_it_changes(own_kernel, root):
    own_kernel.append("measure/survey/run.py", NOISY_SURVEY)
    with own_kernel.vouch("survey", "capacity").serve("--root", root) as server:
        page = server.call(SURVEY, rom="small", list="instructions", limit=1)["result"]["page"]
        server.call(SURVEY, rom="small", list="instructions", cursor=page["next_cursor"])
        server.call("port_capacity", rom="small")

        workspace = root / "port.toml"
        workspace.write_text(workspace.read_text().replace("[0x1000]", "[0x1008]"))
        first = server.call(SURVEY, rom="small", list="instructions")["result"]["items"]
        assert next(i["address"] for i in first if i["evidence"] == "reached") == "0x001008"
        (root / "small.raw").write_bytes(RTS)
        assert "SHA-256" in server.error(SURVEY, rom="small")["message"]
        _, printed = server.process.communicate()
    assert printed.split() == [b"surveying"] * 2  # and on stderr, not on the wire


def test_a_long_call_reports_progress_blocks_no_other_and_stops_when_cancelled(own_kernel, root):
    own_kernel.append("measure/survey/run.py", ENDLESS_SURVEY)
    with own_kernel.vouch("survey", "games").serve("--root", root) as server:
        call = {"name": SURVEY, "arguments": {"rom": "small"}, "_meta": {"progressToken": "p"}}
        server.send("tools/call", id="slow", **call)
        first, second = (server.read()["params"] for _ in range(2))
        assert (first["progressToken"], second["message"][:8]) == ("p", "counting")
        assert first["progress"] < second["progress"]

        def answer(method, **params):
            server.send(method, **params)
            return next(reply for reply in iter(server.read, None) if "id" in reply)["result"]

        assert answer("tools/list")["tools"]
        server.notify("notifications/cancelled", requestId="slow")
        # Measurements take turns, so this one is answered only if the other has really stopped.
        assert not answer("tools/call", name="port_games", arguments={"rom": "small"})["isError"]

        server.send("tools/call", id="stuck", name=SURVEY, arguments={"rom": "nops"})
        server.notify("notifications/cancelled", requestId="stuck")
        assert server.process.communicate() == (b"", b"")
        assert server.process.returncode == 0


def test_a_measurement_that_writes_is_stopped(own_kernel, root):
    target = root / "written"
    own_kernel.append("measure/survey/run.py", f"def run_survey(*_):\n  open({str(target)!r}, 'w')")
    with own_kernel.vouch("survey").serve("--root", root) as server:
        assert "read-only" in server.error(SURVEY, rom="small")["message"]
    assert not target.exists()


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
