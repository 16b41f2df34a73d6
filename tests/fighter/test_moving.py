"""Moved code runs on an independent 68000, and must do what the linker's own build does."""

import json
import re

import pytest

from port.core.codec import plain, structure
from port.relocate.rebase.apply import moved_blocks
from port.relocate.rebase.plan import plan_rebase
from port.study.fighter.model import FighterStudy

pytestmark = pytest.mark.toolchain


def without_short_forms(source):
    """The host's addresses do not fit them, so its own assembler must not be held to them."""
    return re.sub(r"\)\.w", ").l", source).replace("movea.w #", "movea.l #")


@pytest.mark.parametrize(
    "ann",
    [
        "jsr (wound).l; move.w #4, SHAKE; addq.w #2, SHAKE-0xff8000(a5);"
        " addq.w #1, HEALTH(a6); rts",
        "bsr.w wound; bsr.s count; jsr arc(pc); moveq #0, d0; beq.s count; rts",
        "jsr (wound).w; move.w #7, (HITS).w; addq.w #1, HEALTH(a6); jmp (count).w",
        "jsr (1f).w; move.w (2f).w, d2; rts; 1: moveq #8, d3; rts; 2: .word 0x4afc",
        "lea speeds(pc), a0; move.w 2(a0), d2; move.w gravity(pc), d3; rts",
        "moveq #2, d0; movea.w 1f(pc,d0.w), a1; jmp 1f(pc,a1.w); 1: .word 2f-1b, wound-1b; 2: rts",
        "move.w gravity(pc), (HITS).w; move.w (HITS).w, (HITS).w; rts",
        "move.w 1f(pc), (HITS).w; movea.w #HITS, a0; addq.w #1, (a0); rts; 1: .word 0x4afc",
    ],
    ids=[
        "long",
        "branches",
        "short",
        "short_to_own",
        "pc_relative",
        "jump_table",
        "two",
        "constant",
    ],
)
def test_each_form_of_reference_reaches_the_host(port, ann):
    done = port(ann, 'id = 5\nmap = {{ speeds = "speeds", gravity = "gravity" }}')
    assert done.run() == done.linked(without_short_forms(ann))


def test_a_rebase_of_the_same_ranges_writes_the_same_bytes(port):
    ann = "jsr (wound).l; lea (1f).l, a0; move.w 1f(pc), d2; tst.w SHAKE-0xff8000(a5); rts; 1: nop"
    done = port(ann)
    newcomer = done.placed[0]
    plan = plan_rebase(done.donor.rom, newcomer.moves, host=done.host.rom, mapping=newcomer.twins)
    assert plan.result.rewrites == 3
    built = [done.draft.read(move.to, move.range.size) for move in newcomer.moves]
    assert list(moved_blocks(done.donor.rom, plan.result)) == built


def test_an_indexed_read_reaches_the_hosts_table(port):
    ann = "moveq #2, d0; move.w speeds(pc,d0.w), d2; rts"
    done = port(ann, 'id = 5\nmap = {{ speeds = "speeds" }}')
    assert done.run() == done.linked()


def test_a_base_outside_the_fighter_is_not_taken_for_its_own_table(port):
    ann = "moveq #0x20, d0; move.w 1f-0x20(pc,d0.w), d2; rts; 1: .word 0x4afc"
    old = port(ann).donor.ann + 8 - 0x20
    new = old + 0x9000 - 0x400
    assert "out_of_reach" in port(ann, f'id = 5\nmap."{old:#x}" = "{new:#x}"').found("blocker")


def test_a_later_step_edits_a_constant_in_its_detour(port):
    """As for a type number, a bank or an id, in an instruction whose address had to be widened."""
    done = port("move.w #7, (HITS).w; rts")
    at = done.placed[0].to_edit(done.donor.ann + 3)
    done.draft.patch("fighters.ann.types", at, b"\x09", "opcode")
    assert done.run() == done.linked("move.w #9, (HITS).l; rts")


