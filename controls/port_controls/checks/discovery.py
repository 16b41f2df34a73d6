"""Id-table discovery, given nothing but the id field."""

import functools
from collections.abc import Iterator

from port.analysis.rom import Rom
from port.fighters.discovery.model import DiscoveredTable
from port.fighters.discovery.run import discover_tables, with_field
from port.fighters.table_pairing import pair_tables
from port.games.records import Game
from port.rom.image import Image, Program, View
from port_controls.checks.second_engine.discovery import second_engine
from port_controls.checks.support.table_inputs import linked_sample, patched
from port_controls.control import Figure, Trial, control, none_of, share
from port_controls.inputs.compiled import link
from port_controls.samples import DONOR, HOST, truth
from port_controls.samples.cast import Sample

_ID_OFFSET = 0x52


@functools.cache
def _bare(rom: Rom) -> Rom:
    """No plugin: not the cast, and not even that ids are even."""
    return with_field(Rom(rom.image), _ID_OFFSET)


def _sample(trial: Trial, sample: Sample) -> Rom:
    return _bare(linked_sample(trial, sample, every_table=False))


def _without_scaling(trial: Trial, sample: Sample) -> Rom:
    rom = linked_sample(trial, sample, every_table=False)
    doubling = truth(sample).id_tables["shot_speeds"].reader - 2
    return _bare(patched(rom, {(doubling, "opcode"): bytes.fromhex("4e71")}, sample))


@control(
    tier="sample",
    truth="the linker's id tables and their readers, in both games",
    twin="one reader no longer doubles the id",
)
def sample_tables(trial: Trial) -> Iterator[Figure]:
    for sample in (HOST, DONOR):
        rom = _without_scaling(trial, sample) if trial.damaged else _sample(trial, sample)
        found = {table.address: table for table in discover_tables(rom)}
        known = truth(sample).id_tables.values()
        both = [(table, found[table.address]) for table in known if table.address in found]
        shaped = sum((a.stride, a.kind, a.view) == (b.stride, b.kind, b.view) for a, b in both)
        name = sample.name
        yield share(
            f"{name}: tables with the right stride, kind and view", shaped, len(known), target=1
        )
        invented = len(discover_tables(rom)) - len(both)
        yield none_of(f"{name}: tables that are real", invented, len(discover_tables(rom)))
        read = sum({r.address for r in b.readers} == {a.reader} for a, b in both)
        yield share(f"{name}: tables with exactly their readers", read, len(known))
        counted = sum(a.count == b.count for a, b in both)
        yield share(f"{name}: tables with the right count", counted, len(known))


@control(
    tier="sample",
    truth="the names that both games' linkers give their id tables",
    twin="the readers of two of the host's tables are swapped",
)
def sample_pairs(trial: Trial) -> Iterator[Figure]:
    donor, host = _sample(trial, DONOR), _sample(trial, HOST)
    ours, theirs = truth(DONOR).id_tables, truth(HOST).id_tables
    if trial.damaged:
        first, second = theirs["animations"], theirs["palettes"]
        swapped: dict[tuple[int, View], bytes] = {
            (first.reader - 4, "opcode"): second.address.to_bytes(4),
            (second.reader - 4, "opcode"): first.address.to_bytes(4),
        }
        host = _bare(patched(host, swapped, HOST))
    settled = {
        (pair.donor, pair.host)
        for pair in pair_tables(donor, host)
        if pair.confidence in ("sure", "likely")
    }
    expected = {(table.address, theirs[name].address) for name, table in ours.items()}
    yield share("tables paired rightly", len(settled & expected), len(expected), target=1)
    yield none_of("settled pairs that are right", len(settled - expected), len(settled))


# From Lua's source: the functions that switch on a tag, or that such a switch is inlined in.
# A value's tag is at +8, and a collectable object's at +4.
_SWITCHES = {
    8: ("luaK_dischargevars", "mainpositionTV", "getgeneric", "luaV_equalobj"),
    4: (
        *("freeobj", "correctgraylist", "genlink", "reallymarkobject", "propagatemark"),
        "luaC_barrierback_",
    ),
}
_ON_EXPRESSION_KIND = ("luaK_dischargevars",)  # its first switch is on something else


@functools.cache
def _lua() -> Rom:
    lua = link("lua")
    return Rom(Image("lua", "raw", Program.plain(lua.data, lua.base), ""), Game("lua", "Lua"))


@functools.cache
def _lua_tables(offset: int) -> tuple[DiscoveredTable, ...]:
    return discover_tables(with_field(_lua(), offset, 1, 1))


@control(
    tier="third_party",
    truth="Lua's symbols and jump tables, and the switches on a type tag in its source",
    twin="the byte before the tag is followed instead",
)
def lua_type_tables(trial: Trial) -> Iterator[Figure]:
    lua = trial.uses(link("lua")).truth
    symbols = {symbol.name: symbol for symbol in lua.symbols}
    for offset, functions in sorted(_SWITCHES.items()):
        # By where its rows start: how many there are, and their stride and kind.
        expected = {}
        for name in functions:
            switches = [table for table in lua.jump_tables if table.jump in symbols[name].span]
            for table in switches[name in _ON_EXPRESSION_KIND :]:
                expected[table.span.start] = len(table.targets), 2, "code_offset"
        if offset == 8:  # it is indexed by the type plus one
            names = symbols["luaT_typenames_"]
            expected[names.address + 4] = names.size // 4 - 1, 4, "data_pointer"
        found = {
            table.range.start: ((table.count or 0) - table.first_row, table.stride, table.kind)
            for table in _lua_tables(offset - trial.damaged)
        }
        shaped = sum(found.get(at, (0,))[1:] == shape[1:] for at, shape in expected.items())
        yield share(f"tag at +{offset}: tables found", shaped, len(expected), target=1)
        invented = len(found.keys() - expected.keys())
        yield none_of(f"tag at +{offset}: tables that it indexes", invented, len(found))
        counted = sum(found.get(at) == shape for at, shape in expected.items())
        yield share(f"tag at +{offset}: tables with the right count", counted, len(expected))


CONTROLS = [sample_tables, sample_pairs, lua_type_tables, second_engine]
