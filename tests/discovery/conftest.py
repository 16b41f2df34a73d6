"""Small hand-written programs, with the assembler's word on where their labels are."""

import functools
import runpy
from pathlib import Path

import attrs
import pytest

from port.fighters.discovery.run import discover
from port.games.records import Game

build = runpy.run_path(str(Path(__file__).parents[1] / "survey/conftest.py"))["build"]


@pytest.fixture
def program(build):
    """Every label that starts with `r_` is an entry. The cast is ids 0 to `cast` - 1, by step."""

    def made(source, offset=0x52, step=2, cast=4):
        def hints(at):
            return {"entries": tuple(v for k, v in at.items() if k.startswith("r_"))}

        built = build(source, hints=hints, entry=None)
        fighters = {id * step: f"F{id}" for id in range(cast)}
        game = Game("g", "G", fighters=fighters, id_step=step, id_offset=offset)
        built.rom = attrs.evolve(built.rom, game=game)
        built.found = discover(built.rom)
        names = {v: k for k, v in built.at.items() if not k.startswith(("I_", "_"))}
        built.name = functools.partial(lambda address: names.get(address, hex(address)))
        built.tables = {
            built.name(t.range.start): t for t in built.found.tables if t.confidence != "possible"
        }
        built.shapes = {k: (t.stride, t.kind, t.view, t.count) for k, t in built.tables.items()}
        return built

    return made
