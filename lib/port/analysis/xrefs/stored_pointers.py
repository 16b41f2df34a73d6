"""Pointer or number? The longs in data, judged by their readers and their neighbours."""

from collections.abc import Iterator

import numpy as np

from port.analysis.dataflow.forward_transfer import VALUE_OF, Start
from port.analysis.layouts.fates import Fates
from port.analysis.results.rules import Rule
from port.analysis.results.survey import DataTable
from port.analysis.results.xrefs import LOWEST, Form, Kind, Seen, Xrefs
from port.analysis.superset import code_score, word_costs
from port.analysis.superset.code_score import Words
from port.analysis.superset.value_score import Scores
from port.analysis.xrefs.pointer_score import HOPELESS, SURE, ByteMap
from port.analysis.xrefs.pointer_tables import STRIDES, in_pointer_tables
from port.analysis.xrefs.record_pointers import ByteUse, PointerClaim, RecordPointers
from port.core.masks import Ints, Mask, distinct
from port.core.ranges import Range

_LONGEST_TABLE = 0x800  # how far a reader speaks for a table of unknown length
_RECORD = 0x20  # bytes
_ORI_WORD = 0x40  # first words below this are ori.b
_AS_ADDRESS = 12  # bits
_COUNTED = (ByteUse.MAYBE_NUMBER, ByteUse.NUMBER)
_BY_READ = np.array([0, -2, -12, -12, 5])  # bits, by Read


def stored_pointers(
    byte_map: ByteMap,
    settled: Mask,
    tables: tuple[DataTable, ...],
    records: RecordPointers,
    opcode_view: Mask,
) -> Xrefs:
    """Longs outside `settled` that are, or may be, addresses in the program, and offsets."""
    sweep, whole = byte_map.sweep, byte_map.sweep.program.range
    used = Xrefs.of(_used(byte_map, settled, records))
    sure = used.where(used.proven)
    settled = settled | sure.stored_bytes(whole)
    byte_map.name(sure.target)
    longs = sure.where(sure.form == Form.LONG)
    found = [used, Xrefs.of(_flagged(byte_map, settled, tables))]
    if sweep.words is not sweep.stored:
        skip = settled | ~opcode_view
        found.append(_scan(byte_map, sweep.words, Seen.OPCODE, skip, longs, records))
        settled |= opcode_view
    found.append(_scan(byte_map, sweep.stored, Seen.DATA, settled, longs, records))
    return Xrefs.joined(*found)


def stored_numbers(
    whole: Range, tables: tuple[DataTable, ...], records: RecordPointers, fates: Fates
) -> Ints:
    """The longs that are surely read as numbers, and the readers that only count with a table's."""
    words = records.read[: whole.size & ~1].view(np.uint16) == ByteUse.NUMBER * 0x101
    longs = whole.start + 2 * np.flatnonzero(words[:-1] & words[1:])
    # Two words may be the halves of an address, but not where pointers are read whole.
    pointers = np.sort(np.fromiter(records.pointers, np.int64))
    beside = pointers.searchsorted(longs + _RECORD) > pointers.searchsorted(longs - _RECORD)
    found = longs[beside].tolist()
    for table in (table for table in tables if table.size == 4):
        count, stride = (table.count or 1) if table.bound == "check" else 1, table.stride or 4
        rows = range(table.address, min(table.address + count * stride, whole.end), stride)
        # No other reader may be seen to use a row otherwise.
        counted = [at for at in rows if records.read[at - whole.start] in _COUNTED]
        if counted and fates.of(Start(table.reader, VALUE_OF)).is_number:
            found += [table.reader, *counted]
    return np.array([at for at in found if at not in records.pointers], np.int64)


def pointers_in_guesses(byte_map: ByteMap, guessed: Ints) -> Xrefs:
    """A pointer reads as `ori.b` with a stray high byte, so guessed code may hide some."""
    sweep, program = byte_map.sweep, byte_map.sweep.program
    at = guessed[sweep.words.take(guessed) < _ORI_WORD]
    stray = sweep.words.take(at + 1)
    at = at[(stray > 0xFF) & (stray < 0xFF00)]
    source = program.base + 2 * at
    target = sweep.words.take(at).astype(np.int64) << 16 | sweep.words.take(at + 1)
    kept = (target >= program.base) & (target < program.range.end)
    kept[kept] = byte_map.worth(target[kept], source[kept]) >= SURE
    return Xrefs.of_longs(source[kept], target[kept], Seen.OPCODE, Rule.LOOKALIKE)


