"""Every access to a field or variable, however it is spelled, and the objects that each is to."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from port.analysis.dataflow.analyses import Analyses
from port.analysis.dataflow.constants import UNKNOWN
from port.analysis.dataflow.forward_transfer import ACCESSES, ADDRESS_OF, Start, Use, registers_in
from port.analysis.dataflow.index_ranges import Spread, spread
from port.analysis.field_accesses import Place, Touch
from port.core.address import BUS_MASK
from port.fighters.numbers.pools import Pool, Pools, Where, stepped_by
from port.m68k.decode import SP, signed
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_LARGEST_BLOCK = 64  # bytes that one `movem` moves
_HEADER = 0x10  # bytes at the start of an object
Wanted = Callable[[int], bool]  # of an instruction


class Overlap(NamedTuple):
    """An operand that reads or writes some bytes of a place."""

    touch: Touch
    below: int = 0  # bytes that it takes after the place; negative if it stops short of the end
    base: Touch | None = None  # the operand whose register points at the object, if not its own
    object: int | None = None  # if the operand names it
    is_run: bool = False  # it is one of several stores through `(An)+` that fill an object
    loose: bool = False  # only its index, which is not known, can take it to the place
    register: int | None = None  # that a `movem` moves

    @property
    def at(self) -> int:
        return self.touch.address

    @property
    def writes(self) -> bool:
        return self.touch.access in (Access.WRITE, Access.MODIFY)


class Places:
    def __init__(self, analyses: Analyses, pools: Pools) -> None:
        self._graph, self._accesses, self._pools = analyses.graph, analyses.accesses, pools
        self._origins, self._values = analyses.origins, analyses.values
        self.stores = functools.cache(self._stores)

    def objects(self, access: Overlap, calls: tuple[int, ...] = ()) -> Where:
        if access.object is not None:
            return frozenset({Pool(access.object, 0)})
        at, slot, *_ = access.base or access.touch
        calls = calls if access.is_run or not access.base else ()
        return self._pools.where(at, self._graph.at(at).operands[slot].register, calls)

    def named(self, place: Place) -> Iterator[Overlap]:
        """By its offset or address, or by that of a wider or narrower operand."""
        end = place.at + place.size
        for size in (4, 2, 1):
            for at in range(end - 1, place.at - size, -1):
                if at == place.at or size == 1 or not at % 2:
                    found = self._accesses.exactly(Place(place.is_field, at, size))
                    yield from (Overlap(touch, at + size - end) for touch in found)

    def in_blocks(self, place: Place) -> Iterator[Overlap]:
        """The part of each `movem` that has its last byte."""
        for start in range(place.at & ~1, place.at - _LARGEST_BLOCK, -2):
            for touch in self._accesses.pointing(place._replace(at=start)):
                if (it := self._graph.at(touch.address)).name == "movem":
                    index, within = divmod(place.at + place.size - 1 - start, it.size)
                    for register in registers_in(it.operands[1 - touch.slot])[index : index + 1]:
                        yield Overlap(touch, it.size - 1 - within, register=register)

    def addresses(
        self, place: Place, wanted: Wanted = bool
    ) -> Iterator[tuple[Touch, tuple[Use, ...]]]:
        """The instructions that take its address, each with the uses of that."""
        for lea in self._accesses.pointing(place):
            if wanted(lea.address) and self._graph.at(lea.address).name != "movem":
                yield lea, self._values.uses(Start(lea.address, ADDRESS_OF + lea.slot))

    def pointed(
        self, place: Place, distances: Iterable[int] = (0,), wanted: Wanted = bool
    ) -> Iterator[Overlap]:
        """Through an address that is one of these distances before it."""
        for distance in distances:
            for lea, uses in self.addresses(place._replace(at=place.at - distance), wanted):
                *_, to = operands = self._graph.at(lea.address).operands
                if distance and place.is_field and to.register == operands[0].register:
                    continue  # it steps to the next object
                for use in (use for use in uses if use.how in ACCESSES):
                    if distance - use.size < use.offset < distance + place.size:
                        user = self._graph.at(use.at)
                        touch = Touch(use.at, use.slot, use.size, user.operands[use.slot].access)
                        below = use.offset + use.size - distance - place.size
                        register = use.then.holder if use.then and user.name == "movem" else None
                        loose = bool(use.stride or use.added)
                        yield Overlap(touch, below, lea, loose=loose, register=register)

    def _stores(self, place: Place) -> list[Overlap]:
        """All but the loose ones. One long often fills an object's whole header."""
        found = list(self.named(place))
        end = place.is_field, place.at + place.size
        for below in range(4):
            touches = self._indexed[0].get((end[0], end[1] + below), ())
            found += (
                Overlap(t, below) for t in touches if not below or t.size >= place.size + below
            )
        for each in self.pointed(place) if place.at else ():
            mode = self._graph.at(each.at).operands[each.touch.slot].mode
            found += [each] * (not each.loose and mode not in (Mode.LIST, Mode.INDEX))
        for touch, first, filled in self._runs if place.is_field else ():
            if filled - touch.size <= place.at and end[1] <= filled:
                found.append(Overlap(touch, filled - end[1], first, is_run=True))
        return [each for each in found if each.writes]

    def loose_stores(self, field: Place) -> Iterator[Overlap]:
        """Stores of a constant whose index may hold the field's offset as well as the object's."""
        for touch, offset, (stride, most, _) in self._indexed[1]:
            rest = field.at + field.size - touch.size - offset
            in_reach = 0 < rest <= (rest if most is None else most) and not rest % (stride or 1)
            if in_reach and touch.size <= field.size:
                yield Overlap(touch, loose=True)

    def _moves_to(self, mode: Mode) -> Iterator[Touch]:
        """The stores of a constant or a data register through an operand of this mode."""
        starts, known = self._accesses.listed, table()
        first = self._graph.opcodes[self._graph.rows(starts)]
        chosen = known.named("move")[first] & (known.mode[1][first] == mode)
        chosen &= np.isin(known.mode[0][first], (Mode.IMMEDIATE, Mode.DN))
        for it in map(self._graph.at, starts[chosen & (known.register[1][first] != SP)].tolist()):
            yield Touch(it.address, 1, it.size, Access.WRITE)

    @functools.cached_property
    def _runs(self) -> list[tuple[Touch, Touch, int]]:
        """Stores that fill an object outside any loop: each, the first, and the bytes so far."""
        graph, found = self._graph, []
        for touch in self._moves_to(Mode.POSTINC):
            first, filled = touch.address, touch.size
            register = graph.at(first).operands[1].register
            while len(before := graph.predecessors(first)[0]) == 1 and filled <= _HEADER:
                if not (step := stepped_by(graph.at(before[0]), register)):
                    break
                first, filled = before[0], filled + step
            if len(before) == 1 and filled - touch.size < _HEADER:
                found.append((touch, touch._replace(address=first, slot=-1), filled))
        return found

    @functools.cached_property
    def _indexed(
        self,
    ) -> tuple[dict[tuple[bool, int], list[Touch]], list[tuple[Touch, int, Spread]]]:
        """Stores through `d(An,Xn)`, by where they end; and those of constants whose index varies.

        The index picks an object, unless it is a constant.
        """
        by_end, varying, origins = defaultdict(list), [], self._origins
        for touch in self._moves_to(Mode.INDEX):
            source, to = self._graph.at(at := touch.address).operands
            index = origins.constant(at, to.index_register)
            end = to.value + signed(index or 0, to.index_size) + touch.size
            by_end[True, end].append(touch)
            if (base := origins.constant(at, to.register)) is not None:
                by_end[False, base + end & BUS_MASK].append(touch)
            if index is None and (
                source.mode is Mode.IMMEDIATE or UNKNOWN not in origins.of(at, source.register)
            ):
                varying.append((touch, to.value, spread(self._graph, at, to.index_register)))
        return by_end, varying
