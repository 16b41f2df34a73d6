"""A block goes somewhere else and, surveyed anew, comes home. Both times it equals a fresh link."""

import struct

from hypothesis import given, settings
from hypothesis import strategies as st

from port import Hints, Range, Rom
from port.boards.cps2.cipher import decrypt, store
from port.boards.cps2.key import Key, encode_key
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port.rom.image import Image, Program
from port_controls.checks.support.rebased_program import stored_program

BASE, SIZE, HELPER, ROW = 0x21000, 0x1000, 0x21040, 0x21080
KEY = Key(0x0123456789ABCDEF, 0x100000)
RTS = b"\x4e\x75"
# Each takes its own address and its target.
INSTRUCTIONS = {
    "jsr": lambda _, to: struct.pack(">HI", 0x4EB9, to),
    "bsr": lambda at, to: struct.pack(">Hh", 0x6100, to - at - 2),
    "jsr_pc": lambda at, to: struct.pack(">Hh", 0x4EBA, to - at - 2),
    "lea_jsr": lambda _, to: struct.pack(">HIH", 0x41F9, to, 0x4E90),
    "pointer": lambda *_: struct.pack(">HIH", 0x2079, ROW, 0x4E90),  # movea.l ROW,a0; jsr (a0)
    "store": lambda *_: struct.pack(">HI", 0x33C0, 0xFF8010),  # move.w d0,$ff8010
}
statements = st.lists(
    st.tuples(st.sampled_from(sorted(INSTRUCTIONS)), st.sampled_from(["helper", "first", "last"])),
    max_size=5,
)
places = st.lists(st.integers(1, 15), min_size=2, max_size=2, unique=True)


def assembled(at, lines, labels):
    code = b""
    for name, target in lines:
        code += INSTRUCTIONS[name](at + len(code), labels[target])
    return code + RTS


def linked(engine, block, at, key):
    """The stored program with the block at `at`, and the block's range."""
    labels = {"helper": HELPER, "first": at, "last": at}
    labels["last"] = at + len(assembled(at, block, labels))
    pieces = {
        BASE: assembled(BASE, [("jsr", "first"), ("pointer", "last"), *engine], labels),
        HELPER: RTS,
        at: assembled(at, block, labels) + RTS,
    }
    image = bytearray(b"\xff" * SIZE)
    for start, data in {**pieces, ROW: labels["last"].to_bytes(4)}.items():
        image[start - BASE : start - BASE + len(data)] = data
    code = [Range(start, start + len(data)) for start, data in pieces.items()]
    return store(bytes(image), key, code, BASE) if key else bytes(image), code[-1]


def moved(stored, block, to, key):
    opcodes = decrypt(stored, key, BASE) if key else stored
    program = Program(stored, opcodes, BASE, key and key.limit)
    image = Image("a.bin", "raw", program, "", key=key and encode_key(key))
    rom = Rom(image, hints=Hints(entries=(BASE,)))
    return stored_program(rom, plan_rebase(rom, [Move(block, to)]).result)


@settings(max_examples=25)
@given(statements, statements, places, st.integers(0, 40), st.sampled_from([None, KEY]))
def test_a_rebase_there_and_back(engine, block, places, skew, key):
    home, away = BASE + 0x100 * places[0], BASE + 0x100 * places[1] + 2 * skew
    (original, at_home), (expected, abroad) = (
        linked(engine, block, at, key) for at in (home, away)
    )
    there = moved(original, at_home, away, key)
    assert there == expected
    assert moved(there, abroad, home, key) == original