def test_code_that_runs_on_into_the_engine_gets_a_jump(port):
    done = port("moveq #9, d4", bob="bra.w wound", end="", lines='id = 5\nmap."{bob}" = "wound"')
    assert done.run() == done.linked()


def test_far_pieces_keep_their_offsets_and_lose_the_gap(port):
    far = ".fill 0x3000, 1, 0; 8: move.w 9f(pc), d5; bra.w 7b; 9: .word 0x4afc"
    done = port("bra.w 8f; 7: bra.w wound", end=far)
    assert done.run() == done.linked()
    assert max(claim.range.size for claim in done.draft.claims.made) < 0x200


def test_a_twin_that_differs_is_reported_and_can_be_brought(port):
    ann, host = "jsr (wound).l; rts", {"freeze": 8}
    mapped = port(ann, host=host)
    assert "#3" in (review := mapped.found("review")["twin_differs"]).message
    assert f'"{mapped.donor.wound:#08x}" to bring' in review.next
    assert mapped.run() == mapped.linked()
    brought = port(ann, 'id = 5\nbring = ["wound"]', host=host)
    assert brought.run() == brought.linked(freeze=3) != mapped.run()
    assert brought.placed[0].moved(brought.donor.count) is None
    accepted = port(ann, 'id = 5\naccept = ["twin_differs@wound"]', host=host)
    assert "twin_differs" in accepted.found("note")


def test_a_brought_routine_takes_its_data(port):
    lines = 'id = 5\nbring = ["arc"]'
    done = port("bsr.w arc; rts", lines, host={"gravity": 2})
    assert done.run() == done.linked(gravity=9)


def test_every_open_place_is_reported_with_a_line_that_settles_it(port):
    ann = "addq.w #1, 0xff7770; addq.w #1, 0x1ee(a6); rts"
    blockers = port(ann).found("blocker")
    assert 'map."0xff7770" = "HOST_ADDRESS"' in blockers["twin_missing"].next
    assert 'fields."0x1ee" = "HOST_OFFSET"' in blockers["field_unsure"].next
    done = port(ann, 'id = 5\nmap."0xff7770" = "0xff7000"\nfields."0x1ee" = "0x300"')
    assert done.run() == done.linked("addq.w #1, 0xff7000; addq.w #1, 0x300(a6); rts")
    assert "twin_unfit" in port(ann, 'id = 5\nmap."0xff7770" = "0x9000"').found("blocker")


def test_a_sure_field_is_overruled_only_by_its_address(port):
    ann = "addq.w #1, HEALTH(a6); rts"
    kept = port(ann, 'id = 5\nfields."0x210" = "0x300"')
    assert "field_kept" in kept.found("warning")
    assert kept.run() == kept.linked()
    done = port(ann, 'id = 5\nfields."0x210@{ann}" = "0x300"')
    assert done.run() == done.linked("addq.w #1, 0x300(a6); rts")


def test_a_field_that_its_form_cannot_hold_blocks(port):
    done = port("moveq #0, d0; tst.b 0x30(a6,d0.w); rts", 'id = 5\nfields."0x30@{ann}+2" = "0x90"')
    assert "field_out_of_reach" in done.found("blocker")


TESTS_IDS = "cmpi.w #ANN, 0x52(a4); seq d2; cmpi.w #BOB, 0x52(a4); seq d3; rts"
SETTLED = 'id = 5\nfields."0x52" = "0x52"\n'


def test_comparisons_follow_each_fighter_to_its_new_id(port):
    assert "id_of_another" in port(TESTS_IDS, SETTLED).found("blocker")
    both = port(TESTS_IDS, SETTLED + '[fighters.bob]\ndonor = "donor"\nfighter = "Bob"\nid = 6')
    for opponent in (0, 1, 5, 6):
        assert both.run(opponent) == both.linked(opponent=opponent)
    alone = port(TESTS_IDS, SETTLED + 'ids.Bob = "nobody"')
    assert [alone.run(id)[1][2:4] for id in (1, 5, 6)] == [(0, 0), (0xFF, 0), (0, 0)]


