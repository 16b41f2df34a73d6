"""Pointer or number? The longs in data, judged by their readers and their neighbours."""

from collections.abc import Iterator

import numpy as np

from port.core.masks import Ints, Mask
from port.measure.survey import likeness, prior
from port.measure.survey.landscape import HOPELESS, LOWEST, SURE, Landscape, Scores
from port.measure.survey.likeness import Words
from port.measure.survey.model import DataTable, Form, Kind, References, Seen
from port.measure.survey.readers import AS_ADDRESS, Readers
from port.measure.survey.rules import Rule

_ROW_STRIDES = (4, 6, 8, 10, 12, 14, 16, 20, 24, 32)
_LONGEST_TABLE = 0x800  # how far a reader speaks for a table of unknown length


def stored_pointers(
    land: Landscape, settled: Mask, tables: tuple[DataTable, ...], read: Readers, opcode_view: Mask
) -> References:
    """Longs outside `settled` that are, or may be, addresses in the program."""
    sweep = land.sweep
    flagged = References.of(_flagged(land, settled, tables))
    if sweep.words is sweep.stored:
        return References.joined(
            _scan(land, sweep.stored, Seen.DATA, settled, tables, read), flagged
        )
    return References.joined(
        flagged,
        _scan(land, sweep.stored, Seen.DATA, settled | opcode_view, tables, read),
        _scan(land, sweep.words, Seen.OPCODE, settled | ~opcode_view, tables, read),
    )


def _flagged(
    land: Landscape, settled: Mask, tables: tuple[DataTable, ...]
) -> Iterator[tuple[int, ...]]:
    """The bus ignores a pointer's top byte, so tables of longs may keep a number there."""
    program = land.sweep.program
    for start, stride, view in sorted(
        {(t.address, t.stride or 4, t.view) for t in tables if t.size == 4}
    ):
        for at in range(start, start + _LONGEST_TABLE, stride):
            if not program.holds(at, 4) or settled[at - program.base]:
                break
            top, target = divmod(program.number(at, 4, view), 1 << 24)
            if top in (0, 0xFF) or not program.holds(target) or target & 1:
                break
            if land.worth(np.array([target]), np.array([at]))[0] < 2 * SURE:
                break
            seen = Seen.OPCODE if view == "opcode" else Seen.DATA
            yield at, target, Kind.POINTER, Seen.DATA, 0, Form.LONG, at, seen, at, Rule.LOOKALIKE


def _scan(
    land: Landscape,
    words: Words,
    view: Seen,
    skip: Mask,
    tables: tuple[DataTable, ...],
    read: Readers,
) -> References:
    program, count = land.sweep.program, land.sweep.count
    high = words[: max(count - 1, 0)]
    free = ~skip[: 2 * count : 2]
    near = (high >= program.base >> 16) & (high <= program.range.end >> 16)
    at = np.flatnonzero(near & free[:-1] & free[1:])
    values = words[at].astype(np.int64) << 16 | words[at + 1]
    inside = (values >= max(program.base, LOWEST)) & (values <= program.range.end)
    at, values = at[inside], values[inside]

    bits = land.worth(values, program.base + 2 * at) - 5  # most longs are not pointers
    heard = _from_readers(land, at, tables, read)
    bits += _from_surroundings(words, at) + heard
    possible = ~land.inside[values - program.base]
    np.maximum(bits, HOPELESS + 1, out=bits, where=possible & (heard > 0))
    bits[possible & (heard == AS_ADDRESS)] += SURE
    # Something must lead to a routine that no instruction names.
    bits += 4 * (land.entry & ~land.named)[values - program.base] * (values > program.base)
    # A low word that goes with many different high words is a field of its own.
    company = np.bincount(np.unique(values) & 0xFFFF, minlength=0x10000)
    bits -= 3 * np.log2(np.maximum(company[values & 0xFFFF] / (1 + company.mean()), 1))
    # Where neighbours of the same shape point into the middle of instructions, none is a pointer.
    refuted = at[land.inside[values - program.base] & (bits > -12)]
    beside = refuted.searchsorted(at + 12) - refuted.searchsorted(at - 12)
    bits -= 5 * np.minimum(beside, 2) * (heard <= 0) * ~land.stands_out[values - program.base]
    # Twice, because a pointer that its neighbours vouch for can vouch for the next.
    bits += _from_rows(at, values, bits + _from_rows(at, values, bits, count), count)
    # Of two longs that share a word, only the likelier can be a pointer.
    touching = np.flatnonzero(np.diff(at) == 1)
    loser = np.where(bits[touching] < bits[touching + 1], touching, touching + 1)
    beaten = np.maximum(bits[touching], bits[touching + 1]) >= SURE
    bits[loser[beaten]] = HOPELESS

    kept = bits > HOPELESS
    # In megabytes of data, so many longs are in range that a few pass any modest test.
    sure = SURE + max(np.log2(count / 0x40000), 0) if count else SURE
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


def _from_readers(
    land: Landscape, at: Ints, tables: tuple[DataTable, ...], read: Readers
) -> Scores:
    """A long is what its reader uses it as. A table that is read in words holds no pointers."""
    program = land.sweep.program
    addresses = program.base + 2 * at
    bits = np.zeros(len(at))
    labels = np.flatnonzero(land.named | land.start) + program.base
    after = np.searchsorted(labels, [found.address for found in tables], side="right")
    ends = np.append(labels, program.range.end)[after].tolist()
    for found, end in zip(tables, ends, strict=True):
        first, last = addresses.searchsorted(
            (found.address, min(end, found.address + _LONGEST_TABLE))
        )
        if found.size < 4 and found.stride in (None, found.size):
            bits[first:last] = np.where(bits[first:last] == 0, -2, bits[first:last])
        elif found.size == 4:
            rows = np.arange(found.address, end, max(found.stride or 4, 4))[: last - first + 1]
            unbroken = addresses.searchsorted(
                rows[np.isin(rows, addresses[first:last]).cumprod() == 1]
            )
            bits[unbroken] = np.where(bits[unbroken] == AS_ADDRESS, AS_ADDRESS, read.tables[found])
    for row in np.flatnonzero(np.isin(addresses, list(read.cells))).tolist():
        bits[row] = bits[row] if bits[row] == AS_ADDRESS else read.cells[int(addresses[row])]
    return bits


def _from_rows(at: Ints, values: Ints, bits: Scores, count: int) -> Scores:
    """Pointers come in rows and records, and neighbours lead to different places nearby."""
    margin = max(_ROW_STRIDES)
    row = np.full(count + 2 * margin, len(at), dtype=np.int32)
    row[at + margin] = np.arange(len(at))
    belief = np.append(np.clip((bits + 2) / (SURE + 2), 0, 1), 0)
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
