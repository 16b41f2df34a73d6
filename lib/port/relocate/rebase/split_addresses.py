"""Find addresses that are stored in parts, as for a DMA chip. They are only reviewed."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import LOWEST, Kind
from port.core import masks
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.m68k.forms import Mode
from port.m68k.table import table
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import RebaseSite
from port.rom.image import View

_FEWEST_ENTRIES, _FEWEST_HANDED = 3, 6
_LONGEST_LIST = 256
# The Mega Drive's video chip takes half of a DMA source in these registers, lowest byte first.
_DMA_SOURCE, _DMA_SPREAD = (0x95, 0x96, 0x97), 8  # and the words from the first to the others
# Three bytes as one number, or as an offset in a window of 32 KiB at 0x8000 and then a bank.
_THREE_BYTES: tuple[Callable[[bytes], int], ...] = (
    int.from_bytes,
    lambda entry: int.from_bytes(entry, "little"),
    lambda entry: entry[2] << 15 | (entry[0] - 0x80) << 8 | entry[1] if entry[0] > 0x7F else -1,
)


class Part(NamedTuple):
    at: int
    size: int
    target: int  # the whole address
    view: View
    bits: int = BUS_MASK  # those of the address that it holds


def split_addresses(survey: Survey, handed: Sequence[int]) -> list[Part]:
    """`handed` are the addresses that hardware is told to read."""
    return [*_in_constants(survey), *_in_registers(survey), *_in_lists(survey, handed)]


def part_sites(
    survey: Survey, parts: Sequence[Part], moves: Moves, numbers: Sequence[int]
) -> Iterator[RebaseSite]:
    for at, size, target, view, bits in parts:
        if (moves.after(target) ^ target) & bits and at not in numbers:
            old, inside = survey.program.read(at, size, view), moves.holding(at) is not None
            yield RebaseSite.remark(
                at, "pointer_or_number", target, inside=inside, old=old, view=view
            )


def _in_registers(survey: Survey) -> Iterator[Part]:
    """Words that each name a register and give it a byte, among constants or in a table."""
    program, low = survey.program, _DMA_SOURCE[0]
    words = np.frombuffer(program.opcodes, ">u2", len(program.opcodes) // 2)
    for first in np.flatnonzero(words >> 8 == low).tolist() if program.limit is None else ():
        spread = _DMA_SPREAD if survey.code[2 * first] else 2
        near = range(max(first - spread, 0), min(first + spread + 1, len(words)))
        found = {words.item(n) >> 8: n for n in sorted(near, key=lambda n: -abs(n - first))}
        if all(register in found for register in _DMA_SOURCE):
            places = [2 * found[register] + 1 for register in _DMA_SOURCE]
            target = 2 * int.from_bytes(bytes(program.opcodes[at] for at in places), "little")
            if target and program.holds(target) and not survey.code[target - program.base]:
                for n, at in enumerate(places):
                    yield Part(program.base + at, 1, target, "opcode", 0x1FE << 8 * n)


def _in_constants(survey: Survey) -> Iterator[Part]:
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
                        yield Part(site + 4 - size, size, target.item(row), "opcode")


def _starts_data(survey: Survey, targets: Ints) -> Mask:
    """Just after code, where nothing else leads."""
    whole = survey.program.range
    found = (targets > max(whole.start, 0xFFFF)) & (targets < whole.end)
    at = targets[found] - whole.start
    found[found] = survey.code[at - 1] & ~survey.code[at]
    if found.any():
        found &= ~np.isin(targets, survey.references.target, kind="table")
    return found


def _in_lists(survey: Survey, handed: Sequence[int]) -> Iterator[Part]:
    """Lists of three-byte addresses.

    One that is not handed to hardware must rise, and end where its first target begins.
    """
    program, refs = survey.program, survey.references
    named = refs.target[np.isin(refs.kind, (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS))]

    def is_data(at: int) -> bool:
        return at >= LOWEST and program.holds(at) and not survey.code[at - program.base]

    for start in sorted({*named[masks.inside(named, [program.range])].tolist(), *handed}):
        data = program.data[start - program.base : start - program.base + 3 * _LONGEST_LIST]
        for address in _THREE_BYTES if len(data) >= 3 else ():
            entries = (address(data[at : at + 3]) for at in range(0, len(data) - 2, 3))
            count = (address(data[:3]) - start) // 3  # a terminator or padding may follow
            if _FEWEST_ENTRIES <= count <= len(data) // 3:
                targets = list(entries)[:count]
                is_list = targets == sorted(set(targets)) and program.holds(targets[-1])
            else:
                targets = list(takewhile(is_data, entries)) if start in handed else []
                rising = sum(a < b for a, b in pairwise(targets))
                is_list = rising >= max(_FEWEST_HANDED, 0.75 * len(targets))
            if is_list:
                yield from (Part(start + 3 * n, 3, to, "data") for n, to in enumerate(targets))
