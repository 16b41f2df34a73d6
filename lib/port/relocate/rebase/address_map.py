"""Map old addresses to new ones, for a set of moved ranges."""

import bisect
import itertools
from collections.abc import Sequence

import numpy as np

from port.core.address import BUS_MASK
from port.core.errors import ArgumentError
from port.core.masks import Ints, Mask
from port.relocate.rebase.model import Move
from port.rom.image import Program


class Moves:
    def __init__(self, program: Program, moves: Sequence[Move], *, apart: bool = True) -> None:
        """`apart`: no two may land on the same bytes."""
        _check(program, moves, apart=apart)
        self.all = tuple(sorted(moves, key=lambda move: move.range))
        self._firsts = [move.range.start for move in self.all]
        self._starts = np.array(self._firsts)
        self._ends = np.array([move.range.end for move in self.all])
        self._shifts = np.array([*(move.shift for move in self.all), 0])

    def block(self, addresses: Ints) -> Ints:
        """The index of the move that holds each address, or -1."""
        index = np.searchsorted(self._starts, addresses, side="right") - 1
        return np.where((index >= 0) & (addresses < self._ends[index]), index, -1)

    def moved(self, addresses: Ints) -> Mask:
        return self.block(addresses) >= 0

    def shift(self, addresses: Ints) -> Ints:
        return self._shifts[self.block(addresses)]

    def after(self, address: int) -> int:
        move = self.holding(address)
        return address + move.shift if move else address

    def holding(self, address: int) -> Move | None:
        index = bisect.bisect(self._firsts, address) - 1
        return self.all[index] if index >= 0 and address in self.all[index].range else None

    def seams(self) -> list[int]:
        """The edges whose two sides move by different distances."""
        edges = np.unique([e for move in self.all for e in (move.range.start, move.range.end)])
        return [int(edge) for edge in edges if self._shift_at(edge - 1) != self._shift_at(edge)]

    def _shift_at(self, address: int) -> int | None:
        move = self.holding(address)
        return move.shift if move else None


def _check(program: Program, moves: Sequence[Move], *, apart: bool) -> None:
    if not moves:
        raise ArgumentError("nothing is to be moved", "Give a range and where it goes.")
    for move in moves:
        if not move.range.size:
            raise ArgumentError(f"the range {move.range} is empty", "The end is not included.")
        if not program.holds(move.range.start, move.range.size):
            raise ArgumentError(
                f"the range {move.range} is not all in the program", f"It spans {program.range}."
            )
        if move.destination.end > BUS_MASK + 1:
            raise ArgumentError(
                f"{move.destination} ends beyond the 68000's 24-bit bus",
                "Choose a lower destination, or a shorter range.",
            )
    for what, spans in (
        ("ranges", [move.range for move in moves]),
        ("destinations", [move.destination for move in moves if apart]),
    ):
        for one, other in itertools.pairwise(sorted(spans)):
            if one.overlaps(other):
                raise ArgumentError(f"the {what} {one} and {other} overlap")
