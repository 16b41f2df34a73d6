from types import SimpleNamespace

import attrs
import pytest

import port
from port.fighters.discovery.run import follower_of


def measured(game, fighter="Ann"):
    return port.footprint(game.rom, fighter=fighter)


def piece_at(answer, address):
    return next((piece for piece in answer.result.pieces if address in piece.range), None)


@pytest.mark.parametrize(
    "stores",
    ["moveq #1, d0; jsr (spawn).l", "move.b #1, 2(a4)", "move.l #0x01000100, (a4)"],
)
def test_a_handler_goes_to_whoever_stores_its_type_wherever_it_lies(build, stores):
    game = build(ann=stores)
    moon = piece_at(ann := measured(game), game.moon)
    assert (moon.end, moon.rule, moon.shared_with) == (game.cog, "number", ())
    assert [(n.table, n.number, n.whose) for n in ann.result.numbers] == [(game.types, 1, "own")]
    assert piece_at(measured(game, "Cy"), game.moon) is None


def test_a_type_that_the_engine_stores_too_is_the_engines(build):
    game = build(engine="move.b #1, 2(a4)")
    assert piece_at(ann := measured(game), game.moon) is None
    assert [use.whose for use in ann.result.numbers] == ["engine"]


def test_a_type_that_most_of_the_cast_store_is_the_engines(build):
    game = build(bob="move.b #1, 2(a4)")
    assert piece_at(measured(game), game.moon) is None


def test_a_field_that_counts_is_a_state_and_claims_nothing(build):
    game = build(engine="addq.b #1, 2(a4)", ann="clr.b 2(a4)")
    assert piece_at(measured(game), game.spark) is None


def test_a_field_that_indexes_two_tables_is_left_for_review(build):
    second = "moveq #0, d0; move.b 2(a6), d0; andi.w #1, d0; lsl.w #2, d0"
    second += "; movea.l 1f(pc,d0.w), a0; jsr (a0); bra.s 2f; 1: .long wound, objects; 2:"
    game = build(engine=second, ann="clr.b 2(a4)")
    ann = measured(game)
    assert piece_at(ann, game.spark) is None
    assert not any(use.certain for use in ann.result.numbers)
    assert f"{game.spark:#08x}" in [f.place for f in ann.findings if f.code == "handler_may_be_own"]


def test_code_that_is_only_near_is_said_to_be(build):
    cy = measured(game := build(ann="", bob=""), "Cy")
    assert piece_at(cy, game.cog).rule == "stretch"
    assert "owned_by_position" in [finding.code for finding in cy.findings]


def test_each_kind_of_dependency_has_its_list(build):
    game = build(ann="lea (types).l, a0; move.w 6(a0), 4(sp); jsr (spawn).l")
    found = measured(game).result
    assert [(need.address, need.whose) for need in found.routines] == [
        (game.spawn, "shared"),
        (game.wound, "engine"),
    ]
    assert game.types in [need.address for need in found.tables]
    assert [(need.address, need.uses) for need in found.variables] == [(0xFF5060, ("read",))]
    assert [(need.address, need.uses) for need in found.hardware] == [(0x804040, ("write",))]
    assert [(use.offset, use.sizes) for use in found.fields] == [(0x210, (2,))]


def test_running_on_into_the_engine_is_a_dependency(build):
    game = build(engine="jsr (common).l", bob="moveq #5, d1; common: nop")
    needs = measured(game, "Bob").result.routines
    assert [(n.address, n.uses, n.sites) for n in needs] == [
        (game.common, ("falls_through",), (game.bob,))
    ]


def test_with_nothing_declared_it_says_what_to_declare(build):
    answer = measured(build(game=None), 0)
    assert (answer.status, len(answer.result.pieces)) == ("not_checked", 0)
    assert any("id_offset" in gap.why for gap in answer.coverage.not_examined)
    with pytest.raises(port.PortError, match="Ann"):
        measured(build(), 0x40)


def test_data_with_no_format_at_all_is_only_a_lower_bound(build):
    engine = "move.w 0x52(a6), d0; lsl.w #2, d0; movea.l 1f(pc,d0.w), a0; move.w (a0), d1"
    engine += "; bra.s 3f; 1: .long 2f, 2f+4, 2f+8; 2: .word 2, 7, 2, 8, 2, 9; 3:"
    gaps = measured(build(engine=engine)).coverage.not_examined
    assert [gap.needed for gap in gaps if gap.what.startswith("what offsets lead to")] == [True]


@pytest.mark.parametrize("link", ["", "bsr.w wound", "tst.w 0xff5060"])
def test_a_store_in_unrelated_code_is_not_seen(build, link):
    body = ".rept 200; addq.l #1, d1; move.l d1, 8(a0); add.w d1, d2; .endr"
    other = f"link a6, #0; movea.l 8(a6), a0; store: move.b #1, 2(a0); {body}; {link}; unlk a6; rts"
    game = build(more=f"other: {other}")
    rom = attrs.evolve(game.rom, hints=port.Hints(entries=(game.other,)))
    survey = attrs.evolve(rom.survey, inferred=rom.survey.starts >= game.other)
    tables = (each for each in survey.jump_tables if each.table == game.types)
    guessed = attrs.evolve(
        rom, surveyed=SimpleNamespace(image=rom.image, hints=rom.hints, survey=survey)
    )
    (switch,) = follower_of(guessed).switches(tables)
    assert (game.store in {store.at for store in switch.selector.stores}) == bool(link)
