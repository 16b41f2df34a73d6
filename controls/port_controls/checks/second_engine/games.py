"""The pairs that the controls use, in a workspace as the scripted porter declares it."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.core.ranges import Range
from port_controls.control import Trial
from port_controls.inputs.cache import run_cache
from port_controls.second_engine.generator.games import Game
from port_controls.second_engine.generator.recipe import CAPCOM, EASY, FEATURES, Recipe
from port_controls.second_engine.pair import Pair, pair_of
from port_controls.second_engine.porter.port_files import Notes, PortFiles

EVERYTHING = Recipe(1, frozenset(FEATURES))
NOTHING_HARD = Recipe(2, EASY)
WITH_CAPCOM = Recipe(1, frozenset(FEATURES | CAPCOM))


@attrs.frozen
class Loaded:
    pair: Pair
    donor: Rom
    host: Rom


def port_files(trial: Trial, recipe: Recipe, notes: Notes = "usual") -> PortFiles:
    made = _port_files(recipe, notes)
    trial.uses(made.pair.donor)
    trial.uses(made.pair.host)
    return made


@functools.cache
def _port_files(recipe: Recipe, notes: Notes) -> PortFiles:
    pair = pair_of(recipe)
    root = Path(tempfile.mkdtemp(prefix="portkernel-second-engine-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return PortFiles(pair, root, notes)


def loaded(trial: Trial) -> Loaded:
    """With every feature on."""
    made = port_files(trial, EVERYTHING)
    workspace, pair = made.save(), made.pair
    return Loaded(pair, *(_shared(workspace.rom(g.side.set_name)) for g in (pair.donor, pair.host)))


@functools.cache
def _shared(rom: Rom) -> Rom:
    return attrs.evolve(rom, cache=run_cache())


def erased(rom: Rom, span: Range) -> Rom:
    """With padding there, in both views."""

    def blanked(view: bytes) -> bytes:
        return view[: span.start] + b"\xff" * span.size + view[span.end :]

    program = rom.program
    program = attrs.evolve(program, data=blanked(program.data), opcodes=blanked(program.opcodes))
    return attrs.evolve(rom, image=attrs.evolve(rom.image, program=program))


def padding(game: Game) -> list[Range]:
    return [item.range for item in game.truth.items if item.kind == "padding"]
