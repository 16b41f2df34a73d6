"""Pointer or number? Weighs a long's value, its target, its use and its neighbours, in bits."""

import functools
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
_ROW_STRIDES = (4, 8, 12, 16, 20, 24, 32)
_LONGEST_TABLE = 0x800  # how far a reader speaks for a table of unknown length
_LOWEST = 0x40  # smaller values are numbers, even where the program starts at 0


@attrs.frozen(eq=False)
class Landscape:
    """What is known of each byte of the program, and of the one after its last."""

    sweep: Sweep
    code: Mask
    start: Mask  # of an instruction
    head: Mask  # of an instruction that nothing runs into
    entry: Mask  # of a routine
    named: Mask  # an instruction or a declared record refers to it

    def worth(self, values: Ints, stored_at: Ints) -> Scores:
        """How much likelier each value, which lies in the program, is as an address."""
        program, odds = self.sweep.program, prior.number_odds()
        at, low = values - program.base, values & 0xFFFF
        # Half of all pointers lead somewhere near, at any scale of nearness.
        size: int = max(len(program.data), 0x4000)
        as_pointer = 0.5 / size + 0.5 / (2 * np.log(size) * (np.abs(values - stored_at) + 32))
        # As two words, or as one long. Only a word has its negative numbers just below 0x10000.
        as_words, as_long = odds[values >> 16] * odds[low], 0.02 / (values + 2)
        as_number = np.where(
            (values < 0x10000) & (low < 0xFFFE), np.minimum(as_words, 8 * as_long), as_words
        )
        bits: Scores = np.log2(as_pointer / as_number)
        bits -= 2 * ((low & 0xFF == 0xFF) | (values % 1000 == 0))
        bits -= 3 * (np.bitwise_count(values + (values & 1)) <= 2)

        def rarity(kind: Mask) -> float:
            # About a third of pointers lead to each kind of place. Few numbers do, if it is rare.
            return min(float(np.log2(size / 3 / max(np.count_nonzero(kind), 1))), 9.0)

        blank, after_blank = self.padding
        verdicts = (
            (self.entry[at], rarity(self.entry)),
            (self.head[at], 0),
            (self.start[at], -7),
            (self.code[at], -14),
            (self.named[at], rarity(self.named)),
            (self.text[at], rarity(self.text)),
            (after_blank[at], rarity(after_blank)),
            (blank[at], -5),
            (at & 1 == 1, -1),
        )
        bits += np.select(
            [is_it for is_it, _ in verdicts],
            [worth for _, worth in verdicts],
            np.clip(rarity(~self.code), 0, 2),
        )
        return bits

    @functools.cached_property
    def padding(self) -> tuple[Mask, Mask]:
        """Long runs of 0xFF, and the byte after each."""
        starts, ends = masks.runs(np.frombuffer(self.sweep.program.data, np.uint8) == 0xFF)
        long = ends - starts >= 64
        blank, after = np.zeros_like(self.code), np.zeros_like(self.code)
        for start, end in zip(starts[long].tolist(), ends[long].tolist(), strict=True):
            blank[start + 4 : end], after[end] = True, end < len(after) - 1
        return blank, after

    @functools.cached_property
    def text(self) -> Mask:
        """Where a string starts."""
        data = np.frombuffer(b"\0" + self.sweep.program.data + bytes(4), np.uint8)
        letter, null, size = likeness.printable(data), data == 0, len(self.code)
        first = letter[1 : size + 1] & (null[:size] | np.roll(self.code, 1))
        second, third = letter[2 : size + 2], letter[3 : size + 3] | null[3 : size + 3]
        return np.asarray(first & second & third & ~self.code)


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
    bits[asked] = land.worth(refs.target[asked], refs.source[asked])
    bits += np.select([short & known.named("pea")[first], short, loads], [-9, -4, 2], -1)
    # Members of an enumeration lie close together, and most of them point at nothing.
    numbers = np.unique(refs.target[asked & immediate & (bits < 2 * _HOPELESS)])
    crowded = numbers.searchsorted(refs.target + 8) - numbers.searchsorted(refs.target - 8) > 2
    bits[asked] -= 6 * (
        crowded[asked] & (land.code & ~land.entry)[refs.target[asked] - program.base]
    )
    # Pointers are tested for equality; an ordered comparison is mostly with a size.
    then = sweep.words[index + sweep.length[index]]
    counted = compares & known.named("bhi", "bls", "bgt", "ble", "bge", "blt", "bcc", "bcs")[then]
    bits -= 3 * counted + 2 * known.named("add", "addi", "sub", "subi")[first]
    used = np.zeros(len(refs), dtype=np.bool_)
    for row in np.flatnonzero(asked).tolist():
        found = uses.get(int(index[row]), ())
        # `n(An,Xn)` does not tell which register is the base.
        used[row] = any(u.how in (How.ACCESS, How.GOTO) and not u.added for u in found)
        hows = {use.how for use in found}
        bits[row] += 7 if How.ACCESS in hows else -4 if How.NUMBER in hows else 0
        counted[row] |= How.NUMBER in hows and How.ACCESS not in hows
    # What is a number in one place is likely one in the others.
    bits -= 4 * np.isin(refs.target, refs.target[counted & asked])

    rule = refs.rule.copy()
    rule[immediate | short] = Rule.LOOKALIKE
    rule[bits >= _SURE] = Rule.POINTER_LIKE
    outside = immediate & ~inside & (refs.target >= 0x10000)
    in_ram = (
        outside
        & (refs.target >= program.ram.start)
        & (refs.target < program.ram.end)
        & (high == 0)
        & ~logical
    )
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

    bits = land.worth(values, program.base + 2 * at) - 5  # most longs are not pointers
    bits += _from_surroundings(words, at) + _from_readers(land, at, tables)
    # A low word that goes with many different high words is a field of its own.
    company = np.bincount(np.unique(values) & 0xFFFF, minlength=0x10000)
    bits -= 3 * np.log2(np.maximum(company[values & 0xFFFF] / (1 + company.mean()), 1))
    # Twice, because a pointer that its neighbours vouch for can vouch for the next.
    bits += _from_rows(at, values, bits + _from_rows(at, values, bits, count), count)
    # Of two longs that share a word, only the likelier can be a pointer.
    touching = np.flatnonzero(np.diff(at) == 1)
    loser = np.where(bits[touching] < bits[touching + 1], touching, touching + 1)
    beaten = np.maximum(bits[touching], bits[touching + 1]) >= _SURE
    bits[loser[beaten]] = _HOPELESS

    kept = bits > _HOPELESS
    # In megabytes of data, so many longs are in range that a few pass any modest test.
    sure = _SURE + max(np.log2(count / 0x40000), 0) if count else _SURE
    source, target = program.base + 2 * at[kept], values[kept]
    rule = np.where(bits[kept] >= sure, Rule.POINTER_LIKE, Rule.LOOKALIKE)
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


