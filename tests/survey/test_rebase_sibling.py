"""A sibling as witness. The assembler makes the siblings, and a third link is the answer."""

import pytest

from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.ops.rebase import rebase
from port.relocate.rebase.apply import moved_blocks
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port.relocate.rebase.sibling import Sibling

pytestmark = pytest.mark.toolchain

GAME = """
start:   bsr.w block; rts; .fill {gap},2,0xffff
helper:  rts
pool:    .word 1, 2, 3, 4; .fill {gap}+0x20,2,0xffff
block:   jsr helper:l; bsr.w helper; move.w d0,0xff8010+{ram}; cmpi.l #last,d0
         move.l #{number},d1; lea list:l,a0; rts
list:    .long thing, other, {number}, thing
flagged: .long other+0x81000000
shared:  .long pool+2
counter: .long 0xff8020+{ram}
speed:   .word {speed}
thing:   .word 0x1111, 0x2222
other:   .word 0x3333; last: .fill 0x10,2,0x0707
end:
"""


@pytest.fixture
def game(build):
    def made(gap=0, ram=0, speed=5, base=0x21000):
        number = 0x21096  # where `other` is with no gap
        return build(GAME.format(gap=gap, ram=ram, speed=speed, number=number), base)

    return made


def witnessed(ours, theirs, to=0x21400, slip=0, **options):
    span = Range(ours.at["block"], ours.at["end"])
    sibling = Sibling(theirs.rom, [Move(span, theirs.at["block"] + slip)])
    return plan_rebase(ours.rom, [Move(span, to)], sibling=sibling, **options)


def test_doubts_are_settled_both_ways_and_missed_pointers_found(game):
    ours, theirs, third = game(), game(gap=0x13, ram=0x100), game(base=0x51000)
    assert ours.at["other"] == 0x21096
    whole = ours.rom.program.range
    places = [("start", "helper"), ("helper", "block"), ("block", "end")]
    places = [Move(Range(ours.at[a], ours.at[b]), theirs.at[a]) for a, b in places]
    plan = plan_rebase(ours.rom, [Move(whole, 0x51000)], sibling=Sibling(theirs.rom, places)).result
    assert (plan.reviews, moved_blocks(ours.rom, plan)) == (0, (third.data,))
    told = {seen.address: (seen.survey, seen.verdict) for seen in plan.witnessed}
    assert told[ours.at["list"] + 8] == ("doubt", "number")
    assert told[ours.at["flagged"]] == ("nothing", "pointer")
    assert told[ours.at["block"] + 18] == ("doubt", "pointer")


def test_each_region_has_its_shift_and_the_rest_is_for_review(game):
    ours = game()
    answer = witnessed(ours, game(gap=0x13, ram=0x100, speed=6))
    shifts = {seen.target: seen.shift for seen in answer.result.witnessed if seen.shift}
    at = ours.at
    assert shifts == {
        **{at["helper"]: 0x26, at["pool"] + 2: 0x26, 0xFF8010: 0x100, 0xFF8020: 0x100},
        **{at[name]: 0x4C for name in ("list", "thing", "other", "last")},
    }
    reviews = [(s.address, s.why) for s in answer.result.sites if s.action == "review"]
    assert (answer.status, reviews) == ("not_checked", [(at["speed"] + 1, "unexplained")])


def test_a_pointer_that_only_the_sibling_shows_needs_a_twin_in_the_host(game):
    ours, theirs = game(), game(gap=0x13, ram=0x100)
    plan = witnessed(ours, theirs, host=theirs.rom).result
    assert 0xFF8020 in [unmapped.target for unmapped in plan.unmapped]


def test_other_material_is_no_witness(game):
    ours = game()
    answer = witnessed(ours, game(gap=0x13), slip=-6)
    alone = plan_rebase(ours.rom, answer.result.moves).result
    assert "not_a_sibling" in [finding.code for finding in answer.findings]
    assert (answer.result.sites, len(answer.result.witnessed)) == (alone.sites, 0)


def test_a_copy_in_the_same_game_may_share_the_originals_data(build):
    body = "{0}: lea {0}_list:l,a0; rts; {0}_list: .long {0}_own+0x40000000, one_own, one_own+2"
    body += "; {0}_own: .word 0x1111, 0x2222; {0}_end:\n"
    made = build("start: bsr.w one; bra.w two\n" + body.format("one") + body.format("two"))
    at = made.at
    span = Range(at["one"], at["one_end"])
    plan = rebase(made.rom, ranges=[span], to=[0x22000], sibling_at=[at["two"]]).result
    sites = {site.address: site.action for site in plan.sites}
    assert sites[at["one_list"]] == "rewrite" and at["one_list"] + 4 in sites
    assert "number" not in [seen.verdict for seen in plan.witnessed if seen.survey == "pointer"]


def test_a_word_is_stored_for_the_view_in_which_the_siblings_agree(build, encrypted):
    source = "start: rts; .fill {},2,0x4e75; block: .long 0x9e3779b9, 0x7f4a7c15, block; end:"
    ours, theirs = (build(source.format(gap)) for gap in (0, 9))
    for view, last in (("opcode", "end"), ("data", "block")):
        pair = [encrypted(m, last) for m in (ours, theirs)]
        plan = witnessed(*pair).result
        assert [stretch.view for stretch in plan.views] == [view]
        assert moved_blocks(pair[0].rom, plan)[0].hex() == "9e3779b97f4a7c1500021400"


@pytest.mark.parametrize("places", [[], [0x90000], [0x21000, 0x21000]])
def test_each_range_needs_one_place_in_the_sibling(game, places):
    rom = game().rom
    with pytest.raises(ArgumentError, match="sibling"):
        rebase(rom, ranges=["0x21000:0x21006"], to=[0x22000], sibling=rom, sibling_at=places)
