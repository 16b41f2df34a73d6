import pytest

from port import PortError
from port.analysis.match.report import match_report
from port.study.fighter.ram_layout import RamLayout

pytestmark = pytest.mark.toolchain


def engine(player, shot):
    return {
        "main": "...; bsr player; bsr shot; rts",
        "player": f"...; in_player: tst.w {player}(a6); clr.w 0x52(a6); rts",
        "shot": f"...; in_shot: tst.w {shot}(a0); clr.w 2(a0); clr.w 6(a0); rts",
    }


def test_one_offset_of_two_structs_is_settled_only_for_an_instruction(siblings):
    own = {"own": "clr.w 0x52(a3); in_own: st 0x20(a3); rts"}
    made = siblings(engine(0x20, 0x20) | own, engine(0x26, 0x20))
    twin = made.match.field(0x20)
    assert twin.confidence == "ambiguous"
    assert {twin.host, *(rival.host for rival in twin.rivals)} == {0x20, 0x26}
    places = ("in_player", "in_shot", "in_own")
    answers = [made.match.field(0x20, at=made.old[place]) for place in places]
    assert [(a.host, a.confidence) for a in answers] == [
        (0x26, "sure"),
        (0x20, "sure"),
        (0x26, "likely"),  # it has no twin, but it uses the id as the player's routine does
    ]
    assert made.match.field(0x20, register=14).settled == 0x26
    with pytest.raises(PortError, match="no instruction at"):
        made.match.field(0x22, at=made.old["in_player"])


def test_an_unseen_field_is_guessed_only_between_close_neighbours_that_agree(siblings):
    match = siblings(engine(0x10, 0x80), engine(0x14, 0x80)).match
    assert (match.field(4).host, match.field(4).confidence) == (4, "likely")
    assert [match.field(offset).host for offset in (8, 0x60, 0x90)] == [None] * 3


def test_stack_frames_hold_no_fields(siblings):
    def framed(offset):
        return {"main": f"link a6,#-32; ...; tst.w {offset}(a6); clr.w 4(sp); unlk a6; rts"}

    assert list(siblings(framed(-8), framed(-12)).match.fields) == []


def test_a_variable_is_one_whether_absolute_or_through_a5(siblings):
    def game(a5, shake):
        return {
            "main": f"lea {a5},a5; ...; bsr near; bsr far; rts",
            "near": f"...; clr.w {shake - a5}(a5); rts",
            "far": f"...; st {shake}; tst.w 0x804000; rts",
        }

    match = siblings(game(0xFF8000, 0xFF5060), game(0xFF7000, 0xFF40B2)).match
    twin = match.twin(0xFF5060)
    assert (twin.host, twin.kind, twin.confidence, twin.votes) == (0xFF40B2, "variable", "sure", 2)
    assert (match.twin(0x804000).kind, match.twin(0x804000).host) == ("hardware", 0x804000)
    assert match.twin(0xFF6000).confidence == "unmatched"


def test_data_that_no_code_names_is_found_by_its_bytes(siblings):
    parts = {
        "main": "...; rts",
        "art": ".byte " + ",".join(str(0xA0 + n * 7 % 16) for n in range(16)) + "; .fill 16,1,0xA1",
        "blank": ".fill 64,1,0",
    }
    made = siblings(parts, {"pad": ".fill 6,1,0xFF", **parts})
    assert made.answer("art") == ("art", "likely")
    assert made.answer("blank") == (None, "unmatched")


@pytest.mark.parametrize(
    ("lead", "register", "grade"),
    [
        ("nop", "a6", "sure"),
        ("movea.l a6,a2", "a2", "sure"),
        ("movea.l 0xff9300,a3", "a3", "sure"),  # as the engine finds the other player
        ("movea.l 0xff9200,a1", "a1", "ambiguous"),
        ("movea.l 0xff9200,a6", "a6", "ambiguous"),
        ("movea.l 0x38(a6),a6", "a6", "ambiguous"),
        ("beq.s 1f; lea 0xff9200,a6; 1: nop", "a6", "ambiguous"),
        ("nop", "a1", "likely"),
    ],
)
def test_a_rewrite_is_sure_only_through_the_voters_kind_of_base(siblings, lead, register, grade):
    def game(life):
        return {
            "main": "...; bsr heal; bsr hurt; rts",
            "heal": f"...; addq.w #1,{life}(a6); rts",
            "hurt": f"...; movea.l 0xff9300,a0; subq.w #1,{life}(a0); rts",
        }

    own = {"own": f"{lead}; site: move.w 0x50({register}),d4; rts"}
    made = siblings(game(0x50) | own, game(0x54))
    ram = RamLayout(made.match)
    twin = ram.distance(ram.pointer(made.old["site"], 8 + int(register[1])), 0x50)
    assert (twin.host, twin.confidence) == (0x54, grade)


def test_what_was_asked_for_leads_its_list(siblings):
    made = siblings(engine(0x20, 0x20), engine(0x26, 0x20))
    asked = {"addresses": [made.old["shot"]], "fields": [(0x20, made.old["in_player"])]}
    report = match_report(made.match, **asked).result
    assert [(f.donor, f.host) for f in report.fields] == [
        (0x20, 0x26),
        (2, 2),
        (6, 6),
        (0x52, 0x52),
    ]
    assert report.functions[0].host == made.new["shot"]
