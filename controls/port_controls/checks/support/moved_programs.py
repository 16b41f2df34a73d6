"""What the planner moved still works: zlib on a 68000 core, and a fighter in MAME."""

import functools
import random
import zlib
from collections.abc import Iterator

import attrs

from port.analysis.rom import Rom
from port.core.ranges import Range
from port.relocate.rebase.apply import moved_blocks, rewritten
from port.relocate.rebase.model import Move, RebasePlan
from port.relocate.rebase.plan import plan_rebase
from port.rig import mame, probes
from port_controls import samples
from port_controls.checks.support import running
from port_controls.checks.support.loaded import raw_rom, sample_rom
from port_controls.checks.support.rebased_program import stored_program
from port_controls.checks.support.relinks import answered, revised_host, scattered
from port_controls.control import Figure, Trial, control, holds, same, share
from port_controls.inputs import compiled, pieces, plays
from port_controls.samples import HOST

# The driver's buffers: a length, then the bytes.
_PLAIN, _PACKED, _DEFLATED, _INFLATED = range(0xE00000, 0xE04000, 0x1000)
_TEXT = bytes(random.Random(1).choices(b"eeeeettaao  n", k=160)) * 2  # gets a Huffman table
_STEPS = 2_000_000
_FAR = 0x200000


def _drives(name: str, rom: Rom, plan: RebasePlan, entry: int) -> Iterator[Figure]:
    yield holds(f"{name}: nothing blocks the move", not plan.blockers)
    base, image = rom.program.base, bytearray(rewritten(rom, plan))
    for move in plan.moves:
        image[move.range.start - base : move.range.end - base] = b"\xff" * move.range.size
    entry += sum(move.shift for move in plan.moves if entry in move.range)
    contents = {base - 2: bytes(2) + image}  # a key of its own, since a stub may lie at `base`
    contents |= {addition.address: addition.new for addition in plan.additions}
    contents |= zip((move.to for move in plan.moves), moved_blocks(rom, plan), strict=True)
    for at, data in ((_PLAIN, _TEXT), (_PACKED, zlib.compress(_TEXT))):
        contents[at] = len(data).to_bytes(4) + data
    memory = running.call(entry, contents, steps=_STEPS).memory
    deflated, inflated = (
        bytes(memory[at + 4 : at + 4 + int.from_bytes(memory[at + 2 : at + 4])])
        for at in (_DEFLATED, _INFLATED)
    )
    yield same(f"{name}: bytes that Python inflates from its output", _gunzipped(deflated), _TEXT)
    yield same(f"{name}: bytes that it inflates from Python's", inflated, _TEXT)


def _gunzipped(data: bytes) -> bytes:
    try:
        return zlib.decompress(data, wbits=31)
    except zlib.error:
        return b""


@control(
    tier="third_party",
    truth="Python's zlib, and m68000-python running the moved program with its old place wiped",
    twin="the rewrites of pointers stored in data are left out",
)
def zlib_still_works(trial: Trial) -> Iterator[Figure]:
    built = trial.uses(pieces.link("zlib", compiled.HIGH))
    rom, entry = _zlib_rom(), built.functions["drive"].start
    code = [span for piece, span in built.pieces.items() if piece.endswith(".text")]
    data = Range(max(code).end, rom.program.range.end)
    plan = plan_rebase(rom, scattered([*code, data], _FAR)).result
    if trial.damaged:
        kept = [site for site in plan.sites if site.source != site.address]
        plan = attrs.evolve(plan, sites=type(plan.sites).of(kept))
    yield from _drives("object files scattered", rom, plan, entry)

    # Functions of one file call each other pc-relatively, so these need stubs and detours.
    every_other = sorted(set(built.functions.values()))[::2]
    plan = plan_rebase(rom, scattered(every_other, _FAR), repair=True).result
    far = {repair.address for repair in plan.repairs}
    mended = sum(repair.placed_at is not None for repair in plan.repairs)
    yield share("every other function moved far: sites repaired", mended, len(far))
    yield from _drives("every other function moved far", rom, plan, entry)


@functools.cache
def _zlib_rom() -> Rom:
    built = pieces.link("zlib", compiled.HIGH)
    return answered(raw_rom(built.data, built.base), pieces.link("zlib", compiled.LOW).data)


@functools.cache
def _frames(program: bytes, count: int) -> list[str]:
    screens = probes.picture_hashes(range(1, count))
    seen = plays.run(mame.cps2(HOST.set_name, samples.files_with(HOST, program)), [screens])
    return list(seen[screens].values())


@control(
    tier="sample",
    truth="MAME's frames of the unmoved game, through the fighter's whole turn",
    twin="the moved code is stored without being encrypted again",
)
def fighter_plays_the_same(trial: Trial) -> Iterator[Figure]:
    rom, fighter = sample_rom(HOST), HOST.fighters[0]
    original = trial.uses_bytes("host program", rom.program.data)
    code, _, data = samples.truth(HOST).footprint(fighter.id)  # between them: rows of a shared list
    moves = [Move(code, 0xF4002), Move(data, 0x3D9006)]
    # Its data starts at a round address, which the survey cannot tell from a number.
    plan = plan_rebase(rom, moves, sibling=revised_host([code, data]), repair=True).result
    if trial.damaged:
        views = [attrs.evolve(stretch, view="data") for stretch in plan.views]
        plan = attrs.evolve(plan, views=type(plan.views).of(views))
    moved = stored_program(rom, plan, fill=random.Random(1).randbytes(0x1001))
    count = samples.attract(HOST, 1).turns[0].frames.stop
    watched = 60 if trial.damaged else count
    frames = _frames(moved, watched)
    yield same(f"{fighter.name} moved: frames", frames, _frames(original, count)[: len(frames)])
    yield share("different pictures among them", len(set(frames)), len(frames), floor=0.2)


CONTROLS = [zlib_still_works, fighter_plays_the_same]
