"""Airstriker with a counting hook at many places and two merged hacks, beside the game itself."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from port.analysis.rom import Rom
from port.m68k.decode import decode
from port.m68k.forms import Flow, Mode
from port.plan.model import Plan
from port.rig import probes
from port.rig.probes import Picture
from port_controls.checks.support.loaded import load_file
from port_controls.checks.support.material_plans import planned
from port_controls.inputs import airstriker

TITLE = 420  # a frame that shows the prompt
_BUSY = 500  # runs, from which a place is in a loop that a hook would slow down
_COUNTS = 0xFF8000  # a word for each hook, in RAM that the game leaves alone
_IN_INTERRUPT = 0x8000
_PROMPT = b"Press Start"
# Each spoils every register and flag, so that a hook which keeps too few shows.
_COUNTER = """.macro counter n
    .globl count\\n
count\\n: addq.w #1, COUNTS + 2 * \\n
    bra.w spoil
.endm
spoil: movem.l junk(pc), d0-d7/a0-a6
    move #0x15, ccr
    rts
junk: .fill 15, 4, 0x5a5a5a5a
"""


class Seen(NamedTuple):
    pictures: dict[int, Picture]  # each that stood for two frames, by the first of them
    counts: NDArray[np.uint16]  # [frame, site]
    in_interrupt: NDArray[np.bool_]  # by site; only the debugger knows


@functools.cache
def _cartridge(offset: int = 0, word: bytes = b"") -> Rom:
    """The game, or a hack of it that writes `word` so far into the prompt."""
    data = bytearray(airstriker.rom().data)
    at = data.index(_PROMPT) + offset
    data[at : at + len(word)] = word
    return Rom(load_file(bytes(data), "megadrive"))


def hooked(sites: Mapping[int, int], *, merged: bool = False, keys: str = "") -> Plan:
    """With a counter at each site, by number. Merged, the two hacks swap the prompt's words."""
    hacks = {"one": _cartridge(0, b"Start"), "two": _cartridge(6, b"Press")} if merged else {}
    source = _COUNTER + "".join(f"counter {n}\n" for n in sites)
    config = f"""grow_to = 0x20000
        merge = {list(hacks)}
        code.counters = {{ file = "counters.s", defines = {{ COUNTS = {_COUNTS} }} }}
    """
    for n, at in sites.items():
        config += f'[hooks.h{n}]\nat = {at}\ncall = "count{n}"\n{keys}\n'
    return planned(_cartridge(), config, {"counters.s": source.encode()}, hacks)


@functools.cache
def _candidates() -> dict[int, int]:
    """Executed instructions that depend on their address, no two of them close."""
    data, found = airstriker.rom().data, list[int]()
    for at in airstriker.executed().tolist():
        instruction = decode(data, at)
        if instruction is None or (found and at < found[-1] + 16):
            continue
        relative = any(o.mode in (Mode.PC_DISP, Mode.PC_INDEX) for o in instruction.operands)
        if relative or instruction.flow in (Flow.BRANCH, Flow.CALL):
            found.append(at)
    return dict(enumerate(found))


def watch(image: bytes, frames: int, *more: probes.Probe[None]) -> Seen:
    sites = len(_candidates())
    lua = f"""
        local file, bus = assert(io.open(output, "wb")), space("program")
        each_frame(function()
          assert(file:write(bus:read_range({_COUNTS}, {_COUNTS + 2 * sites - 1}, 8)))
        end)
        finally(function() assert(file:close()) end)"""
    counts = probes.Probe(lua, lambda path: np.fromfile(path, ">u2").reshape(-1, sites))
    seen = airstriker.play(image, [_STEADY, counts, *more], frames)
    return Seen(seen[_STEADY], seen[counts] % _IN_INTERRUPT, seen[counts][-1] >= _IN_INTERRUPT)


def _read_steady(path: Path) -> dict[int, Picture]:
    found, words = {}, np.fromfile(path, "<u4")
    while len(words):
        frame, width, height = words[:3].tolist()
        pixels, words = np.split(words[3:], [width * height])
        found[frame] = pixels.view(np.uint8).reshape(height, width, 4)[:, :, :3]
    return found


# A picture that lasts one frame was caught half drawn, and so depends on the timing.
_STEADY = probes.Probe(
    """
    local file, last, kept = assert(io.open(output, "wb"))
    each_frame(function(frame)
      local pixels, width, height = screen():pixels()
      if pixels == last and pixels ~= kept then
        assert(file:write(string.pack("<I4I4I4", math.max(frame - 1, 0), width, height), pixels))
        kept = pixels
      end
      last = pixels
    end)
    finally(function() assert(file:close()) end)""",
    _read_steady,
)


@functools.cache
def original() -> Seen:
    """The game itself, with MAME's debugger counting how often it meets each candidate.

    The top bit of a count says that the place ran in the vertical interrupt.
    """
    words = {at: f"w@{_COUNTS + 2 * n:x}" for n, at in _candidates().items()}
    mark = f"((sr&700)==600)*{_IN_INTERRUPT:x}"
    count = [
        f"bpset {at:x},({w}&7fff)<{_BUSY:x},{{{w}=({w}+1)|({mark});g}}" for at, w in words.items()
    ]
    return watch(airstriker.rom().data, TITLE, probes.debugger(*count))


@functools.cache
def hookable() -> tuple[dict[int, int], int]:
    """The candidates that ran and that the planner takes, and how many ran."""
    counts = original().counts[-1]
    sites = {n: at for n, at in _candidates().items() if 0 < counts[n] < _BUSY}
    made = {edit.purpose for edit in hooked(sites).edits}
    return {n: at for n, at in sites.items() if f"hooks.h{n}" in made}, len(sites)
