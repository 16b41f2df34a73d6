"""No step undoes or misses another. Each build runs on the independent 68000 core."""

import functools
from types import SimpleNamespace

import pytest

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.games.hints import Hints
from port.games.records import Game, IdTable
from port.rom.image import Image, Program
from port_controls.checks.support.running import call
from port_controls.inputs.snippets import link_snippet

pytestmark = pytest.mark.toolchain

# A turn leaves health in d1, colour in d2, the handler's number in d3 and the bonus in d4.
SOURCE = """
        .long   0xff1000
        .rept   63; .long main; .endr
main:   lea     0xff8000, a6
        bsr.w   turn
        bsr.w   first
        lea     (roster).l, a1
        move.w  (a1)+, d0
        bra.s   main
turn:   move.w  0x52(a6), d0
        add.w   d0, d0
        lea     (health).l, a0
        move.w  (a0,d0.w), d1
        move.w  0x52(a6), d0
        lsl.w   #2, d0
        lea     (colours).l, a0
        movea.l (a0,d0.w), a0
        move.w  (a0), d2
        move.w  0x52(a6), d0
        add.w   d0, d0
        move.w  moves(pc,d0.w), d0
        jsr     moves(pc,d0.w)
gift:   jsr     ({bonus}).l
spot:   {spot}
        rts
moves:  .word   walk-moves, leap-moves, leap-moves
walk:   moveq   #1, d3
        rts
leap:   moveq   #2, d3
        rts
bonus:  moveq   #7, d4
        nop; nop; nop
        rts
first:  move.w  (health).l, d1
fetch:  move.w  gravity(pc), d2
        nop
        rts
gravity: .word  9
health: .word   100, 110, 120
colours: .long  red, blue, blue
roster: .word   0, 1, 2, -1
red:    .word   0xf00
blue:   .word   0x00f
        .org    0x1000, 0xff
extra:  {extra}
        .org    0x2000, 0xff
"""
PLAIN = {"bonus": "bonus", "spot": "nop; nop; nop", "extra": ""}
NEWCOMER = '[fighters.di]\nid = 3\nlike = "Ann"\nroster = false\n'
DRIVER = 0xFF0000


@functools.cache
def linked(**changes):
    data, at = link_snippet(SOURCE.format_map(PLAIN | changes))
    program = Program.plain(data, has_vectors=True)
    colours = IdTable("colours", at["colours"], 4, "data_pointer", "data", count=3)
    cast = dict(enumerate(("Ann", "Bob", "Cy")))
    game = Game("game", "", fighters=cast, id_offset=0x52, tables=(colours,))
    labels = {f"old_{name}": address for name, address in at.items()}
    hints = Hints(free=(Range(0x1000, 0x2000),), labels=labels)
    return Rom(Image("game", "raw", program, str(changes)), game, hints), at


@pytest.fixture
def build(plan):
    def built(config, *, hack=None, steps=(), **files):
        """In `config`, old_NAME is a label of the host that never moves."""
        (rom, at), hacks = linked(), hack and {"hack": linked(**hack)[0]}
        made = plan(
            rom, 'merge = ["hack"]\n' * bool(hack) + config, files, hacks=hacks, steps=steps
        )

        def run(id, routine="turn"):
            assert made.plan.complete, made.outcome.findings
            driver = bytes.fromhex("4df900ff8000 4ef9") + at[routine].to_bytes(4)
            memory = {0: made.program.data, DRIVER: driver, 0xFF8052: id.to_bytes(2)}
            done = call(DRIVER, memory)
            assert done.returned
            return done.registers[1:6]

        blockers = [f for f in made.outcome.findings if f.severity == "blocker"]
        blockers = [(f.code, f.place) for f in blockers]
        return SimpleNamespace(run=run, blockers=blockers, codes=made.codes, **at)

    return built


def code(name, source, replaces=None):
    return f'[code.{name}]\nsource = "{source}"\n' + f'replaces = "{replaces}"\n' * bool(replaces)


def patch(at, value, size=2, name="p"):
    return f'[patches.{name}]\nat = "{at}"\nvalue = {value}\nsize = {size}\n'


OWN_TABLE = (
    "move.w 0x52(a6),d0; add.w d0,d0; move.w 1f(pc,d0.w),d5; bra.s 2f; 1: .word 5,6,7; 2: rts"
)
READS_HEALTH = "move.w 0x52(a6),d0; add.w d0,d0; lea (health).l,a0; move.w (a0,d0.w),d5; rts"
NEW_BONUS = {"bonus": "extra", "extra": "moveq #8,d4; rts"}
BETTER = code("better", "moveq #9,d4; rts", "old_bonus")


@pytest.mark.parametrize(("extra", "rows"), [(OWN_TABLE, (6, 5)), (READS_HEALTH, (110, 100))])
def test_a_hack_learns_the_new_id(build, extra, rows):
    made = build(NEWCOMER, hack={"spot": "jsr (extra).l", "extra": extra})
    assert (made.run(1)[4], made.run(3)[4]) == rows


def test_a_table_of_the_porters_own_must_have_the_new_row(build):
    assert build(NEWCOMER + code("mine", OWN_TABLE)).codes == ["id_past_table"]
    assert build(NEWCOMER + code("mine", OWN_TABLE.replace("7", "7,8"))).codes == []


