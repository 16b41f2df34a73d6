"""Palette check: do both games load the same colours where a fighter's sprites name them?"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import How, Start
from port.analysis.dataflow.loops import loop_around
from port.analysis.layouts.accesses import Naming, Reached, namings, reached, writes_into
from port.analysis.match.run import EngineMatch
from port.analysis.rom import Rom
from port.core.address import BUS_MASK, hex_address
from port.core.ranges import Range
from port.core.words import some
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.run import follower_of
from port.fighters.numbers.slices import Feeds
from port.m68k.forms import Flow, Mode
from port.study.fighter.model import Doubt

_VIDEO_RAM = Range(0x900000, 0x930000)
_BASE_REGISTERS = (Range(0x804100, 0x80410C), Range(0x800100, 0x80010C))  # each ends with it
_PALETTE, _PALETTES = 0x20, 0x20  # its bytes, and how many there are for sprites
_PAGE = _PALETTE * _PALETTES
_AHEAD = 12  # instructions


class Differences(NamedTuple):
    """Each gives the differences from the host, in words, for the address of an instruction."""

    in_routine: Callable[[int], Iterable[str]]
    in_its_data: Callable[[int], Iterable[str]]  # that the routine names
    in_instruction: Callable[[int], Iterable[str]]  # with the data that it names


class _Load(NamedTuple):
    """What is written through one address of palette RAM."""

    at: int  # the instruction that names it
    writers: frozenset[int]
    inputs: frozenset[int]  # instructions elsewhere that give it its colours and its place
    start: int  # in the sprites' page
    size: int | None
    shifts: frozenset[int] | None  # what an index may add; None if that is not known
    colours: bytes | None  # None unless they are the same each time

    @property
    def is_indexed(self) -> bool:
        return self.shifts != frozenset([0])

    @property
    def is_a_players(self) -> bool:
        """Its place varies, and no instruction names its colours."""
        return self.is_indexed and not self.inputs

    def covers(self, palette: int) -> bool:
        starts = (self.start + shift for shift in self.shifts or range(0, _PAGE, _PALETTE))
        return any(-_PALETTE < palette * _PALETTE - at < (self.size or _PAGE) for at in starts)


def palette_doubts(
    match: EngineMatch,
    numbers: Collection[int],
    stays: Callable[[int], bool],
    differences: Differences,
) -> Iterator[Doubt]:
    """`numbers` stand in its sprite records, and `stays` is true of the engine's code."""
    ours = [load for load in _loads(match.donor) if stays(load.at)] if numbers else []
    theirs = _loads(match.host) if ours else []
    # The engine may add the number of the player's first palette, or take the number as it is.
    players = [load for load in ours if load.is_a_players]
    own = max((load.size or _PALETTE for load in players), default=0) // _PALETTE
    firsts = {
        (load.start + shift) // _PALETTE
        for load in players
        for shift in load.shifts or range(0, _PAGE, _PALETTE)
    }
    for load in ours:
        why: dict[str, list[int]] = defaultdict(list)
        for number in sorted(numbers):
            named = {number, *(first + number for first in firsts if number >= own)}
            covered = [each for each in sorted(named) if each < _PALETTES and load.covers(each)]
            if load.colours is not None and not load.is_indexed:
                found = next(filter(None, (_recoloured(load, theirs, n) for n in covered)), None)
            elif covered or (load in players and number < own):
                found = _loaded_otherwise(match, load, theirs, number, differences)
            else:
                found = None
            if found:
                why[found].append(number)
        if why:
            named_by = some([str(number) for each in why.values() for number in each], 8)
            message = f"Its sprites name palette {named_by}, which the donor loads here. "
            advice = "Load the donor's colours with a patch or hook"
            yield Doubt("palette_differs", load.at, message + next(iter(why)), advice)


def _recoloured(load: _Load, theirs: list[_Load], palette: int) -> str | None:
    """Of colours that the donor always loads there."""
    first = max(palette * _PALETTE, load.start)
    wanted = (load.colours or b"")[first - load.start : (palette + 1) * _PALETTE - load.start]
    for other in theirs:
        held = (other.colours or b"")[max(first - other.start, 0) :]
        if other.start <= first and not other.is_indexed and held.startswith(wanted):
            return None
    others = (other.at for other in theirs if other.covers(palette) and not other.is_indexed)
    if (at := next(others, None)) is None:
        return f"The host is not seen to load those colours into palette {palette}"
    return f"The host loads other colours into palette {palette}, at {hex_address(at)}"


