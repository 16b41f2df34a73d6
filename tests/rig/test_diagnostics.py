"""Diagnostic runs of a small program, whose source says what they should find."""

import json
import re
import tomllib

import numpy as np
import pytest
from PIL import Image

from port.boards.cps2.catalogue import known_set
from port.boards.cps2.regions import split_regions
from port.build.sets import write_folder
from port.rig.toolchain import assemble

pytestmark = [pytest.mark.mame, pytest.mark.toolchain]
SYSTEM = "spf2t"  # MAME loads it soonest. Its graphics, all zeros here, are solid pen 0
SOURCE = """
        .long   0xff8000, start
        .org    0x68
        .long   vblank
        .org    0x400
start:  move.w  #64, 0x400008
        move.w  #16, 0x40000a
        move.w  #0xff00, 0x914020       | palette 1 is red
        move.w  #0x3f, 0x804170
        move.w  #0x9140, 0x80410a
        move.w  #0x9000, 0x804104       | scroll 2's map, shown from column 4 and row 1
        move.w  #0x0123, 0x900000+4*(1+16*4)
        move.w  #0x0456, 0x900000+4*(1+16*3)
        move.w  #0x0004, 0x804166
        move.w  #0x0004, 0x804122
        move.w  #1, 0x8040e0
        movem.l shown, %d0-%d7
        movem.l %d0-%d7, 0x708000
        move.w  #0, 0x8040e0
        movem.l %d6-%d7, 0x708000       | the bank that is never shown
        move.w  #0x2000, %sr
idle:   stop    #0x2000
        bra.s   idle
        .org    0x600
vblank: addq.w  #1, 0xff0000
        btst    #0, 0x804001            | P1 Right
        bne.s   1f
        jsr     0x700
1:      cmpi.w  #10, 0xff0000
        bne.s   2f
        move.b  #{byte}, 0xff1234
2:      cmpi.w  #20, 0xff0000
        bne.s   3f
        move.w  #{colour}, 0x914020
        move.w  #0x9140, 0x80410a
3:      rte
        .org    0x700
        rts
        .org    0x800
shown:  .word   0xe000+64+32, 0x2000+16+48, 0x2340, 0x0101      | 2 x 1 tiles at (32, 48)
        .word   0x0000+64, 0x2000+16, 0x3000, 1                 | priority 0
        .word   0, 0x8000, 0, 0
        .word   0xe000+64, 0x2000+16, 0x4000, 1                 | after the end
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder, layout = tmp_path_factory.mktemp("builds"), known_set(SYSTEM).layout
    for name, byte, colour in (("old", 1, 0xFF00), ("new", 2, 0xF0F0)):
        program = assemble(SOURCE.format(byte=byte, colour=colour))
        files = {part.name: bytes(part.size) for part in layout.files}
        files |= split_regions(layout, {"program": program.ljust(layout.size("program"), b"\0")})
        files |= {part.name: b"\xff" * 20 for part in layout.parts("key")}
        write_folder(folder / name / SYSTEM, files)
    return folder / "old" / SYSTEM, folder / "new" / SYSTEM


def test_a_snapshot_is_kept_in_the_workspace_with_a_diagnostic_receipt(cli, builds, tmp_path):
    (tmp_path / "port.toml").write_text("format = 1\n")
    run = cli("rig", "snapshot", builds[0], "--frame", 8)["result"]["run"]
    wanted = np.zeros((224, 384, 3), np.uint8)
    wanted[48:64, 32:64, 0] = 255
    assert (np.array(Image.open(f"runs/{run['id']}/frame-000008.png")) == wanted).all()
    receipt = json.loads((tmp_path / f"receipts/runs/{run['id']}.json").read_text())
    assert receipt["evidence_class"] == "diagnostic_snapshot"
    assert not any(receipt["conditions"].values())


def test_a_trace_holds_what_input_led_to_and_the_survey_reads_it(cli, builds, tmp_path):
    # Only in its first half second, which the rig folds away before it goes on.
    cli("rig", "trace", builds[0], "--frames", 35, "--hold", "P1 Right=3:6", "--out", "t")
    lines = (tmp_path / "t/executed.tr").read_text().splitlines()
    assert len(lines) == len(set(lines))
    assert len(lines) == len(re.findall(r"(?m)^(?:\w+:)? +[a-z]", SOURCE))
    assert lines[-1].split() == ["000700:", "rts"]
    read = cli("survey", builds[0], "--trace", "t/executed.tr")
    assert any(name.endswith("executed.tr") for name in read["meta"]["inputs"])


def test_drawn_tiles_are_those_shown_and_other_commands_take_them(cli, builds, tmp_path):
    found = cli("rig", "tiles", builds[0], "--frames", 5, "--out", "t", "--list", "ranges")
    assert [tuple(item.values()) for item in found["result"]["items"]] == [
        ("0x12340", "0x12342", "sprites"),
        ("0x10000", "0x10001", "scroll2"),
        ("0x10123", "0x10124", "scroll2"),
    ]
    hints = tomllib.loads((tmp_path / "t/hints.toml").read_text())
    assert hints["reserved_tiles"] == ["0x10000:0x10001", "0x10123:0x10124", "0x12340:0x12342"]
    assert cli("tiles", "--object-ram", "t/object-ram.bin")["result"]["count"] == 2


def test_the_first_frames_at_which_two_builds_differ(cli, builds, tmp_path):
    answer = cli("rig", "diff", *builds, "--frames", 30, "--out", "d", "--list", "memory")
    found = answer["result"]
    assert answer["status"] == "blocked"
    assert found["items"] == [{"range": "0xff1234:0xff1235", "old": "01", "new": "02"}]
    # The nth interrupt comes as picture n ends, so its work shows in the next.
    assert (found["memory_frame"], found["picture_frame"]) == (11, 21)
    assert found["pixels"] == {"count": 512, "left": 32, "top": 48, "width": 32, "height": 16}
    colours = [Image.open(f"d/{name}.png").getpixel((32, 48)) for name in ("old", "new")]
    assert colours == [(255, 0, 0), (0, 255, 0)]


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (("trace",), "no workspace"),
        (("trace", "--out", "."), "already exists"),
        (("trace", "--out", "t", "--frames", 0), "cannot run 0 frames"),
        (("trace", "--out", "t", "--hold", "P1 Left"), "not an input and its frames"),
        (("trace", "--out", "t", "--replay", "other.inp"), "recorded on mvsc"),
        (("trace", "--out", "t", "--mame", "other.inp"), "not a program"),
        (("snapshot", "--out", "t", "--frame", 9, "--frames", 8), "cannot take"),
        (("tiles", "--out", "t", "--palette", 32), "no such palette"),
    ],
)
def test_bad_arguments_are_refused_before_mame_starts(cli, builds, tmp_path, recording, words, why):
    (tmp_path / "other.inp").write_bytes(recording([0] * 5))
    assert why in cli("rig", words[0], builds[0], *words[1:])["error"]["message"]
    assert not (tmp_path / "t").exists()