def test_replaces_reaches_the_copy_of_a_table_and_the_row_that_was_lent(build):
    green = '[binaries.green]\nfile = "green"\nreplaces = "old_red"\n'
    config = NEWCOMER + green + code("crawl", "moveq #4,d3; rts", "old_walk")
    made = build(config, green=b"\x00\xf0")
    assert [made.run(id)[1:3] for id in (0, 1, 3)] == [(0xF0, 4), (0xF, 2), (0xF0, 4)]


def test_replaces_reaches_a_hack_and_what_a_hook_displaces(build):
    hook = code("idle", "rts") + '[hooks.h]\nat = "old_gift"\ncall = "idle"\n'
    assert build(BETTER + hook).run(0)[3] == 9
    calls = {"spot": "jsr (extra).l", "extra": "jsr (bonus).l; move.l d4,d5; rts"}
    assert build(BETTER, hack=calls).run(0)[3:] == (9, 9)


@pytest.mark.parametrize("calls", ["jsr old_bonus", "bsr.w old_bonus", "jsr {bonus}"])
def test_code_that_names_what_is_replaced_must_say_so(build, calls):
    helper = code("helper", calls.format_map(linked()[1]) + "; addq.w #1,d4; rts")
    config = code("better", "jmp helper", "old_bonus") + helper
    assert build(config).blockers == [("names_old_place", "code.helper")]
    assert build('keep_old = ["code.helper"]\n' + config).run(0)[3] == 8


def test_an_edit_of_a_replaced_routine_blocks_unless_that_still_runs(build):
    edit = patch("old_bonus", 0x7803)  # moveq #3,d4
    assert build(BETTER + edit).blockers == [("edits_replaced", "patches.p")]
    hook = code("idle", "rts") + '[hooks.h]\nat = "old_bonus+2"\ncall = "idle"\n'
    assert build(BETTER + hook).blockers == [("edits_replaced", "hooks.h")]
    wrapper = code("better", "jsr old_bonus; addq.w #1,d4; rts", "old_bonus")
    assert build(wrapper + edit).run(0)[3] == 4


def test_a_table_cannot_be_replaced_and_grow(build):
    made = build(NEWCOMER + '[binaries.b]\nfile = "b"\nreplaces = "old_colours"\n', b=bytes(16))
    assert made.blockers == [("edits_replaced", "tables.colours")]


def test_an_edit_of_a_moved_table_reaches_all_its_readers(build):
    health = linked()[1]["health"]

    def step(draft):
        draft.patch("mine", health + 4, b"\0\x14")

    config = NEWCOMER + patch("old_health+2", 1) + patch(f"table_{health:06x}", 2, name="q")
    made = build(config, steps=[step])
    assert [made.run(id)[0] for id in range(4)] == [2, 1, 0x14, 100]
    assert made.run(0, "first")[0] == 2  # it reads Ann's row in the old table
    both = build(config + patch("old_health", 3, name="r"))
    assert {code for code, _ in both.blockers} == {"written_twice"}


def test_what_a_move_changes_cannot_be_patched_in_the_old_place(build):
    assert build(NEWCOMER + patch("old_moves", 6)).blockers == [("edits_moved", "patches.p")]
    listed = NEWCOMER.replace("false", '"old_roster"')
    assert build(listed + patch("old_roster", 2)).blockers == []
    assert build(listed + patch("old_roster+6", 2)).blockers == [("edits_moved", "patches.p")]


def test_new_material_must_name_the_copy_of_a_table(build):
    reader = "move.w 0x52(a6),d0; lsl.w #2,d0; lea {},a0; movea.l (a0,d0.w),a0; move.w (a0),d5; rts"
    hook = NEWCOMER + '[hooks.h]\nat = "old_spot"\ncall = "read"\nchanges = ["d5"]\n'
    assert build(hook + code("read", reader.format("colours"))).run(3)[4] == 0xF00
    stale = build(hook + code("read", reader.format("old_colours")))
    assert stale.blockers == [("names_old_place", "code.read")]
    pointer = build(NEWCOMER + '[binaries.b]\nfile = "b"\n', b=stale.colours.to_bytes(4))
    assert pointer.blockers == [("names_old_place", "binaries.b")]


def test_what_a_hack_put_out_of_use_is_neither_edited_nor_called(build):
    edit, calls = patch("old_bonus", 0x7803), code("mine", "jmp old_bonus")
    assert build(edit + calls, hack=NEW_BONUS).blockers == [
        ("edits_moved", "patches.p"),
        ("names_old_place", "code.mine"),
    ]
    wraps = NEW_BONUS | {"extra": "jsr (bonus).l; addq.w #1,d4; rts"}
    assert build(edit, hack=wraps).run(0)[3] == 4


def test_nothing_jumps_into_what_a_stub_displaced(build):
    inside = linked()[1]["gift"] - 4  # the call that follows the read of `moves`
    made = build(NEWCOMER + code("mine", f"jmp {inside}"))
    assert made.blockers == [("names_old_place", "code.mine")]


def test_a_constant_that_a_hook_took_along_follows_a_later_step(plan, host):
    rom = host("303a 0006 4e71 4e75 1111", encrypted=True, free=[(0x1800, 0x1900)])
    config = code("idle", "rts") + '[hooks.h]\nat = 0x1000\ncall = "idle"\n'
    made = plan(rom, config, steps=[lambda draft: draft.patch("mine", 0x1008, b"ab", "opcode")])
    assert made.run().registers[0] == 0x6162