def _loaded_otherwise(
    match: EngineMatch,
    load: _Load,
    theirs: list[_Load],
    number: int,
    differences: Differences,
) -> str | None:
    """Of a load whose place or colours vary."""
    there = match.twin(load.at).host
    alike = [other for other in theirs if other.is_indexed == load.is_indexed]
    twins = [other for other in alike if other.at == there] or alike
    if not twins:
        return "The host is not seen to load any in that way"
    if load.size and all(other.size for other in twins) and number * _PALETTE < load.size:
        size = max(other.size or 0 for other in twins)
        if size < min((number + 1) * _PALETTE, load.size):
            return f"The host loads {size} bytes of colours, and the donor {load.size}"
    # The host may keep a player's first palette elsewhere, and load it in its own way.
    compare = (
        differences.in_its_data if load.is_a_players and not number else differences.in_routine
    )
    found = itertools.chain(
        *map(compare, sorted({load.at, *load.writers})),
        *map(differences.in_instruction, sorted(load.inputs)),
    )
    return next((f"That code has {text}" for text in found), None)


def _loads(rom: Rom) -> list[_Load]:
    writes: dict[Naming, list[Reached]] = defaultdict(list)
    pages = [Range(base, base + _PAGE) for base in _bases(rom)]
    for page in pages or [_VIDEO_RAM]:
        for naming, write in writes_into(layouts_of(rom), page):
            writes[naming].append(write)
    found = (_load(rom, naming, each) for naming, each in writes.items())
    # Without the base, only a copy of data is taken for a load: the layers lie there too.
    return [load for load in found if load and (pages or load.size or load.inputs)]


def _bases(rom: Rom) -> set[int]:
    """Where the game tells the video chip that its palettes are."""
    layouts, found = layouts_of(rom), set[int]()
    feeds = _any_constant(rom)
    for registers in _BASE_REGISTERS:
        for naming in namings(layouts, registers):
            for write in reached(layouts, naming.start):
                place = naming.address + write.offset + write.use.size
                if write.use.how is How.WRITE and place == registers.end and not write.stride:
                    picks = feeds.slice(write.use.at, None).picks
                    found.update((pick.entry & 0xFFFF) << 8 for pick in picks)
    return {base - base % _PAGE for base in found if base in _VIDEO_RAM}


def _any_constant(rom: Rom) -> Feeds:
    return Feeds(follower_of(rom))


def _load(rom: Rom, naming: Naming, writes: list[Reached]) -> _Load | None:
    """None if it copies nothing from the program: it clears or fades, or copies a buffer."""
    follower = layouts_of(rom).follower
    graph, first = follower.graph, min(writes, key=lambda write: write.offset)
    store, point = graph.at(first.use.at), _hand_over(rom, naming.start.at, first.use.at)
    source, base = store.operands[0], None

    def entering(at: int, register: int, calls: tuple[int, ...] = ()) -> int | None:
        """What it holds as the loop is entered from here."""
        known = follower.origins.of(at, register, calls)
        values = {each.value for each in known if each.kind == "constant" and not each.loose}
        return values.pop() if len(values) == 1 else None

    if store.name == "clr":
        return None
    inputs = set[int]()
    if Mode.INDIRECT <= source.mode <= Mode.DISP:
        base, known = entering(point, source.register), follower.origins.of(point, source.register)
        constants = (each for each in known if each.kind == "constant" and not each.loose)
        inputs = {each.at for each in constants if rom.program.holds(each.value)}
    if base is not None and base & BUS_MASK in rom.program.ram:
        return None
    size: int | None = max(write.offset + write.use.size for write in writes) - first.offset
    if first.stride:
        loop, size = loop_around(graph, first.use.at), None
        if loop and loop.register is not None:
            done = Start(loop.body[-1].address + loop.body[-1].length, store.operands[-1].register)
            rounds = loop.rounds(entering(store.address, loop.register, (point,)))
            if rounds and not any(use.how is How.WRITE for use in follower.values.uses(done)):
                size = rounds * first.stride
    colours = None
    if base is not None and size and rom.program.holds(base + source.value, size):
        colours = rom.program.read(base + source.value, size, "data")
    elif source.mode is Mode.IMMEDIATE and size and not first.stride and len(writes) == 1:
        colours = (source.value % (1 << 8 * size)).to_bytes(size)
    elif source.mode is Mode.IMMEDIATE:
        return None
    shifts: frozenset[int] | None = frozenset([0])
    if first.indexes:
        found = _any_constant(rom).slice(first.indexes[0].at, first.indexes[0].register)
        is_known = len(first.indexes) == 1 and not found.lost
        shifts = frozenset(pick.entry & 0xFFFF for pick in found.picks) if is_known else None
        shifts = shifts if shifts and shifts != {0} else None
        inputs.update(pick.at for pick in found.picks if inputs)
    start = (naming.address + first.offset) % _PAGE
    writers = frozenset(write.use.at for write in writes)
    return _Load(naming.start.at, writers, frozenset(inputs), start, size, shifts, colours)


def _hand_over(rom: Rom, at: int, store: int) -> int:
    """The call, jump or store that straight code leads to from `at`: all is set up by then."""
    graph = layouts_of(rom).follower.graph
    for _ in range(_AHEAD):
        if at == store or graph.flow(at) != Flow.NEXT or (after := graph.after(at)) is None:
            break
        at = after
    return at
