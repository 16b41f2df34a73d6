"""Pointer or number? Weighs a long's value, its target, its use and its neighbours, in bits."""

from collections.abc import Mapping

import attrs
import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.masks import Ints, Mask
from port.games.hints import Hints
from port.m68k.forms import Mode
from port.m68k.table import table
from port.measure.survey import likeness, prior
from port.measure.survey.likeness import Words
from port.measure.survey.model import DataTable, Form, Kind, References, Seen
from port.measure.survey.rules import Rule
from port.measure.survey.sweep import Sweep
from port.measure.survey.uses import How, Use

Scores = NDArray[np.float64]

_SURE, _HOPELESS = 3.0, -4.0  # between these, a person has to look
_ROW_STRIDES = (4, 8, 12, 16, 20, 24)
_WORK_RAM = 0xFF0000
_LOWEST = 0x40  # smaller values are numbers, even where the program starts at 0


@attrs.frozen(eq=False)
class Landscape:
    """What is known of each byte of the program, and of the one after its last."""

    sweep: Sweep
    code: Mask
    start: Mask  # of an instruction
    entry: Mask  # of a routine
    named: Mask  # an instruction or a declared record refers to it

    def worth(self, values: Ints) -> Scores:
        """How much likelier each value, which lies in the program, is as an address."""
        program, odds = self.sweep.program, prior.number_odds()
        at, low = values - program.base, values & 0xFFFF
        as_number = odds[values >> 16] * odds[low]
        rounded = (low & 0xFF == 0) | (low & 0xFF == 0xFF) | (values % 1000 == 0)
        near_power = np.bitwise_count(values + (values & 1)) <= 2
        bits: Scores = -np.log2(as_number * max(len(program.data), 0x4000))
        bits -= 3 * rounded + 4 * near_power

        data = np.frombuffer(b"\0" + program.data + bytes(4), np.uint8)
        before, here, after = data[at], data[at + 1], data[at + 2]
        letters = likeness.printable(here) & (likeness.printable(after) | (after == 0))
        text = letters & ((before == 0) | self.code[at - 1])
        bits += np.select(
            [self.entry[at], self.start[at], self.code[at], self.named[at], text, at & 1 == 1],
            [7, -3, -12, 6, 4, -1],
            0,
        )
        return bits


def judge_constants(
    land: Landscape, refs: References, uses: Mapping[int, list[Use]], hints: Hints
) -> tuple[References, Mask]:
    """Give each operand that could be a number its rule, and say which are numbers for sure."""
    sweep, known = land.sweep, table()
    program = sweep.program
    index = (refs.source - program.base) >> 1
    first = sweep.words[index]
    immediate = refs.kind == Kind.IMMEDIATE_ADDRESS
    # Compilers load and push small numbers with `lea 8.w` and `pea 8.w`.
    short = (refs.kind == Kind.ADDRESS) & (refs.form == Form.SHORT) & (refs.target < 0x8000)
    high = np.where(immediate, sweep.words[(refs.operand - program.base) >> 1] >> 8, 0)
    inside = (refs.target >= max(program.base, _LOWEST)) & (refs.target <= program.range.end)
    inside &= high == 0
    loads = known.named("movea")[first]
    compares = known.named("cmp", "cmpa", "cmpi")[first]
    logical = ~known.named("move", "add", "adda", "addi", "sub", "suba", "subi")[first]
    logical &= immediate & ~loads & ~compares

    bits = np.full(len(refs), -np.inf)
    asked = (immediate | short) & inside & ~logical
    bits[asked] = land.worth(refs.target[asked])
    bits += np.select([short & known.named("pea")[first], short, loads], [-9, -4, 2], -1)
    used = np.zeros(len(refs), dtype=np.bool_)
    for row in np.flatnonzero(asked).tolist():
        found = uses.get(int(index[row]), ())
        # `n(An,Xn)` does not tell which register is the base.
        used[row] = any(u.how in (How.ACCESS, How.GOTO) and not u.added for u in found)
        hows = {use.how for use in found}
        bits[row] += 7 if How.ACCESS in hows else -8 if How.NUMBER in hows else 0

    rule = refs.rule.copy()
    rule[immediate | short] = Rule.LOOKALIKE
    rule[bits >= _SURE] = Rule.POINTER_LIKE
    outside = immediate & ~inside & (refs.target >= 0x10000)
    in_ram = outside & (refs.target >= _WORK_RAM) & (high == 0) & ~logical
    used |= loads & outside & ((high == 0) | (high == 0xFF)) & (refs.target < 0xFFFF00)
    rule[used] = Rule.USED_AS_ADDRESS
    # Comparing with an address makes sense only if the address is kept somewhere.
    mode = known.mode[1][first]
    rule[compares & immediate & (bits > _HOPELESS) & (mode != Mode.AN)] = Rule.COMPARED
    rule[np.isin(refs.operand, hints.pointers) & (immediate | short)] = Rule.HINTED_POINTER
    number = (rule == Rule.LOOKALIKE) & (bits <= _HOPELESS) & ~in_ram
    number |= np.isin(refs.operand, hints.not_pointers)
    rule[(rule == Rule.COMPARED) & (bits < _SURE)] = Rule.LOOKALIKE
    return attrs.evolve(refs, rule=rule), number


