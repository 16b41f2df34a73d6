"""The census of RAM. What each program touches is known from its source, or by running it."""

import itertools
import random

import pytest

from port.analysis.dataflow.forward import Limits
from port.analysis.rom import Rom
from port.core.ranges import Range, merged, total
from port.games.hints import Hints
from port.rig.toolchain import assemble
from port.rom.image import Image, Program
from port.space.checksum_loops import find_checksums
from port.space.run import capacity

pytestmark = pytest.mark.toolchain
CLEAR = "lea 0xff0000,a0; move.w #0x3fff,d7; 9: clr.l (a0)+; dbra d7,9b"


def game(frame, rest="", boot=CLEAR, **hints):
    source = f"""
        .long 0xff1000, reset; .fill 62,4,0
        reset: {boot}
        main: bsr.w frame; bra.s main
        frame: {frame}
        rts
        {rest}"""
    for name in (*(f"{kind}{n}" for kind in "ad" for n in range(8)), "sp", "pc"):
        source = source.replace(name, f"%{name}")
    program = Program.plain(assemble(source), has_vectors=True)
    return Rom(Image("x.bin", "raw", program, ""), hints=Hints(**hints))


def offered(rom):
    regions = capacity(rom, ram=True).result.ram_regions
    assert sum(r.end - r.start for r in regions) == 0x10000
    return merged(Range(r.start, r.end) for r in regions if r.class_ == "seatable")


POOL = "1: clr.b 0x10(a0); lea 0x200(a0),a0"
REACHES = {
    "pool": (f"lea 0xff4000,a0; moveq #31,d7; {POOL}; dbra d7,1b", ""),
    "subq": (f"movea.l #0xff4000,a0; moveq #32,d7; {POOL}; subq.w #1,d7; bne.s 1b", ""),
    "pushed count": (f"lea 0xff4000,a0; move.w #32,-(sp); {POOL}; subq.w #1,(sp); bne.s 1b", ""),
    "nested": (f"lea 0xff4000,a0; moveq #3,d6; 2: moveq #7,d7; {POOL}; dbra d7,1b; dbra d6,2b", ""),
    "backward": ("lea 0xff8000,a0; move.w #0xfff,d7; 1: clr.l -(a0); dbra d7,1b", ""),
    "mask": ("lea 0xff4000,a0; andi.w #0xff,d0; lsl.w #6,d0; clr.w (a0,d0.w)", ""),
    "byte": ("moveq #0,d0; move.b (a3),d0; mulu #64,d0; lea 0xff4000,a0; add.l d0,a0; st (a0)", ""),
    "kept index": (
        "move.w 0xff1800,d0; lea 0xff4000,a0; clr.w (a0,d0.w); addq.w #2,d0; andi.w #0x3ffe,d0;"
        "move.w d0,0xff1800",
        "",
    ),
    "callee": ("lea 0xff4000,a2; bsr.w use", "use: clr.w 0x3ff0(a2); rts"),
    "stepping callee": (
        "lea 0xff4000,a1; moveq #31,d7; 1: bsr.w next; dbra d7,1b",
        "next: clr.w (a1); lea 0x200(a1),a1; rts",
    ),
    "saved": ("lea 0xff4000,a0; move.l a0,-(sp); sub.l a0,a0; move.l (sp)+,a1; st 0x3ff0(a1)", ""),
    "variable": (
        "move.l #0xff4000,0xff1800; bsr.w use", "use: move.l 0xff1800,a0; st 0x3ff0(a0); rts"
    ),
    "short field": ("move.w #0x8000,8(a6); movea.w 8(a6),a0; st -0x4000(a0); st -16(a0)", ""),
    "table": (
        "andi.w #4,d0; movea.l list(pc,d0.w),a0; st 0x10(a0)",
        "list: .long 0xff4000, 0xff7f00",
    ),
    "task stack": ("movea.l #0xff5000,sp; lea 0xff7f00,a0; movea.l a0,sp", ""),
    "cleared in play": ("lea 0xff4000,a0; move.w #0xfff,d7; 1: clr.l (a0)+; dbra d7,1b", ""),
}  # fmt: skip


@pytest.mark.parametrize("idiom", REACHES)
def test_what_a_base_reaches_is_spared_and_little_more(idiom):
    runs = offered(game(*REACHES[idiom]))
    assert not any(at in run for run in runs for at in (0xFF4010, 0xFF7E10, 0xFF7F10, 0xFF0F00))
    assert any(run.covers(Range(0xFFA000, 0xFFF000)) for run in runs)


