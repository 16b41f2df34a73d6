"""Two small sibling games. What Ann must do in the host is what she does when linked into it."""

import functools
import hashlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from port.analysis.rom import Rom
from port.boards.cps2.key import Key, encode_key
from port.core.ranges import Range
from port.core.read import Snapshot
from port.games.hints import Hints
from port.games.records import Game
from port.plan.config.build import parse_config
from port.plan.draft import Draft
from port.plan.fighter.run import place_fighters
from port.plan.finish.run import finish
from port.plan.inputs import Inputs
from port.plan.material.run import MaterialSteps
from port.rom.image import Image, Program
from port.workspace.port_toml import SetEntry, Workspace
from port_controls.checks.support.running import call
from port_controls.inputs.snippets import link_snippet

SOURCE = """
        .long   0xff1000
        .rept   63; .long main; .endr
        .org    {origin}
main:   lea     0xff8000, a5
1:      lea     0xff2000, a6
        lea     0xff2400, a4
        bsr.w   tick
        lea     0xff2400, a6
        lea     0xff2000, a4
        bsr.w   tick
        bsr.w   wound
        bsr.w   play_sound
        bsr.w   arc
        bra.s   1b
tick:   move.w  0x52(a6), d0
        lsl.w   #2, d0
        movea.l moves(pc,d0.w), a0
        jmp     (a0)
moves:  .long   ann, bob, cy
play_sound: move.w d1, 0xff3000
        addq.w  #1, 0xff3002
        not.w   0xff3004
        rts
arc:    lea     speeds(pc), a0
        move.w  (a0), 0x14(a6)
        move.w  gravity(pc), 0x18(a6)
        rts
speeds: .word   5, 6
gravity: .word  {gravity}
wound:  subq.w  #1, HEALTH(a6)
        move.b  #{freeze}, 0x84(a6)
        bsr.w   count
        rts
count:  addq.w  #1, SHAKE-0xff8000(a5)
        addq.w  #3, HITS
        addq.w  #5, HEALTH(a6)
        eori.w  #7, 0x30(a6)
        rts
ann:    {ann}
bob:    {bob}
cy:     moveq   #3, d1
        rts
        {end}
        .org    0x28000, 0xff
"""
DONOR = {"origin": 0x400, "gravity": 9, "freeze": 3}
HOST = DONOR | {"origin": 0x9000}
SYMBOLS = {
    "donor": "HEALTH=0x210; SHAKE=0xff5060; HITS=0xffff8800; ANN=0; BOB=1",
    "host": "HEALTH=0x270; SHAKE=0xff40b2; HITS=0xff6800; ANN=5; BOB=6",
}
CASTS = {"donor": ("Ann", "Bob", "Cy"), "host": ("Di", "Ed", "Flo")}
WATCHDOGS = {"donor": (0x0C80, 0x1234, 0x5679), "host": (0xB240, 0xFFFF, 0xFFFF)}
FREE = Range(0x20000, 0x28000)  # beyond the reach of every offset
DRIVER = 0x300


@functools.cache
def assembled(game, **parts):
    values = {"ann": "rts", "bob": "moveq #2, d1; rts", "end": ""} | parts
    source = SYMBOLS[game] + SOURCE.format_map((DONOR if game == "donor" else HOST) | values)
    data, at = link_snippet(source)
    digest, key = hashlib.sha256(data).hexdigest(), encode_key(Key(1, 0x4000, WATCHDOGS[game]))
    image = Image(game, "raw", Program.plain(data, has_vectors=True), digest, key=key)
    known = Game(game, "", fighters=dict(enumerate(CASTS[game])), id_offset=0x52)
    labels = {name: at[name] for name in ("play_sound", "wound", "arc", "speeds", "gravity")}
    return SimpleNamespace(rom=Rom(image, known, Hints(free=(FREE,), labels=labels)), **at)


def outcome(program, entry, opponent=0):
    """RAM and data registers after a call with a5, a6 and a4 set as the engine sets them."""
    driver = bytes.fromhex("4bf900ff8000 4df900ff2000 49f900ff2400 4ef9") + entry.to_bytes(4)
    run = call(DRIVER, {0: program, DRIVER: driver, 0xFF2452: opponent.to_bytes(2)})
    assert run.returned
    return {at: b for at, b in enumerate(run.memory[0xFF0000:]) if b}, run.registers[:8]


@pytest.fixture
def port():
    def planned(ann, lines="id = 5", *, host=(), ports=None, file=b"", **parts):
        """`lines` may name the donor's symbols, as in {ann}."""
        games = {
            "donor": assembled("donor", ann=ann, **parts),
            "host": assembled("host", **dict(host)),
        }
        names = {name: f"{at:#08x}" for name, at in vars(games["donor"]).items() if name != "rom"}
        text = 'format = 1\nhost = "host"\n[fighters.ann]\ndonor = "donor"\nfighter = "Ann"\n'
        sets = dict.fromkeys(games, SetEntry(""))
        given = Snapshot("x.toml", (text + lines.format_map(names)).encode())
        config = parse_config(given, Workspace(Path(), sets, ports or {}))
        read = functools.partial(Snapshot, data=file)
        draft = Draft(Inputs("x", config, lambda name: games[name].rom, read))
        material = MaterialSteps()
        if config.binaries:
            material.place(draft)
        placed = place_fighters(draft)
        if config.binaries:
            material.fill(draft)
            finish(draft)
        for each in placed:
            draft.accepts.planned(each)
        draft.findings = draft.accepts.settle(draft.findings)

        def run(opponent=0):
            assert not found("blocker")
            entry = placed[0].moved(games["donor"].ann)
            return outcome(draft.read(0, FREE.end), entry, opponent)

        def linked(source=ann, opponent=0, **changes):
            native = assembled("host", ann=source, **(parts | dict(host) | changes))
            return outcome(native.rom.program.data, native.ann, opponent)

        def found(severity):
            return {f.code: f for f in draft.findings if f.severity == severity}

        return SimpleNamespace(
            draft=draft, placed=placed, run=run, linked=linked, found=found, **games
        )

    return planned
