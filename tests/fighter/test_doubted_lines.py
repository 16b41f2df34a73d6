"""A line that the ROMs speak against is doubted, and the one that the linker bears out is not."""

import attrs
import pytest

from port.plan.fighter.unused import report_unused_lines
from port.plan.fighter.watchdog import swap_watchdogs
from port.plan.reporter import Reporter
from port.workspace.port_toml import PortEntry

pytestmark = pytest.mark.toolchain

# One fighter for all tests, as each new one costs a survey and a match.
ANN = """jsr (wound).l; jsr (extra).l; move.w (speeds).l, d4
        addq.w #1, {0}; addq.w #2, {1}
        addq.w #3, HEALTH(a6); addq.w #4, {2}(a6); addq.b #5, {3}(a6)
        cmpi.w #BOB, 0x52(a4); seq d3
own:    lea (mine).l, a1; move.w (a1), d5
feed:   cmpi.l #0x12345679, d0; rts
mine:   .word 0x4afc"""
DONORS = ANN.format("0xff7770", "0xff7780", "0x1ee", "0x1f0")
HOSTS = ANN.format("0xff7000", "0xff7010", "0x300", "0x302")
# Bob shares `extra`, so it stays behind. The host does its job in other words.
SHARED = {"bob": "jsr (extra).l; rts", "end": "extra: clr.w 0x40(a6); rts; spare: .word 1, 2"}
HOST = {"bob": "jsr (other).l; rts", "end": "other: moveq #0, d6; move.w d6, 0x40(a6); rts"}
RIGHT = {
    'map."{extra}"': '"<other>"',
    'map."0xff7770"': '"0xff7000"',
    'map."0xff7780"': '"0xff7010"',
    "map.speeds": '"speeds"',
    'fields."0x1ee"': '"0x300"',
    'fields."0x1f0"': '"0x302"',
    'fields."0x52"': '"0x52"',
    "ids.Bob": '"Ed"',
    "watchdog": '"host"',
    "id": "5",
}


@pytest.fixture
def changed(port):
    """`changed(lines)` plans the right config with `lines` laid over it."""
    other = port(DONORS, **SHARED, host=HOST).host.other

    def planned(lines="", **more):
        given = RIGHT | dict(line.split(" = ") for line in lines.split("; ") if line)
        text = "".join(f"{key} = {value}\n" for key, value in given.items())
        text = text.replace("<other>", f"{other:#x}")
        done = port(DONORS, text, **SHARED, host=HOST, **more)
        for each in done.placed:
            report_unused_lines(each, Reporter(done.draft, each), has_donor=True)
        done.said = [f for f in done.draft.findings if f.severity != "note"]
        done.codes = [(f.code, f.severity) for f in done.said]
        return done

    return planned


def test_the_right_config_raises_no_doubt(changed):
    done = changed()
    assert done.said == []
    native = HOSTS.replace("extra", "other").replace("#BOB", "#1")
    assert done.run(opponent=1) == done.linked(native, opponent=1)


@pytest.mark.parametrize(
    ("line", "code", "severity", "why"),
    [
        ('map.wound = "wound+1"', "twin_unfit", "blocker", "odd"),
        ('map.wound = "0xff7000"', "twin_unfit", "blocker", "not in the host's program"),
        ('map.speeds = "0xff7000"', "twin_unfit", "blocker", "not in the host's program"),
        ('map."0xff7770" = "speeds"', "twin_unfit", "blocker", "not RAM"),
        ('map.wound = "wound+2"', "twin_suspect", "blocker", "middle of an instruction"),
        ('map.wound = "gravity"', "twin_suspect", "blocker", "read as data"),
        ('map.wound = "0x10000"', "twin_suspect", "blocker", "no instruction is known"),
        ('map.wound = "wound+4"', "twin_suspect", "review", "middle of a routine"),
        ('map.wound = "arc"', "twin_suspect", "review", "though its twin is"),
        ('map.speeds = "arc"', "twin_suspect", "blocker", "which is code"),
        ('map."0xff7770" = "0xff7001"', "twin_suspect", "blocker", "odd"),
        ('map."{extra}" = "wound"', "twin_suspect", "review", "is too"),
        ('fields."0x1ee" = "0x305"', "field_suspect", "blocker", "one of the two is odd"),
        ('fields."0x1ee" = "0x52"', "field_suspect", "blocker", "the fighter's id"),
        ('fields."0x1f0" = "0x53"', "field_suspect", "blocker", "the fighter's id"),
        ('fields."0x1ee" = "0x400"', "field_suspect", "blocker", "0x400 bytes apart"),
        ('fields."0x1ee" = "0x270"', "field_suspect", "review", "field 0x210 lies too"),
        ('fields."0x1ee" = "0x84"', "field_suspect", "review", "twin of the donor's 0x84"),
        ("ids.Bob = 9", "id_of_nobody", "review", "0x09"),
        ('not_pointers = ["{own}+2"]', "pointer_suspect", "blocker", "listed as no pointer"),
    ],
)
def test_a_wrong_line_is_doubted(changed, line, code, severity, why):
    done = changed(line)
    assert done.codes == [(code, severity)]
    assert why in done.said[0].message