def _used(byte_map: ByteMap, settled: Mask, records: RecordPointers) -> Iterator[tuple[int, ...]]:
    """What code reads and uses as an address. A weaker claim needs a fitting target."""
    base, rule = byte_map.sweep.program.base, Rule.USED_AS_ADDRESS
    at = np.array(sorted(records.pointers), dtype=np.int64)
    target, view, claim = np.array([records.pointers[a] for a in at.tolist()], int).reshape(-1, 3).T
    read = np.stack([records.read[at - base + n] for n in (1, 2, 3)])
    starts = np.isin(target, list(records.starts))
    known = byte_map.known[target - base] | starts
    # A small value is also two small words, or a count.
    likely = (target > 0xFFFF) | (byte_map.worth(target, at) > 0)
    agreed = ((read == ByteUse.UNSEEN) | (read == ByteUse.LONG)).all(axis=0)
    proven = (claim == PointerClaim.SURE) & agreed & (likely | known)
    proven |= (claim == PointerClaim.CLOSES) & starts
    proven |= (claim == PointerClaim.JUMPED) & known & likely
    overlapping = np.flatnonzero(np.diff(at[proven]) < 4)
    proven[np.flatnonzero(proven)[np.append(overlapping, overlapping + 1)]] = False
    proven &= ~settled[at - base] & ~settled[at - base + 3]
    for a, to, seen in zip(*(c[proven].tolist() for c in (at, target, view)), strict=True):
        yield a, to, Kind.POINTER, Seen.DATA, 0, Form.LONG, a, seen, a, rule
    for a, (to, origin, seen, sure) in records.offsets.items():
        if not (settled[a - base] or a in records.pointers or a - 2 in records.pointers):
            grade = rule if sure else Rule.LOOKALIKE
            yield a, to, Kind.POINTER, Seen.DATA, 0, Form.WORD_OFFSET, a, seen, origin, grade


def _flagged(
    byte_map: ByteMap, settled: Mask, tables: tuple[DataTable, ...]
) -> Iterator[tuple[int, ...]]:
    """The bus ignores a pointer's top byte, so tables of longs may keep a number there."""
    program = byte_map.sweep.program
    for start, stride, view in sorted(
        {(t.address, t.stride or 4, t.view) for t in tables if t.size == 4}
    ):
        for at in range(start, start + _LONGEST_TABLE, stride):
            if not program.holds(at, 4) or settled[at - program.base]:
                break
            top, target = divmod(program.number(at, 4, view), 1 << 24)
            if top in (0, 0xFF) or not program.holds(target) or target & 1:
                break
            if byte_map.worth(np.array([target]), np.array([at]))[0] < 2 * SURE:
                break
            seen = Seen.OPCODE if view == "opcode" else Seen.DATA
            yield at, target, Kind.POINTER, Seen.DATA, 0, Form.LONG, at, seen, at, Rule.LOOKALIKE


