import re
import runpy
import shlex
import shutil
import struct
from pathlib import Path

import port
from port.cli import demo_files
from port_controls.samples import DONOR, HOST

EXAMPLE = Path(__file__).parents[2] / "examples/own_step.py"


def test_it_tells_both_ports_on_two_screens_and_points_to_init(demo):
    folder, ran = demo
    assert (ran.status, ran.err) == (0, "")
    assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*.zip")) == [
        "out/basalt-wide/mvsc.zip",
        "out/mvsc.zip",
        "roms/donor/xmvsf.zip",
        "roms/host/mvsc.zip",
    ]
    ordinary, giant = ran.prose.split("Port ")[1:]
    assert "seatable: fits" in ordinary
    assert "no row of its own: animations" in ordinary
    assert "Can draw it: cps2 (stock)" in ordinary
    assert "Cannot draw it: cps2 (stock). Can draw it: cps2-turbo, cps2-wide, cps2x." in giant
    assert len(ran.out.splitlines()) < 80
    assert "portkernel init" in ran.out.split("\n\n")[-1]


def test_it_builds_the_ordinary_fighter_and_the_giant_only_for_bit_18(demo):
    folder, ran = demo
    assert re.search(r"basalt Refused\. .* 6,696 short", ran.prose)  # 9,432 tiles, and 2,736 free
    assert re.search(r"basalt-wide .* No emulator here can run this build", ran.prose)
    assert "  mame mvsc -rompath out " in ran.out
    assert len((folder / "builds/vesper.toml").read_text().splitlines()) <= 30
    giant = port.load(folder / "out/basalt-wide/mvsc.zip", board="cps2-wide").image
    assert giant.layout.size("graphics") == 48 << 20


def test_the_example_adds_a_step_of_its_own(demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "copy"))
    Path("builds/mine.toml").write_text('format = 1\nhost = "host"\nledger = "mine"\n')
    Path("out/mvsc.zip").unlink()  # Vesper's, which another config may not replace
    assert runpy.run_path(str(EXAMPLE))["main"]("mine") == 0
    assert capsys.readouterr().out.endswith("mame mvsc -rompath out\n")

    row = port.open_workspace().rom("host").labels["palettes"]
    programs = (port.load(path).program for path in ("roms/host/mvsc.zip", "out/mvsc.zip"))
    old, new = (struct.unpack_from(">32H", p.data, p.number(row, 4, "data")) for p in programs)
    assert [colour ^ 0x0FFF for colour in new] == list(old)


def test_it_speaks_in_words_and_not_in_codes(demo):
    prose = demo[1].prose
    assert "pointers or calls to the fighter" in prose
    assert "1 use of the old id" in prose
    assert "of problem already described above" in prose
    assert not re.search(r"twin_unsure|id_mask|donor test|\((alias|folded)\)", prose)


def test_the_commands_that_it_suggests_run(cli, demo):
    lines = [line for line in demo[1].out.splitlines() if line.startswith("  portkernel measure ")]
    answers = [
        cli(*shlex.split(line, comments=True)[1:], "--root", demo[0], "--json") for line in lines
    ]
    assert [ran.status for ran in answers] == [1] * 4
    *_, enlarged, every = (ran.json["result"] for ran in answers)
    assert enlarged["tiles"]["fits"] == "yes"
    fighters = [one["result"]["fighter"] for one in every["ports"].values()]
    assert fighters == [f"{DONOR.ordinary:#04x}", f"{DONOR.giant:#04x}"]


def test_a_port_can_be_given_by_options(cli, demo):
    games = ("--donor", demo[0] / "roms/donor/xmvsf.zip", "--host", demo[0] / "roms/host/mvsc.zip")
    words = ("--fighter", "$2", "--host-id", hex(HOST.spare), "--json")
    by_id = cli("measure", "vesper", "--root", demo[0], "--json").json
    assert cli("measure", *games, *words).json == by_id
    twins = cli("measure", *games, *words, "--list", "twins").json["result"]["items"]
    assert {twin["source"] for twin in twins} == {"derived"}
    mapping = f"{twins[0]['donor']}={twins[0]['host']}"
    assert cli("measure", *games, *words, "--map", mapping).json["result"]["engine"]["given"] == 1
    assert cli("measure", *games).status == 2


def test_a_rerun_restores_what_is_missing_and_keeps_what_was_edited(cli, demo, monkeypatch):
    monkeypatch.setattr(demo_files, "BUILDS", demo_files.BUILDS[:1])  # to save time
    folder = Path(shutil.copytree(demo[0], "copy"))
    (folder / "builds/vesper.toml").write_text('format = 1\nhost = "host"\n')
    (folder / "roms/host/mvsc.zip").unlink()
    edited = (folder / "port.toml").read_text().split("# A giant")[0] + "# mine\n"
    (folder / "port.toml").write_text(edited)
    ran = cli("demo", "--out", folder)
    assert ran.status == 0
    assert "Kept as you edited them: port.toml, builds/vesper.toml" in ran.prose
    assert (folder / "port.toml").read_text() == edited
    assert (folder / "roms/host/mvsc.zip").exists()


def test_a_folder_that_is_not_its_own_is_left_alone(cli, tmp_path):
    Path("port.toml").write_text("mine")
    for out in (".", "port.toml"):
        assert cli("demo", "--out", out).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
