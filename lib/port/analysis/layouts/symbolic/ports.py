"""Find the stores to object RAM, the sprites' palettes and the sound CPU, or to their buffers."""

from collections import defaultdict
from collections.abc import Iterator

from port.analysis.field_accesses import Place
from port.analysis.layouts.accesses import namings_of
from port.analysis.layouts.symbolic.environment import Environment, Ports
from port.analysis.layouts.symbolic.events import Meaning, Written
from port.analysis.layouts.symbolic.executor import Executor
from port.analysis.layouts.symbolic.operands import SPRITE_WORDS
from port.analysis.layouts.symbolic.paths import Paths, Start
from port.analysis.layouts.symbolic.states import naming
from port.boards.cps2.sprites import ENTRY_SIZE, OBJECT_RAM
from port.core.address import BUS_MASK
from port.core.ranges import Range
from port.m68k.forms import Access, Mode

_SOUND_RAM = Range(0x618000, 0x61A000)
_VIDEO_RAM = Range(0x900000, 0x930000)
_VIDEO_REGISTERS = (0x804100, 0x800100)
_PALETTE_BASE = 0x0A  # the register that holds their address, without its low byte
_REGISTERS = 0x40
_PAGE = 0x400  # bytes of the sprites' palettes


def find_ports(env: Environment) -> Ports:
    found = defaultdict[int, dict[tuple[tuple[int, ...], Meaning], None]](dict)
    paths = Paths(Executor(env, {}, ENTRY_SIZE))
    ports: list[tuple[Range, tuple[Meaning, ...], bool]] = [
        (OBJECT_RAM, SPRITE_WORDS, True),
        (_SOUND_RAM, ("sound",), False),
        *((Range(base, base + _PAGE), ("colour",), True) for base in _palette_bases(env)),
    ]
    for span, words, may_have_buffer in ports:
        for offset, store in _stores(env, paths, span):
            found[store.at][store.calls, words[offset // 2 % len(words)]] = None
            if may_have_buffer and not offset % ENTRY_SIZE:
                buffers = ((Range(at, at + _PAGE), words, False) for at in _buffers(env, store))
                ports += [buffer for buffer in buffers if buffer not in ports]
    return {at: tuple(uses) for at, uses in found.items()}


def _stores(env: Environment, paths: Paths, span: Range) -> Iterator[tuple[int, Written]]:
    """Each with how far into `span` it is, less some multiple of the executor's modulus."""
    for start, _, address in namings_of(env.analyses, span):
        for _, event in paths.events(Start(naming(start.at, address))):
            if isinstance(event, Written):
                yield address - span.start + event.offset, event


def _buffers(env: Environment, store: Written) -> list[int]:
    """Where in work RAM this store copies from."""
    source = env.graph.at(store.at).operands[0]
    if source.mode is not Mode.POSTINC:
        return []
    calls = tuple(filter(None, map(env.graph.runs_into, store.calls)))
    known = env.analyses.origins.of(store.at, source.register, calls)
    starts = {o.value & BUS_MASK for o in known if o.kind == "constant" and not o.loose}
    return sorted(start for start in starts if start in env.program.ram)


def _palette_bases(env: Environment) -> list[int]:
    paths, values = Paths(Executor(env, {}, _REGISTERS)), set[int]()
    for first in _VIDEO_REGISTERS:
        for offset, store in _stores(env, paths, Range(first, first + _PALETTE_BASE + 1)):
            if offset + store.size == _PALETTE_BASE + 2:
                values.update(_constants(env, store.at) if store.value is None else [store.value])
    bases = {(value & 0xFFFF) << 8 & -_PAGE for value in values}
    return sorted(base for base in bases if base in _VIDEO_RAM)


def _constants(env: Environment, at: int) -> Iterator[int]:
    """Those stored in the variable that this instruction copies."""
    if (variable := env.variable(at, 0)) is not None:
        for touch in env.analyses.accesses.exactly(Place(False, variable, 2)):
            source = env.graph.at(touch.address).operands[0]
            if touch.access is Access.WRITE and source.mode is Mode.IMMEDIATE:
                yield source.value
