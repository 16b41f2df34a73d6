"""Tile codes that a fighter supplies outside its sprite records: as constants, or in other data."""

from collections.abc import Callable, Collection, Iterator
from math import gcd

from port.analysis.cfg import Graph
from port.analysis.dataflow.forward_transfer import registers_in
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.layouts.accesses import writes_into
from port.analysis.layouts.may_read.flow import Layouts
from port.boards.cps2.sprites import ENTRY_SIZE, OBJECT_RAM
from port.core.address import hex_address
from port.core.words import some
from port.fighters.numbers.slices import Datum, Feeds
from port.fighters.selections import Selections
from port.m68k.decode import SP
from port.m68k.forms import Mode
from port.study.fighter.model import Doubt

_CODE = 4  # its place in an entry of object RAM


def tile_codes(
    layouts: Layouts, own: Selections, drawn: Collection[int], is_called: Callable[[int], bool]
) -> Iterator[Doubt]:
    """`drawn` are the instructions that read sprite records. One doubt for each store of a code."""

    def data(at: int) -> Collection[Datum]:
        return () if at in drawn else list(own.data(at))

    def may_be_own(at: int) -> bool:
        return own.is_own(at) or (is_called(at) and _reads_argument(layouts.follower.graph, at))

    feeds, told = Feeds(own.numbers, own.is_own, own.runs, data), set[int]()
    for at, register, shift in sorted(set(_code_stores(layouts, own)), key=lambda s: s[0]):
        found = feeds.slice(at, register, drawn)
        codes = {p.at: p.entry >> shift & 0xFFFF for p in found.picks if p.value}
        places = sorted({*codes, *filter(may_be_own, found.lost)} - told)
        if places:
            told.update(places)
            shown = {place: f"{code:#06x} " for place, code in codes.items()}
            listed = some([f"{shown.get(p, '')}at {hex_address(p)}" for p in places], 4)
            message = f"The store at {hex_address(at)} gives a sprite a tile code of the fighter's "
            message += f"that is in no sprite record ({listed}), so those tiles are not moved"
            advice = 'List them as tiles = ["START:END"]'
            yield Doubt("sprites_undeclared", places[0], message, advice)


def _reads_argument(graph: Graph, at: int) -> bool:
    """From the stack, or from the words after the call."""
    source = next(iter(graph.at(at).operands), None)
    if source is None or not Mode.INDIRECT <= source.mode <= Mode.DISP:
        return False
    loads = reaching_definitions(graph, at, source.register).definitions
    bases = (
        o.register for each in loads for o in each.instruction.operands[:1] if o.mode > Mode.AN
    )
    return source.register in (SP, graph.frame_register(at)) or SP in bases


def _code_stores(layouts: Layouts, own: Selections) -> Iterator[tuple[int, int | None, int]]:
    """Each store, the register that it takes the code from, and the bits below the code."""
    for naming, write in writes_into(layouts, OBJECT_RAM):
        store = layouts.follower.graph.at(write.use.at)
        if own.is_own(naming.start.at) or not own.runs(store.address):
            continue
        # An index with no scale in sight picks a whole entry.
        stride = gcd(write.stride, ENTRY_SIZE)
        source, first = store.operands[0], naming.address + write.offset
        for into in range(0, write.use.size - 1, 2):
            if (first + into - _CODE) % stride or len(store.operands) < 2:
                continue
            n, rest = divmod(into, store.size)
            register = registers_in(source)[n] if source.mode is Mode.LIST else None
            yield store.address, register, 8 * (store.size - 2 - rest)
