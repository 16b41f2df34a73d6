"""The programs that the directory and id-table controls read, with their tables declared."""

import functools
import hashlib
import importlib
from collections.abc import Iterator, Mapping

import attrs

from port.analysis.rom import Rom
from port.boards.cps2.cipher import decrypt, encrypt
from port.games.hints import Hints
from port.games.read import read_game
from port.games.records import Game, IdTable
from port.rom.image import Image, Program, View
from port_controls import samples
from port_controls.control import Trial
from port_controls.inputs import compiled
from port_controls.samples.cast import LIMIT, Sample, Variant


def plugin_game(sample: Sample) -> Game:
    return read_game(importlib.import_module(f"port_plugins.{sample.plugin}").__name__)


def linked_sample(
    trial: Trial, sample: Sample, variant: Variant | None = None, *, every_table: bool = True
) -> Rom:
    """The program alone, with the plugin's tables or with all that the linker lists."""
    rom = _linked_sample(sample, variant, every_table)
    trial.uses_bytes(rom.image.name, rom.program.data)
    return rom


@functools.cache
def _linked_sample(sample: Sample, variant: Variant | None, every_table: bool) -> Rom:
    game, stored = plugin_game(sample), samples.program(sample, variant)
    if every_table:
        formats = {table.name: table.record for table in game.tables}
        tables = samples.truth(sample, variant).id_tables.values()
        game = attrs.evolve(game, tables=tuple(t.declared(formats.get(t.name)) for t in tables))
    program = Program(stored, decrypt(stored, sample.key), limit=LIMIT, has_vectors=True)
    return _rom(f"{sample.name} {variant or 'sample'}", "cps2", program, game, Hints())


def _rom(name: str, board: str, program: Program, game: Game | None, hints: Hints) -> Rom:
    return Rom(Image(name, board, program, hashlib.sha256(program.data).hexdigest()), game, hints)


def patched(rom: Rom, edits: Mapping[tuple[int, View], bytes], sample: Sample | None = None) -> Rom:
    """`rom` with whole words replaced, so that each reads as given in its view."""
    data = bytearray(rom.program.data)
    for (address, view), content in edits.items():
        stored = encrypt(content, sample.key, address) if sample and view == "opcode" else content
        at = address - rom.program.base
        data[at : at + len(stored)] = stored
    opcodes = decrypt(bytes(data), sample.key) if sample else bytes(data)
    program = attrs.evolve(rom.program, data=bytes(data), opcodes=opcodes)
    return _rom(f"{rom.image.name} patched", rom.image.board, program, rom.game, rom.hints)


def lua_rom(trial: Trial, base: int) -> Rom:
    """Lua's arrays of pointers stand in for id tables, and their indexes for ids."""
    trial.uses(compiled.link("lua", base))
    return _lua_rom(base)


@functools.cache
def _lua_rom(base: int) -> Rom:
    lua = compiled.link("lua", base)
    game = Game("lua", "Lua", tables=tuple(_lua_tables(lua)))
    hints = Hints(entries=tuple(symbol.address for symbol in lua.truth.functions))
    return _rom(lua.identity.name, "raw", Program.plain(lua.data, base), game, hints)


def lua_pointers(base: int) -> dict[int, int]:
    """What the linker stored at each place where it stored an address."""
    relocations = compiled.link("lua", base).truth.relocations
    return {r.site: r.target for r in relocations if r.kind == "R_68K_32"}


def _lua_tables(lua: compiled.Program) -> Iterator[IdTable]:
    pointers, text = lua_pointers(lua.base), lua.truth.sections[".text"]
    for symbol in lua.truth.symbols:
        slots = range(symbol.address, symbol.address + symbol.size, 4)
        is_code = {at: pointers[at] in text for at in slots if at in pointers}
        if symbol.kind != "object" or len(is_code) < 2:
            continue
        # An array of luaL_Reg is two tables, of names and of functions.
        columns = len(set(is_code.values()))
        for column in range(columns):
            (code,) = {is_code[at] for at in slots[column::columns] if at in is_code}
            yield IdTable(
                f"{symbol.name}.{'code' if code else 'text'}",
                slots[column],
                4 * columns,
                "code_pointer" if code else "data_pointer",
                "data",
                len(slots) // columns,
            )