@pytest.mark.parametrize(("place", "why"), [("{own}+1", "is odd"), ("{own}+4", "overlaps")])
def test_a_pointer_that_cannot_be_one_is_doubted(changed, place, why):
    assert why in changed(f'pointers = ["{place}"]').found("blocker")["pointer_suspect"].message


def test_only_the_address_accepts_a_doubt_and_nothing_accepts_a_certainty(changed):
    inside, unused = 'map.wound = "wound+2"; accept = ', ("setting_unused", "warning")
    accepted = changed(inside + '["twin_suspect@wound"]')
    assert accepted.said == []
    assert accepted.found("note")["twin_suspect"].message.startswith("Accepted")
    assert changed(inside + '["twin_suspect"]').codes == [("twin_suspect", "blocker"), unused]
    elsewhere = 'map.wound = "arc"; accept = '
    assert changed(elsewhere + '["twin_suspect"]').codes == [("twin_suspect", "review"), unused]
    assert changed(elsewhere + '["twin_suspect@wound"]').said == []
    odd = changed('map.wound = "wound+1"; accept = ["twin_unfit@wound"]')
    assert odd.codes == [("twin_unfit", "blocker"), unused]


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ('map.arc = "arc"', "map"),
        ('map."0xFF7770" = "0xff7000"', "map"),  # a second spelling
        ('fields."0x1EE" = "0x300"', "fields"),
        ('bring = ["{mine}"]', "bring"),  # it comes anyway
        ('bring = ["{spare}:{spare}+4"]', "bring"),  # nothing names it
        ('pointers = ["{own}+2"]', "pointers"),
        ('not_pointers = ["{feed}"]', "not_pointers"),
    ],
)
def test_a_line_that_does_nothing_is_reported(changed, line, key):
    done = changed(line)
    assert done.codes == [("setting_unused", "warning")]
    assert done.said[0].message.startswith(f"In {key},")


def test_a_twin_from_port_toml_may_serve_another_fighter(changed):
    assert changed(ports={"bob": PortEntry("donor", "host", "Bob", map={"arc": "arc"})}).said == []


def test_one_misspelt_name_hides_no_other(changed):
    lines = (
        'map.wund = "wound"; map.wound = "wund"; bring = ["0xff7770"]; pointers = ["wund"]; '
        'accept = ["cut@wund"]; ids.Bbo = "Ed"; ids.Cy = "De"; like = "Ann"; '
        'masks.wund = "leave"; tests.wound = "Ann"; opponents.Di = "Di"; types."0x10:2" = "x"; '
        'fields."0x1ee" = "0x52"'
    )
    *slips, doubt = changed(lines).said
    assert {f.severity for f in slips} == {"blocker"}
    assert {f.place.removeprefix("fighters.ann.") for f in slips} == {
        *('map."wund"', 'map."wound"', "bring[0]", "pointers[0]", "accept[0]", 'ids."Bbo"'),
        *('ids."Cy"', "like", 'masks."wund"', 'tests."wound"', 'opponents."Di"', 'types."0x10:2"'),
    }
    assert doubt.code == "field_suspect"


def test_a_kept_watchdog_stays(changed):
    done = changed('watchdog = "keep"')
    assert done.said == [] and "donor_watchdog" in done.found("note")
    at = done.placed[0].moved(done.donor.feed)
    assert done.draft.read(at, 6) == done.donor.rom.program.read(done.donor.feed, 6, "opcode")


def test_a_longer_watchdog_cannot_be_swapped_in(changed):
    done = changed()
    [newcomer], study = done.placed, done.draft.relocated["ann"].study
    reporter = Reporter(done.draft, newcomer)
    # The games trade keys, so that six bytes would have to fit into two.
    short = attrs.evolve(done.donor.rom, image=done.host.rom.image)
    assert not list(
        swap_watchdogs(attrs.evolve(newcomer, donor=short), done.donor.rom, study, reporter)
    )
    assert list(done.found("blocker")) == ["watchdog_not_swapped"]


def test_a_constant_that_may_be_an_id_is_settled_by_its_address(port):
    ann, lines = (
        "move.w 0x52(a4), d2; own: cmpi.w #ANN, d2; seq d3; rts",
        'id = 5\nfields."0x52" = "0x52"\n',
    )
    assert list(port(ann, lines).found("blocker")) == ["id_unsure"]
    done = port(ann, lines + 'ids."Ann@{own}" = 5')
    assert [done.run(id) for id in (0, 5)] == [done.linked(opponent=id) for id in (0, 5)]