def test_a_comparison_that_holds_no_id_blocks(port):
    done = port("tst.w 0x52(a4); seq d2; rts", SETTLED)
    assert "id_not_rewritten" in done.found("blocker")


def test_the_watchdog_is_flagged_and_can_be_swapped(port):
    ann = "cmpi.l #0x12345679, d0; rts"
    assert "donor_watchdog" in port(ann).found("review")
    done = port(ann, 'id = 5\nwatchdog = "host"')
    at = done.placed[0].moved(done.donor.ann)
    assert done.draft.read(at, 8).hex() == "b2404e714e714e75"
    assert not done.found("review")


@pytest.mark.parametrize(
    ("after", "is_asked"),
    [
        ("lea 4(a0), a0; moveq #1, d0", False),
        ("nop; seq d1", True),
        ("move sr, d1", True),
    ],
)
def test_a_watchdog_whose_flags_nothing_reads_is_swapped_unasked(port, after, is_asked):
    done = port(f"cmpi.l #0x12345679, d0; {after}; rts", "id = 5")
    assert ("donor_watchdog" in done.found("review")) == is_asked
    at = done.placed[0].moved(done.donor.ann)
    assert done.draft.read(at, 6).hex() == ("0c8012345679" if is_asked else "b2404e714e71")


def test_a_doubt_blocks_until_it_is_called_one_or_the_other(port):
    ann = "cmpi.l #wound, 0xff3000; 1: rts"
    assert "pointer_or_number" in port(ann).found("blocker")
    for key, game in (("pointers", "host"), ("not_pointers", "donor")):
        done = port(ann, f'id = 5\n{key} = ["{{ann}}+2"]')
        assert not done.found("blocker")
        at = done.placed[0].moved(done.donor.ann)
        assert int.from_bytes(done.draft.read(at + 2, 4)) == getattr(done, game).wound


SOUNDS = "move.w #0x123, d1; jsr (play_sound).l; move.w d7, d1; bra.w play_sound"


def test_sound_calls_are_listed_and_what_is_left_out_is_a_gap(port):
    draft = port(SOUNDS).draft
    assert [call.number for call in draft.sound_calls] == [0x123, None]
    assert sum(gap.needed and "without" in gap.why for gap in draft.gaps) == 3
    draft = port(SOUNDS, 'id = 5\nwithout = ["sound", "portraits", "cpu_opponents"]').draft
    assert not any(gap.needed and gap.what.startswith("Ann's") for gap in draft.gaps)


def test_every_byte_but_the_stubs_names_its_source(port):
    done = port(SOUNDS)
    unsourced = [edit.data for edit in done.draft.edits if edit.source is None]
    assert unsourced == [bytes.fromhex("4ef9") + done.host.play_sound.to_bytes(4)]


def test_a_study_survives_being_stored(port):
    study = port(SOUNDS).draft.relocated["ann"].study
    assert structure(json.loads(json.dumps(plain(study))), FighterStudy, "study") == study


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("id = 1", "id_taken"),
        ("replace = 5", "id_invalid"),
        ('id = 5\n[fighters.b]\ndonor = "donor"\nfighter = "Bob"\nid = 5', "claims_overlap"),
    ],
)
def test_an_id_must_be_what_the_config_takes_it_for(port, lines, code):
    assert code in port(SOUNDS, lines).found("blocker")


def test_settings_that_name_nothing_are_reported(port):
    lines = 'id = 5\naccept = ["typo"]\nfields."0x7e" = "0x7e"\nids.Cy = "Di"\npointers = ["0x10"]'
    findings = port(SOUNDS, lines).draft.findings
    assert sum(finding.code == "setting_unused" for finding in findings) == 4
