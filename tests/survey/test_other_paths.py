"""What is done to a value behind a branch counts as much as what is done in straight code."""

import attrs
import pytest

from port.fighters.contents.banks import bank_field
from port.games.records import Game, IdTable
from port.study.tables.model import Table
from port.study.tables.routes import code_of

pytestmark = pytest.mark.toolchain

MASKED = "andi.w #0x6000,d1; move.w d1,(a1)+; rts"


@pytest.mark.parametrize(
    ("draw", "masks", "end"),
    [
        ("or.w d1,d2; move.w d2,(a1)+; andi.w #0x1ff,d2; rts", [], "stored"),
        (MASKED, [0x6000], "stored"),
        (f"bne far; move.w d1,(a1); rts; far: {MASKED}", [0x6000], "stored"),
        (f"move.w d1,-(sp); clr.w d1; move.w (sp)+,d1; {MASKED}", [0x6000], "stored"),
        ("and.w d4,d1; move.w d1,(a1); rts", [], "lost"),
    ],
)
def test_masks_on_a_bank(build, draw, masks, end):
    made = build(
        "start: move.w 2(a6),d0; andi.w #6,d0; move.w banks(pc,d0.w),0x1a(a6); bra draw\n"
        f"banks: .word 0, 0x2000, 0x4000, 0x6000; draw: move.w 0x1a(a6),d1; {draw}"
    )
    table = IdTable("banks", made.at["banks"], 2, "value", "opcode")
    game = Game("g", "g", tables=(table,), bank_table="banks")
    field = bank_field(attrs.evolve(made.rom, game=game))
    assert [path.field for path in field.loads] == [0x1A]
    assert [kept for path in field.draws for _, kept, _ in path.masks] == masks
    assert {path.end for path in field.draws} == {end}


@pytest.mark.parametrize(
    ("other", "moves"),
    [("move.w 2(a0),d1", True), ("move.w 8(a0),d1", False), ("cmpa.l a0,a1", False)],
)
def test_a_base_that_also_serves_something_else_is_not_redirected(build, other, moves):
    made = build(
        f"start: lea table,a0; bne far; move.w (a0,d0.w),d1; rts; far: {other}; rts\n"
        "table: .word 1, 2, 3, 4; next: .word 5"
    )
    at = made.at["table"]
    routes = code_of(made.rom).routes(Table("t", at, 2, 2, "value", "data", 4, 4, at))
    assert (routes.stuck is None) == moves
