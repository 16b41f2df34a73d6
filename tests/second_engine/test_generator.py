import pytest

from port import PortError
from port_controls.second_engine.generator.cast import DONOR, HOST
from port_controls.second_engine.generator.design import Design
from port_controls.second_engine.generator.filler import filler
from port_controls.second_engine.generator.games import generate
from port_controls.second_engine.generator.listing import read_listing
from port_controls.second_engine.generator.moveset import Moveset
from port_controls.second_engine.generator.recipe import EASY, FEATURES, USUAL, Recipe, switched


@pytest.mark.toolchain
def test_a_seed_keeps_its_programs():
    """Figures and bug reports name games by their seed."""
    hashes = [generate(Recipe(2, EASY), side).identity.sha256 for side in (DONOR, HOST)]
    assert hashes == [
        "5141f9fb93b617ddb38576024c98d12f233d4f350884fef7dc13b1c58846c0de",
        "5570f03f2380d1902244f0bd6716577c74f01529e14c317171c7aa0b2bf39b8a",
    ]


def test_the_listing_gives_each_statement_its_kind_owners_and_tags():
    listing = read_listing("""
start:
1:      rts             | @mask: why
| @owner Abel Brin
| @id_table sizes value 2 opcode 32
sizes:  .word   1,2     | @id_row @opcode
        .byte   3       | a plain comment
        .org    0x100,0xff
""")
    assert [(s.kind, s.owners, s.text, s.tags) for s in listing.statements] == [
        ("instruction", ("engine",), "rts", ("mask",)),
        ("opcode_data", ("Abel", "Brin"), ".word 1,2", ("id_row", "opcode")),
        ("data", ("Abel", "Brin"), ".byte 3", ()),
        ("padding", (), ".org 0x100,0xff", ()),
    ]
    assert listing.id_tables == [["sizes", "value", "2", "opcode", "32"]]


@pytest.mark.parametrize(
    "feature", ["victim_table", "speeds", "abs_ram", "struct_walk", "id_tests", "stored_code"]
)
def test_an_idiom_is_used_only_while_it_is_on(feature):
    def idioms(features):
        moves = Moveset(Design(Recipe(5, features), DONOR), "Rook").moves
        return {kind for move in moves for step in move for kind in step}

    assert idioms(USUAL) - idioms(USUAL - {feature}) == {feature}


def test_only_lookalikes_point_into_the_program():
    def pointers(data):
        longs = (int.from_bytes(data[at : at + 4]) for at in range(0, len(data) - 3, 2))
        return sum(0x400 <= long & 0xFFFFFF < 0x400000 for long in longs)

    assert pointers(filler(0x8000, 1, lookalikes=True)) > 100
    assert pointers(filler(0x8000, 1, lookalikes=False)) == 0


def test_switches():
    assert switched(on=["data_class"]) == set(FEATURES)
    assert switched(off=["hard"], on=["code_anim"]) == EASY | {"code_anim"}
    with pytest.raises(PortError, match="no feature 'speed'"):
        switched(off=["speed"])
