"""Running a sample game in MAME, and reading what happened from its RAM and its pixels."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from attrs import frozen

from port.boards.cps2.graphics import colour
from port.rig import mame, probes
from port.rig.probes import Picture, Probe
from port_controls.inputs import plays
from port_controls.samples.answers import Truth
from port_controls.samples.art import scenery
from port_controls.samples.art.canvas import CLEAR, Pens
from port_controls.samples.art.looks import LOOKS
from port_controls.samples.art.sheets import fighter_sheet
from port_controls.samples.cast import Fighter
from port_controls.samples.play import Script

# The globals that hold the objects to watch. Of the pool of shots, only the first is.
Actor = Literal["player1", "player2", "shots"]
_ACTORS: tuple[Actor, ...] = ("player1", "player2", "shots")
_STRUCT_BYTES = 0x290
_FLOOR = 206
_PLATES = {"player1": (16, 24), "player2": (304, 24)}
_LAG = 3  # frames from a change in RAM to the screen


@frozen(eq=False)
class Watched:
    truth: Truth
    program: bytes
    ram: Pens  # [frame, actor, offset]
    screens: Mapping[int, Picture]

    def read(self, frame: int, actor: Actor, field: str, size: int = 2) -> int:
        """A field of the object struct. Two bytes of a position are its whole pixels."""
        at = self.truth.fields[field]
        data = self.ram[frame, _ACTORS.index(actor), at : at + size].tobytes()
        return int.from_bytes(data, signed=size == 2)

    def picture(self, frame: int, actor: Actor) -> int:
        """Which of its owner's pictures is on the screen, by the first word of the frame record."""
        record = self.read(frame - _LAG, actor, "frame", 4)
        return int.from_bytes(self.program[record : record + 2])

    def likeness(self, frame: int, actor: Actor, fighter: Fighter) -> float:
        """How much of the fighter's painting the screen shows, where RAM says it should be."""
        paintings = list(fighter_sheet(fighter).paintings.values())
        if (number := self.picture(frame, actor)) >= len(paintings):
            return 0.0
        pens, (left, top) = paintings[number].pens, paintings[number].origin
        if self.read(frame - _LAG, actor, "flip", 1):
            pens, left = pens[:, ::-1], pens.shape[1] - left
        x, y = (self.read(frame - _LAG, actor, field) for field in ("x", "y"))
        palette = LOOKS[fighter.name].palette()
        return _likeness(self.screens[frame], pens, palette, x - left, _FLOOR - y - top)

    def names(self, frame: int, actor: Actor, fighter: Fighter) -> bool:
        """Whether this player's name plate spells the fighter's name."""
        pens = scenery.lettering(fighter.name.upper())
        return _likeness(self.screens[frame], pens, scenery.TEXT_PALETTE, *_PLATES[actor]) == 1


def watch(
    machine: mame.Machine, script: Script, frames: Iterable[int], truth: Truth, program: bytes
) -> Watched:
    """Run the script, keeping the objects' RAM at every frame and the screen at `frames`."""
    ram, screens = object_log(truth), probes.pictures(frames)
    seen = plays.run(machine, [ram, screens, *script.probes()], frames=script.frames)
    return Watched(truth, program, seen[ram], seen[screens])


def object_log(truth: Truth) -> Probe[Pens]:
    structs = [truth.globals[actor] for actor in _ACTORS]
    lua = f"""
        local file, bus = assert(io.open(output, "wb")), space("program")
        each_frame(function()
          for _, at in ipairs({{{",".join(map(str, structs))}}}) do
            assert(file:write(bus:read_range(at, at + {_STRUCT_BYTES - 1}, 8)))
          end
        end)
        finally(function() assert(file:close()) end)"""

    def read(path: Path) -> Pens:
        return np.fromfile(path, np.uint8).reshape(-1, len(structs), _STRUCT_BYTES)

    return Probe(lua, read)


def _likeness(screen: Picture, pens: Pens, palette: Sequence[int], left: int, top: int) -> float:
    """The share of the opaque pixels that the screen has. Those off its edge are missing."""
    rows, columns = np.nonzero(pens != CLEAR)
    wanted = np.array([colour(word) for word in palette], np.uint8)[pens[rows, columns]]
    rows, columns = rows + top, columns + left
    inside = (rows >= 0) & (rows < screen.shape[0]) & (columns >= 0) & (columns < screen.shape[1])
    same = (screen[rows[inside], columns[inside]] == wanted[inside]).all(axis=1)
    return int(same.sum()) / len(rows)