def _from_readers(land: Landscape, at: Ints, tables: tuple[DataTable, ...]) -> Scores:
    """Rows that code loads into an address register are pointers. Rows read as words are not."""
    sweep, bits = land.sweep, np.zeros(len(at))
    loads_address, addresses = table().named("movea"), sweep.program.base + 2 * at
    labels = np.flatnonzero(land.named | land.start) + sweep.program.base
    after = np.searchsorted(labels, [found.address for found in tables], side="right")
    ends = np.append(labels, sweep.program.range.end)[after].tolist()
    for found, end in zip(tables, ends, strict=True):
        first, last = addresses.searchsorted(
            (found.address, min(end, found.address + _LONGEST_TABLE))
        )
        if found.size < 4 and found.stride in (None, found.size):
            bits[first:last] = np.where(bits[first:last] > 0, bits[first:last], -2)
        elif found.size == 4 and loads_address[sweep.words[sweep.index(found.reader)]]:
            rows = np.arange(found.address, end, max(found.stride or 4, 4))[: last - first + 1]
            unbroken = rows[np.isin(rows, addresses[first:last]).cumprod() == 1]
            bits[addresses.searchsorted(unbroken)] = 12
    return bits


def _from_rows(at: Ints, values: Ints, bits: Scores, count: int) -> Scores:
    """Pointers come in rows and records, and neighbours lead to different places nearby."""
    margin = max(_ROW_STRIDES)
    row = np.full(count + 2 * margin, len(at), dtype=np.int32)
    row[at + margin] = np.arange(len(at))
    belief = np.append(np.clip((bits + 2) / (_SURE + 2), 0, 1), 0)
    padded = np.append(values, 0)
    best = np.zeros(len(at))
    for stride in _ROW_STRIDES:
        support = np.zeros(len(at))
        for steps, weight in ((-2, 1), (-1, 2), (1, 2), (2, 1)):
            other = row[at + margin + steps * stride // 2]
            apart = np.abs(padded[other] - values)
            support += belief[other] * weight * np.where((apart > 2) & (apart < 0x4000), 2, 1)
        best = np.maximum(best, support)
    return best