@pytest.mark.parametrize(
    "frame",
    [
        "lea 0xff4000,a0; clr.w (a0,d0.w)",
        "lea 0xff4000,a0; 1: tst.b (a0)+; bne.s 1b",
        "pea 0xff4000; jsr (a3)",
        "move.l #0xff4000,0xff1800; move.l 0xff1800,a0; clr.w (a0)+; move.l a0,0xff1800",
        "lea 0xff4000,a0; moveq #1,d0; 1: clr.b (a0)+; dbra d0,1b; dbra d1,1b",
        "lea 0xff4000,a0; 2: moveq #1,d0; 1: clr.b (a0)+; dbra d0,1b; tst.b (a1); bne.s 2b",
    ],
)
def test_a_pointer_that_nothing_bounds_keeps_32_kib(frame):
    assert not any(run.overlaps(Range(0xFF4000, 0xFFC000)) for run in offered(game(frame)))


def test_only_a_loop_that_runs_once_at_boot_uses_nothing():
    assert total(offered(game("nop"))) > 0xE000
    assert total(offered(game("nop", f"wipe: {CLEAR}; rts", boot="bsr.w wipe"))) > 0xE000
    assert not offered(game(CLEAR))
    assert not offered(game("bsr.w wipe", f"wipe: {CLEAR}; rts", boot="bsr.w wipe"))
    assert not offered(game("nop", boot=CLEAR.replace("clr.l ", "move.l (a1)+,")))


def test_a_global_base_spares_its_variables_and_indexed_tables():
    frame = "clr.w -0x4000(a5); andi.w #0x1ffe,d0; clr.w 0x10(a5,d0.w); lea 0x5000(a5),a0; st (a0)"
    runs = offered(game(frame, boot=f"{CLEAR}; lea 0xff8000,a5"))
    assert not any(at in run for run in runs for at in (0xFF4000, 0xFFA00E, 0xFFD000))
    assert any(0xFF6000 in run for run in runs)


def test_a_hint_frees_what_is_doubtful_and_never_a_variable():
    rom = game("clr.w 0xff4000", free=(Range(0xFF3FF0, 0xFF4010),))
    assert [run for run in offered(rom) if run.size < 0x100] == [
        Range(0xFF3FF0, 0xFF4000),
        Range(0xFF4002, 0xFF4010),
    ]
    assert not capacity(rom).findings


def test_nothing_is_offered_where_the_stack_is_not_known():
    image = Image("x.bin", "raw", Program.plain(b"Nu", 0x1000), "")
    assert not offered(Rom(image, hints=Hints(entries=(0x1000,))))


# Whole instructions, and the first words of branches.
PIECES = [
    *("41f9 00ff4000", "43f8 9000", "4bf8 8000", "41ed 0100", "41e8 0020", "207c 00000200"),
    *("303c 8400", "7003", "7203", "0240 00ff", "d040", "e548", "4880", "1010", "3018", "d058"),
    *("b141", "d0c0", "5448", "4298", "4230 0000", "2f08", "205f", "4850", "c149", "3040"),
    *("48e7 80c4", "4cdf 2301", "2d48 0008", "206e 0008", "21c8 9000", "5478 9000", "3038 9000"),
    *("5340", "5357", "0c40 0010", "b1c9", "b050", "4a40", "4e56 fff8", "4e5e", "4e90", "2e48"),
    *("51c8", "51c9", "51c8", "6600", "6400", "6100", "6700", "4e75"),
]


@pytest.mark.parametrize("seed", range(4))
def test_any_tangle_of_pointer_code_gets_an_answer(seed):
    chance = random.Random(seed)
    for _ in range(25):
        pieces = [bytes.fromhex(piece) for piece in chance.choices(PIECES, k=30)]
        branches = [len(piece) == 2 and piece[0] in b"\x51\x61\x64\x66\x67" for piece in pieces]
        sizes = (len(piece) + 2 * goes for piece, goes in zip(pieces, branches, strict=True))
        starts = list(itertools.accumulate(sizes, initial=0x100))
        code = b"".join(
            piece + (chance.choice(starts) - at - 2).to_bytes(2, signed=True) * goes
            for piece, goes, at in zip(pieces, branches, starts, strict=False)
        )
        data = bytes.fromhex("00ff1000 00000100").ljust(0x100, b"\0") + code + b"Nu" * 0x200
        rom = Rom(Image("x.bin", "raw", Program.plain(data, has_vectors=True), ""))
        assert not any(0xFF0FFE in run for run in offered(rom))
        assert all(rom.program.range.covers(sum.covers) for sum in find_checksums(rom.survey))


def test_a_pointer_that_is_followed_too_far_may_reach_anything(monkeypatch):
    frame = f"lea 0xff4000,a0; {'tst.b (a0);' * 50} clr.b 0x3e10(a0)"
    assert any(0xFFB000 in run for run in offered(game(frame)))
    for limit, low in (("_LIMITS", Limits(20, 20, 2000, 10, 4, 64)), ("_MOST_STEPS", 20)):
        with monkeypatch.context() as patch:
            patch.setattr(f"port.space.pointer_reach.{limit}", low)
            runs = offered(game(frame))
        assert not any(at in run for run in runs for at in (0xFF7E10, 0xFFB000))
