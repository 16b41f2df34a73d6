"""New material: the linker against GNU ld, hooks in a real game, and merged hacks."""

import functools
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np

from port.boards.cps2.graphics import TILE_SIZE
from port.build.compose import compose
from port.plan.apply import stored_program
from port.plan.model import Plan
from port.rig.probes import Picture
from port.rig.toolchain import assemble_object
from port_controls.checks.support import hooked_game, material_plans, merge_samples
from port_controls.checks.support.loaded import raw_rom
from port_controls.checks.support.material_plans import planned
from port_controls.checks.support.tile_edits import graphics_with
from port_controls.control import Figure, Input, Trial, control, exactly, holds, same, share
from port_controls.inputs import airstriker, compiled
from port_controls.samples import HOST, assemble, truth

# One field of each relocation type that a static link resolves without a global offset table.
_FIELDS = ".globl fields\nfields:\n" + "".join(
    f".reloc ., R_68K_{kind}{bits}{ending}, {target}\n.space {bits // 8}\n.even\n"
    for kind, ending, targets in (
        ("", "", ("small+3", "small-0x60")),
        ("PC", "", ("beside+2", "fields-4")),
        ("PLT", "", ("beside", "fields")),
    )
    for bits in (32, 16, 8)
    for target in targets
)
_BESIDE = """.globl beside; beside: bsr.s fields; bra.w fields; move.w fields(pc,d6.w),d0
    movem.w fields(pc),d0-d1; moveq #small,d0; jsr inflate; .weak absent; pea absent"""

_TWIN_FRAMES = 60  # enough for the first pictures


@functools.cache
def _link(objects: tuple[tuple[str, bytes], ...]) -> tuple[Plan, dict[str, int]]:
    wanted = material_plans.undefined(dict(objects))
    labels = {name: 0x1000 + 2 * n for n, name in enumerate(wanted)} | {"small": 0x42}
    labels.pop("absent", None)
    host = raw_rom(b"\x4e\x75" * len(wanted), 0x1000)
    host = attrs.evolve(host, hints=attrs.evolve(host.hints, labels=labels))
    config = "".join(f'[code.{name}]\nfile = "{name}.o"\n' for name, _ in objects)
    files = {f"{name}.o": data for name, data in objects}
    # The fields under test are no instructions.
    return planned(
        host, f"grow_to = 0x20000\n{config}", files, accept="not_68000@code.fields"
    ), labels


@control(
    tier="third_party",
    truth="GNU ld, given the same objects and the start of each block",
    twin="ld is given another address for one of the host's labels",
)
def linker(trial: Trial) -> Iterator[Figure]:
    source = compiled.SOURCES["zlib"]
    trial.inputs[source.tarball] = Input(source.tarball, source.sha256, "-m68000 -O0")
    objects = {f"z_{name}": data for name, data in material_plans.zlib_objects().items()}
    for name, text in (("fields", _FIELDS), ("beside", _BESIDE)):
        text_bytes = trial.uses_bytes(f"{name}.s", text.encode())
        objects[name] = assemble_object(text_bytes, name, Path(), ".", {}).object
    plan, labels = _link(tuple(objects.items()))
    yield holds("the plan is complete", plan.complete)
    built, base = stored_program(plan.host.image, plan.edits), plan.host.program.base
    told = labels | {"small": labels["small"] + trial.damaged}
    blocks = list(material_plans.linked_by_ld(objects, plan, told))
    yield exactly("blocks", len(plan.claims), len(blocks))
    ours = b"".join(built[at - base : at - base + len(data)] for at, data in blocks)
    yield same("bytes equal to ld's", ours, b"".join(data for _, data in blocks))


@control(
    tier="third_party",
    truth="Airstriker itself in MAME: its pictures, and the debugger's count at each hooked place",
    twin="the hooks let the routine's changes to the flags through",
)
def airstriker_hooks(trial: Trial) -> Iterator[Figure]:
    """The interrupt's places get a run of their own. Its sound driver races the main loop, and
    plays a note less when that loop is slowed, even with no hook in it."""
    trial.uses(airstriker.rom())
    (sites, tried), flagged = hooked_game.hookable(), hooked_game.original().in_interrupt
    yield share("places that could be hooked", len(sites), tried, floor=0.95)
    for part in ("main loop", "interrupt")[: 1 if trial.damaged else None]:
        chosen = {n: at for n, at in sites.items() if flagged[n] == (part == "interrupt")}
        yield from _played(part, chosen, damaged=trial.damaged)


