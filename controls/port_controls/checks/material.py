"""New material: the linker against GNU ld, hooks in a real game, and merged hacks."""

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs
import numpy as np

from port.boards.cps2.graphics import TILE_SIZE
from port.build.compose import compose
from port.m68k.decode import decode
from port.m68k.forms import Flow, Mode
from port.measure.rom import Rom
from port.plan.apply import graphics_with, stored_program
from port.plan.model import Plan
from port.rig import probes
from port.rig.probes import Picture
from port.rig.toolchain import assemble_object
from port_controls.checks.support import material_plans, merge_samples
from port_controls.checks.support.loaded import load_file, raw_rom
from port_controls.checks.support.material_plans import planned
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


@functools.cache
def _link(objects: tuple[tuple[str, bytes], ...]) -> tuple[Plan, dict[str, int]]:
    wanted = material_plans.undefined(dict(objects))
    labels = {name: 0x1000 + 2 * n for n, name in enumerate(wanted)} | {"small": 0x42}
    labels.pop("absent", None)
    host = raw_rom(b"\x4e\x75" * len(wanted), 0x1000)
    host = attrs.evolve(host, hints=attrs.evolve(host.hints, labels=labels))
    config = "".join(f'[code.{name}]\nfile = "{name}.o"\n' for name, _ in objects)
    files = {f"{name}.o": data for name, data in objects}
    return planned(host, f"grow_to = 0x20000\n{config}", files), labels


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


_BUSY = 500  # runs, from which a place is in a loop that a hook would slow down
_LAG = 1  # frames by which the cycles that hooks take may delay the game
_COUNTS = 0xFF8000  # a word for each hook, in RAM that the game leaves alone
_SHOTS = range(10, 350, 10)
_TITLE = 420  # the frame that shows the prompt
_PROMPT, _NEW_PROMPT = b"Press Start", b"Start Press"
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


@functools.cache
def _cartridge() -> Rom:
    return Rom(load_file(airstriker.rom().data, "megadrive"))


def _hooked(sites: Mapping[int, int], more: str = "") -> Plan:
    """With a counter at each site, by number, and the words of the prompt swapped."""
    source = _COUNTER + "".join(f"counter {n}\n" for n in sites)
    config = f"""grow_to = 0x20000
        code.counters = {{ file = "counters.s", defines = {{ COUNTS = {_COUNTS} }} }}
        patches.prompt.at = {airstriker.rom().data.index(_PROMPT)}
        patches.prompt.expect = "{_PROMPT.hex()}"
        patches.prompt.bytes = "{_NEW_PROMPT.hex()}"
    """
    config += "".join(
        f'[hooks.h{n}]\nat = {at}\ncall = "count{n}"\n{more}' for n, at in sites.items()
    )
    return planned(_cartridge(), config, {"counters.s": source.encode()})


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


class _Seen(NamedTuple):
    pictures: Mapping[int, Picture]
    counts: list[int]  # by site, at the last frame
    earlier_counts: list[int]  # `_LAG` frames before it


def _watch(image: bytes, last: int, *more: probes.Probe[None]) -> _Seen:
    frames = (f - lag for f in (*_SHOTS, _TITLE) for lag in range(_LAG + 1) if f <= last)
    screens, size = probes.pictures(frames), 2 * len(_candidates())
    rams = [probes.memory(_COUNTS, size, frame=frame) for frame in (last, last - _LAG)]
    seen = airstriker.play(image, [screens, *rams, *more], last)
    return _Seen(seen[screens], *(np.frombuffer(seen[ram], ">u2").tolist() for ram in rams))


@functools.cache
def _original() -> _Seen:
    """The game itself, with MAME's debugger counting how often it meets each candidate."""
    words = {at: f"w@{_COUNTS + 2 * n:x}" for n, at in _candidates().items()}
    count = [f"bpset {at:x},{w}<{_BUSY:x},{{{w}={w}+1;g}}" for at, w in words.items()]
    return _watch(airstriker.rom().data, _TITLE, probes.debugger(*count))


@functools.cache
def _hookable() -> tuple[dict[int, int], int]:
    """The candidates that ran and that the planner takes, and how many ran."""
    counts = _original().counts
    sites = {n: at for n, at in _candidates().items() if 0 < counts[n] < _BUSY}
    hooked = {edit.purpose for edit in _hooked(sites).edits}
    return {n: at for n, at in sites.items() if f"hooks.h{n}" in hooked}, len(sites)


@control(
    tier="third_party",
    truth="Airstriker itself in MAME: its pictures, and the debugger's count at each hooked place",
    twin="the hooks let the routine's changes to the flags through",
)
def airstriker_hooks(trial: Trial) -> Iterator[Figure]:
    trial.uses(airstriker.rom())
    before, (sites, tried) = _original(), _hookable()
    yield share("places that could be hooked", len(sites), tried, floor=0.95)
    plan = _hooked(sites, 'changes = ["ccr"]\n' * trial.damaged)
    yield holds("the plan is complete", plan.complete)
    (image,) = compose(plan.host.image, plan.board, plan.edits, ()).files.values()
    after = _watch(image, _SHOTS[5] if trial.damaged else _TITLE)

    def shows(frame: int, likeness: Callable[[Picture, Picture], bool]) -> bool:
        recent = (before.pictures[frame - lag] for lag in range(_LAG + 1))
        return any(likeness(picture, after.pictures[frame]) for picture in recent)

    note = "up to a frame late"
    kept = [shows(frame, np.array_equal) for frame in _SHOTS if frame in after.pictures]
    yield share("pictures that are the game's own", sum(kept), len(kept), note=note)
    right = sum(before.earlier_counts[n] <= after.counts[n] <= before.counts[n] for n in sites)
    yield share("hooks that ran as often as their place", right, len(sites), note=note)
    yield holds("the title differs only in its prompt", shows(_TITLE, _swaps_words))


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
