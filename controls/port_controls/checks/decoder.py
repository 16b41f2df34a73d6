"""The decoder agrees with an independent 68000 core, and with the compiler."""

import itertools
import random
import re
from collections.abc import Iterator
from typing import Any

from port.m68k.decode import Instruction, decode
from port.m68k.forms import Mode
from port.m68k.text import text
from port_controls.checks.support import cases
from port_controls.checks.support.instruction_effects import effect_figures
from port_controls.control import Figure, Trial, Unavailable, control, same, share
from port_controls.inputs import compiled

_AT = 0x20000
_TOKEN = re.compile(r"-?\$[0-9a-f]+|-?\b\d+\b|\b(?:[ad]\d(?:\.[wl])?|pc|sr|ccr|usp)\b|-\(|\)\+")


def _peer(code: bytes) -> Any:
    try:
        import m68000_python
    except ImportError:
        raise Unavailable("m68000-python is missing", "Install portkernel[controls].") from None
    found = m68000_python.disassemble(lambda at: int.from_bytes(code[at - _AT :][:2]), _AT)
    return None if found.mnemonic.startswith("dc.w") else found


def _says(line: str, size: int) -> tuple[str, list[list[str]]]:
    """The mnemonic, and each operand's registers and numbers, whatever the syntax."""
    name, _, operands = line.lower().partition(" ")
    parts = re.split(r",(?![^(]*\))", operands)
    widths = [size if "#" in p else 3 if p.endswith(".l") else 2 for p in parts]
    masks = [(1 << 8 * (width or 2)) - 1 for width in widths]
    tokens = [
        [_plain(t, mask) for t in _TOKEN.findall(p)] for p, mask in zip(parts, masks, strict=True)
    ]
    return name, [sorted(token for token in some if token != "0") for some in tokens]


def _plain(token: str, mask: int) -> str:
    if not re.fullmatch(r"-?(\$[0-9a-f]+|\d+)", token):
        return token
    return str(int(token.replace("$", "0x"), 0) & mask)


def _agrees(ours: Instruction, theirs: Any) -> bool:
    # The peer prints an indexed pc-relative operand's displacement, not its address.
    base = _AT + (
        4
        if ours.name == "movem" or (ours.operands[:1] and ours.operands[0].mode is Mode.IMMEDIATE)
        else 2
    )
    operands = tuple(
        o._replace(value=o.value - base & 0xFFFF) if o.mode is Mode.PC_INDEX else o
        for o in ours.operands
    )
    (name, said), (their_name, they_said) = (
        _says(text(ours._replace(operands=operands)), ours.size),
        _says(theirs.text, ours.size),
    )
    stem, _, size = name.partition(".")
    their_stem, _, their_size = their_name.partition(".")
    sized_alike = size == their_size or not size or not their_size
    return stem == their_stem.replace("dbf", "dbra") and sized_alike and said == they_said


@control(
    tier="synthetic",
    truth="m68000-python, an independent 68000 core",
    twin="the decoder is shown each first word with one bit flipped",
)
def every_first_word(trial: Trial) -> Iterator[Figure]:
    chance = random.Random(68000)
    # The high byte stays clear of the bits that only later processors read.
    tails = [
        bytes(b & 0xF8 if n % 2 == 0 else b for n, b in enumerate(chance.randbytes(8)))
        for _ in range(251)
    ]
    trial.uses_bytes("extension words", b"".join(tails))
    ours, theirs = [], []
    for word in range(0x10000):
        tail = tails[word % len(tails)]
        ours.append(decode((word ^ 8 * trial.damaged).to_bytes(2) + tail, _AT, _AT))
        theirs.append(_peer(word.to_bytes(2) + tail))
    lengths = ([found.length if found else 0 for found in side] for side in (ours, theirs))
    yield same("first words with the same validity and length", *lengths)
    alike = [_agrees(one, other) for one, other in zip(ours, theirs, strict=True) if one and other]
    yield share("instructions with the same mnemonic and operands", sum(alike), len(alike))


@control(
    tier="synthetic",
    truth="m68000-python, which runs each instruction twice",
    twin="the core runs each first word with one bit flipped",
)
def every_effect(trial: Trial) -> Iterator[Figure]:
    words = range(0, 0x10000, 17 if trial.damaged else 1)
    trial.uses_bytes("first words", b"".join(word.to_bytes(2) for word in words))
    yield from effect_figures(words, damaged=trial.damaged)


@control(
    tier="third_party",
    truth="the label that the build puts on each of the compiler's instructions",
    twin="the image is decoded with its first word missing",
)
def compiled_lengths(trial: Trial) -> Iterator[Figure]:
    for name in compiled.NAMES:
        program = trial.uses(compiled.link(name))
        truth, data = program.truth, program.data[2 * trial.damaged :]
        ends = {*truth.instructions, *(table.span.start for table in truth.jump_tables)}
        ends |= {function.span.end for function in truth.functions}
        boundaries = sorted(ends)
        following = dict(itertools.pairwise(boundaries))
        found = [decode(data, at, program.base) for at in truth.instructions]
        right = sum(bool(i and i.address + i.length == following[i.address]) for i in found)
        yield share(f"{name}: instructions of the right length", right, len(found))


@control(
    tier="synthetic",
    truth="GNU as and objdump, and the unicorn and Musashi cores",
    twin="each program starts with rts",
)
def known_cases(trial: Trial) -> Iterator[Figure]:
    for case, rom in cases.cases(trial):
        yield cases.surveyed(case, rom)
        if "relocation" in case:
            yield cases.relocated(case, rom)


CONTROLS = [every_first_word, every_effect, compiled_lengths, known_cases]