def _played(part: str, sites: dict[int, int], *, damaged: bool) -> Iterator[Figure]:
    """Hooks take cycles, so the game runs late. It must do the same things in the same order."""
    plan = hooked_game.hooked(sites, merged=True, keys='changes = ["ccr"]' * damaged)
    yield holds(f"{part}: the plan is complete", plan.complete)
    (image,) = compose(plan.host.image, plan.board, plan.edits, ()).files.values()
    frames = _TWIN_FRAMES if damaged else hooked_game.TITLE
    before, after = hooked_game.original(), hooked_game.watch(image, frames)

    # The last picture of a whole run has the prompt. A shorter run may not have got that far.
    *wanted, last = (picture for frame, picture in before.pictures.items() if frame < frames)
    shown = list(after.pictures.values())
    kept = sum(map(np.array_equal, wanted, shown))
    yield share(f"{part}: the game's own pictures, in its order", kept, len(wanted))
    if damaged:
        return
    yield holds(f"{part}: the title shows both merged hacks", _swaps_words(last, shown[-1]))
    late = max(after.pictures) - max(before.pictures)
    least, most, counted = before.counts[-1 - late], before.counts[-1], after.counts[-1]
    right = sum(bool(least[n] <= counted[n] <= most[n]) for n in sites)
    note = f"within the {late} frames by which the title comes late" * bool(late)
    yield share(f"{part}: hooks that ran as often as their place", right, len(sites), note=note)


def _swaps_words(before: Picture, after: Picture) -> bool:
    """Is `after` what comes of swapping two words of five 8-pixel letters in `before`?"""
    rows, columns = np.nonzero((before != after).any(axis=2))
    if not len(rows):
        return False
    top, left = rows.min() // 8 * 8, columns.min() // 8 * 8
    line, swapped = before[top : top + 8], before.copy()
    first, second = slice(left, left + 40), slice(left + 48, left + 88)
    swapped[top : top + 8, first], swapped[top : top + 8, second] = line[:, second], line[:, first]
    return bool(np.array_equal(swapped, after))


@control(
    tier="sample",
    truth="the host with all the edits made at once, stored in the views of the linker's notes",
    twin="one hack is left out",
)
def merged_hacks(trial: Trial) -> Iterator[Figure]:
    host = merge_samples.host()
    trial.uses_bytes("sample host", host.program.data)
    # move.w #52, o_y(a4); a byte of a table that is read pc-relatively; and a plain word.
    height = assemble(HOST).plain.index(b"\x39\x7c\0\x34", truth(HOST).symbols["cast_marlin"])
    code = {height + 3: b"\x40", merge_samples.row("tile_banks", 0): b"\x40"}
    data = {height + 3: b"\x40", merge_samples.row("vitality", 2): b"\0\7"}
    art = merge_samples.tile_hacks()[0]["next tile"]
    hacks = {
        "data": merge_samples.hacked("data", data),
        "rekeyed": merge_samples.hacked("rekeyed", code, merge_samples.OTHER_KEY),
        "art": art,
    }
    names = list(hacks)[: 1 if trial.damaged else None]
    plan = planned(host, f"merge = {names}", hacks=hacks)
    yield holds("the plan is complete", plan.complete)
    expected = merge_samples.hacked("all", code | data).program.data
    yield same("stored program bytes", stored_program(host.image, plan.edits), expected)
    old, new = host.image.dump("gfx"), art.image.dump("gfx")
    yield holds("the graphics are the hack's", graphics_with(old, plan.tile_edits) == new)
    tiles = [np.frombuffer(region, np.uint64).reshape(-1, TILE_SIZE // 8) for region in (old, new)]
    painted = np.flatnonzero((tiles[0] != tiles[1]).any(axis=1)).tolist()
    claimed = [claim.range for claim in plan.claims if claim.space == "tiles"]
    held = sum(any(tile in span for span in claimed) for tile in painted)
    yield share("repainted tiles that are claimed", held, len(painted))


CONTROLS = [linker, airstriker_hooks, merged_hacks]