def stored_pointers(
    land: Landscape, settled: Mask, tables: tuple[DataTable, ...], opcode_view: Mask
) -> References:
    """Longs outside `settled` that are, or may be, addresses in the program."""
    sweep = land.sweep
    if sweep.words is sweep.stored:
        return _scan(land, sweep.stored, Seen.DATA, settled, tables)
    return References.joined(
        _scan(land, sweep.stored, Seen.DATA, settled | opcode_view, tables),
        _scan(land, sweep.words, Seen.OPCODE, settled | ~opcode_view, tables),
    )


def _scan(
    land: Landscape, words: Words, view: Seen, skip: Mask, tables: tuple[DataTable, ...]
) -> References:
    program, count = land.sweep.program, land.sweep.count
    high = words[: max(count - 1, 0)]
    free = ~skip[: 2 * count : 2]
    near = (high >= program.base >> 16) & (high <= program.range.end >> 16)
    at = np.flatnonzero(near & free[:-1] & free[1:])
    values = words[at].astype(np.int64) << 16 | words[at + 1]
    inside = (values >= max(program.base, _LOWEST)) & (values <= program.range.end)
    at, values = at[inside], values[inside]

    bits = land.worth(values) - 5  # most longs are not pointers
    bits += _from_surroundings(words, at) + _from_readers(land, 2 * at, tables)
    # Twice, because a pointer that its neighbours vouch for can vouch for the next.
    bits += _from_rows(at, bits + _from_rows(at, bits, count), count)
    # Of two longs that share a word, only the likelier can be a pointer.
    touching = np.flatnonzero(np.diff(at) == 1)
    loser = np.where(bits[touching] < bits[touching + 1], touching, touching + 1)
    beaten = np.maximum(bits[touching], bits[touching + 1]) >= _SURE
    bits[loser[beaten]] = _HOPELESS

    kept = bits > _HOPELESS
    source, target = program.base + 2 * at[kept], values[kept]
    rule = np.where(bits[kept] >= _SURE, Rule.POINTER_LIKE, Rule.LOOKALIKE)
    constants = (Kind.POINTER, Seen.DATA, 0, Form.LONG, view)
    kind, seen, size, form, stored_in = (np.full(len(source), int(c)) for c in constants)
    return References(source, target, kind, seen, size, form, source, stored_in, source, rule)


def _from_surroundings(words: Words, at: Ints) -> Scores:
    """Text, noise and runs of small words hold lookalikes, not pointers."""
    around = words.take(at[:, None] + np.array([-3, -2, -1, 0, 1, 2, 3, 4]), mode="clip")
    letters = likeness.printable(around.view(np.uint8)).view(np.uint16) == 0x0101
    text_after = letters[:, 4] & (around[:, 5] >> 8 >= 0x20) & (around[:, 5] >> 8 < 0x7F)
    text_before = letters[:, 2] & letters[:, 1] & (around[:, 3] == 0)
    others = around[:, [0, 1, 2, 5, 6, 7]]
    noise = (prior.data_bits()[others] >= 15).all(axis=1) & ~letters[:, :3].all(axis=1)
    return np.asarray(-9.0 * noise - 5 * text_after - 3 * (text_before & letters[:, 4]))


def _from_readers(land: Landscape, offsets: Ints, tables: tuple[DataTable, ...]) -> Scores:
    """A table that is only read in words or bytes holds no pointers."""
    base = land.sweep.program.base
    labels = np.flatnonzero(land.named | land.start)
    widest: dict[int, int] = {}
    for found in tables:
        if found.stride in (None, found.size):
            widest[found.address - base] = max(widest.get(found.address - base, 0), found.size)
    narrow = np.array(sorted(start for start, size in widest.items() if size < 4), dtype=np.int64)
    ends = np.append(labels, len(land.code))[np.searchsorted(labels, narrow, side="right")]
    whole = land.sweep.program.range
    return np.where(masks.from_spans(narrow + base, ends + base, whole)[offsets], -4.0, 0.0)


def _from_rows(at: Ints, bits: Scores, count: int) -> Scores:
    margin = max(_ROW_STRIDES)
    sure = np.zeros(count + 2 * margin, dtype=np.int8)
    sure[at[bits >= _SURE] + margin] = 1
    best = np.zeros(len(at))
    for stride in _ROW_STRIDES:
        step = stride // 2
        near = sure[at + margin - step] + sure[at + margin + step]
        further = sure[at + margin - 2 * step] + sure[at + margin + 2 * step]
        best = np.maximum(best, 3.0 * near + 1.5 * further)
    return best
