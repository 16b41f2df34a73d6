"""Find addresses that are stored in parts, as for a DMA chip. They are only reviewed."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Kind
from port.core import masks
from port.core.masks import Ints, Mask
from port.m68k.forms import Mode
from port.m68k.table import table
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import RebaseSite
from port.rom.image import View

_FEWEST_ENTRIES = 3
_LONGEST_LIST = 256
_Part = tuple[int, int, int, View]  # where it is, its size, the whole address, and its view
# Three bytes as one number, or as an offset in a window of 32 KiB at 0x8000 and then a bank.
_THREE_BYTES: tuple[Callable[[bytes], int], ...] = (
    int.from_bytes,
    lambda entry: int.from_bytes(entry, "little"),
    lambda entry: entry[2] << 15 | (entry[0] - 0x80) << 8 | entry[1] if entry[0] > 0x7F else -1,
)


def part_sites(survey: Survey, moves: Moves, numbers: Sequence[int]) -> Iterator[RebaseSite]:
    parts = survey.derived("split addresses", lambda: (*_in_constants(survey), *_in_lists(survey)))
    for at, size, target, view in parts:
        if moves.after(target) != target and at not in numbers:
            old, inside = survey.program.read(at, size, view), moves.holding(at) is not None
            yield RebaseSite.remark(
                at, "pointer_or_number", target, inside=inside, old=old, view=view
            )


def _in_constants(survey: Survey) -> Iterator[_Part]:
    """Instructions in a row that store the bytes or words of an address, or of half of it."""
    known, program, starts = table(), survey.program, survey.starts
    words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
    stores = known.named("move") & (known.mode[0] == Mode.IMMEDIATE) & (known.size < 4)
    index = np.flatnonzero(
        (stores & (known.mode[1] > Mode.AN))[words[(starts - program.base) >> 1]]
    )
    at = starts[index]
    values = words[(at + 2 - program.base) >> 1].astype(np.int64)
    for count, size in ((3, 1), (2, 2)):
        first = np.flatnonzero(index[count - 1 :] - index[: max(len(index) - count + 1, 0)] < count)
        parts = [values[first + n] & (1 << 8 * size) - 1 for n in range(count)]
        for order in (parts, parts[::-1]):
            whole = np.sum([part << 8 * size * n for n, part in enumerate(order)], axis=0)
            for target in (whole, 2 * whole):
                # With a part that is nought, the others are likelier to be counts.
                for row in np.flatnonzero((order[0] > 0) & _starts_data(survey, target)).tolist():
                    for site in at[first[row] : first[row] + count].tolist():
                        yield site + 4 - size, size, target.item(row), "opcode"


def _starts_data(survey: Survey, targets: Ints) -> Mask:
    """Just after code, where nothing else leads."""
    whole = survey.program.range
    found = (targets > max(whole.start, 0xFFFF)) & (targets < whole.end)
    at = targets[found] - whole.start
    found[found] = survey.code[at - 1] & ~survey.code[at]
    if found.any():
        found &= ~np.isin(targets, survey.references.target, kind="table")
    return found


def _in_lists(survey: Survey) -> Iterator[_Part]:
    """Lists of three-byte addresses, in rising order, that end where their first target begins."""
    program, refs = survey.program, survey.references
    named = refs.target[np.isin(refs.kind, (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS))]
    for start in masks.distinct(
        named[(named >= program.base) & (named < program.range.end)]
    ).tolist():
        data = program.data[start - program.base : start - program.base + 3 * _LONGEST_LIST]
        for address in _THREE_BYTES if len(data) >= 3 else ():
            count = (address(data[:3]) - start) // 3  # a terminator or padding may follow
            if _FEWEST_ENTRIES <= count <= len(data) // 3:
                targets = [address(data[3 * n : 3 * n + 3]) for n in range(count)]
                if targets == sorted(set(targets)) and program.holds(targets[-1]):
                    yield from ((start + 3 * n, 3, to, "data") for n, to in enumerate(targets))