def _scan(
    byte_map: ByteMap,
    words: Words,
    view: Seen,
    skip: Mask,
    proven: Xrefs,
    records: RecordPointers,
) -> Xrefs:
    program, count = byte_map.sweep.program, byte_map.sweep.count
    high = words[: max(count - 1, 0)]
    free = ~skip[: 2 * count : 2]
    near = (high >= program.base >> 16) & (high <= program.range.end >> 16)
    at = np.flatnonzero(near & free[:-1] & free[1:])
    values = words[at].astype(np.int64) << 16 | words[at + 1]
    inside = (values >= max(program.base, LOWEST)) & (values <= program.range.end)
    at, values = at[inside], values[inside]

    to = values - program.base
    bits = byte_map.worth(values, program.base + 2 * at) - 5  # most longs are not pointers
    used = np.isin(program.base + 2 * at, np.fromiter(records.pointers, int), kind="table")
    read = np.stack([records.read[2 * at + n] for n in range(4)])
    how = np.where(read[0] == ByteUse.LONG, ByteUse.LONG, read.min(axis=0))
    heard = np.where(used, _AS_ADDRESS, _BY_READ[how])
    bits += _from_surroundings(words, at) + heard
    amiss = byte_map.is_inside(to)
    np.maximum(bits, HOPELESS + 1, out=bits, where=~amiss & (heard > 0))
    # Something must lead to a routine that no instruction names.
    orphan = byte_map.is_entry(to) & ~byte_map.named[to] & (to > 0)
    bits += 4 * orphan
    # A low word that goes with many different high words is a field of its own.
    company = np.bincount(distinct(values) & 0xFFFF, minlength=0x10000)
    bits -= 3 * np.log2(np.maximum(company[values & 0xFFFF] / (1 + company.mean()), 1))
    # Where neighbours of the same shape point into the middle of instructions, none is a pointer.
    refuted = at[amiss & (bits > -12)]
    beside = refuted.searchsorted(at + 12) - refuted.searchsorted(at - 12)
    bits -= 5 * np.minimum(beside, 2) * (heard <= 0) * ~byte_map.stands_out(to)
    # Twice, because a pointer that its neighbours vouch for can vouch for the next.
    bits += _from_rows(at, values, bits + _from_rows(at, values, bits, count), count)
    # Of two longs that share a word, only the likelier can be a pointer.
    touching = np.flatnonzero(np.diff(at) == 1)
    loser = np.where(bits[touching] < bits[touching + 1], touching, touching + 1)
    beaten = np.maximum(bits[touching], bits[touching + 1]) >= SURE
    bits[loser[beaten]] = HOPELESS

    known = byte_map.known[to]
    # What is read as a number is one, unless nothing else would lead to a routine.
    numbers = (how == ByteUse.NUMBER) | (how == ByteUse.MAYBE_NUMBER)
    bits[numbers] = HOPELESS
    np.maximum(bits, HOPELESS + 1, out=bits, where=used | (numbers & orphan))
    kept = bits > HOPELESS
    members = known & (bits > 2 * HOPELESS)
    members[bits > 0] |= byte_map.string_pool(to[bits > 0]) >= 0
    members &= (read.max(axis=0) != ByteUse.NUMBER) & (how != ByteUse.MAYBE_NUMBER)
    members &= ~(
        byte_map.named[2 * at + 1] | byte_map.named[2 * at + 2] | byte_map.string[2 * at + 2]
    )
    likely = (bits > 0) & (values & 0xFFF != 0)
    tabled = in_pointer_tables(words, at, values, members, known, likely)
    # Pointers that their use has proven still count in a table, for rows that name a routine.
    if (orphan & members & ~tabled).any():
        proven = proven.where(proven.operand_view == view)
        others, true = proven.operand - program.base >> 1, np.ones(len(proven), np.bool_)
        own, more = (at, values, members, known, likely), (others, proven.target, true, true, true)
        order = np.argsort(np.append(at, others))
        rows = (np.append(a, b)[order] for a, b in zip(own, more, strict=True))
        tabled |= orphan & in_pointer_tables(words, *rows)[np.argsort(order)[: len(at)]]
    kept |= tabled
    at, values, bits, tabled = at[kept], values[kept], bits[kept], tabled[kept]
    # In megabytes of data, so many longs are in range that a few pass any modest test.
    sure = SURE + max(np.log2(count / 0x40000), 0) if count else SURE
    rule = np.select(
        [tabled, bits >= sure], [Rule.POINTER_TABLE, Rule.POINTER_LIKE], Rule.LOOKALIKE
    )
    return Xrefs.of_longs(program.base + 2 * at, values, view, rule)


def _from_surroundings(words: Words, at: Ints) -> Scores:
    """Text, noise and runs of small words hold lookalikes, not pointers."""
    is_arbitrary = word_costs.data_bits() >= 15
    every = np.arange(0x10000, dtype=np.uint16)
    is_text = code_score.printable(every.view(np.uint8)).view(np.uint16) == 0x0101
    near = {distance: words.take(at + distance, mode="clip") for distance in range(-3, 5)}
    low_is_text, next_byte = is_text[near[1]], near[2] >> 8
    text_after = low_is_text & (next_byte >= 0x20) & (next_byte < 0x7F)
    after_text = is_text[near[-1]] & is_text[near[-2]]
    noise = ~(after_text & is_text[near[-3]])
    for distance in (-3, -2, -1, 2, 3, 4):
        noise &= is_arbitrary[near[distance]]
    text_before = after_text & (near[0] == 0) & low_is_text
    return np.asarray(-9.0 * noise - 5 * text_after - 3 * text_before)


def _from_rows(at: Ints, values: Ints, bits: Scores, count: int) -> Scores:
    """Pointers come in rows and records, and neighbours lead to different places nearby."""
    margin = max(STRIDES)
    row = np.full(count + 2 * margin, len(at), dtype=np.int32)
    row[at + margin] = np.arange(len(at))
    likely = np.flatnonzero(bits > -2)
    belief = np.minimum((bits[likely] + 2) / (SURE + 2), 1)
    places, own, padded = at[likely] + margin, values[likely], np.append(values, 0)
    best = np.zeros(len(padded))
    for stride in STRIDES:
        support = np.zeros(len(padded))
        for steps, weight in ((-2, 1), (-1, 2), (1, 2), (2, 1)):
            other = row.take(places - steps * stride // 2)
            apart = np.abs(padded.take(other) - own)
            support[other] += belief * weight * (1 + ((apart > 2) & (apart < 0x4000)))
        np.maximum(best, support, out=best)
    return best[:-1]
