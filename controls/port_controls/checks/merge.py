"""Hacks with known overlaps are classified right, and patches give what their makers had."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Mapping

from port.analysis.rom import Rom
from port.hacks.model import Merge
from port.hacks.run import classify
from port.relocate.rebase.apply import moved_blocks
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port.rom.patches.files import read_patch
from port_controls.checks.support import merge_cases, merge_samples
from port_controls.checks.support.loaded import load_file, raw_rom
from port_controls.checks.support.merge_hacks import BASE, FREE, Hack, base_image, symbol, zlib
from port_controls.control import Figure, Trial, control, holds, none_of, same, share
from port_controls.inputs import airstriker, compiled, patchers
from port_controls.samples import HOST

_JMP = b"\x4e\xf9"
Expected = Mapping[tuple[str, str], str]


@functools.cache
def _rom(data: bytes) -> Rom:
    return raw_rom(data, BASE)


def _judged(merge: Merge, names: list[str], expected: Expected) -> Iterator[Figure]:
    """A pair is right if it has exactly the expected kinds, each as certain as expected."""
    named = dict(zip((hack.hack for hack in merge.hacks), names, strict=True))
    kinds: dict[frozenset[str], set[str]] = {}
    for conflict in merge.conflicts:
        kind = conflict.kind if conflict.certain else f"{conflict.kind}?"
        kinds.setdefault(frozenset(named[hack] for hack in conflict.hacks), set()).add(kind)
    pairs = list(itertools.combinations(names, 2))
    found = {pair: " ".join(sorted(kinds.get(frozenset(pair), ()))) for pair in pairs}
    for title, these in (
        ("conflicting pairs with the right kinds", [p for p in pairs if p in expected]),
        ("compatible pairs that raise nothing", [p for p in pairs if p not in expected]),
    ):
        wrong = [f"{p}: {found[p] or 'none'}" for p in these if found[p] != expected.get(p, "")]
        if these:
            yield none_of(title, len(wrong), len(these), note="; ".join(wrong))


def _zlib_group(trial: Trial, group: merge_cases.Group) -> tuple[Merge, list[str]]:
    """In the twin, only the first conflicting pair is given, and its second hack is undone."""
    trial.uses(zlib())
    trial.uses_bytes("hacks", repr(group.hacks).encode())
    hacks = group.hacks
    if trial.damaged:
        first, second = next(iter(group.conflicts))
        hacks = {first: hacks[first], second: Hack()}
    roms = [
        _rom(hack.image() if hack.source or hack.moves else base_image()) for hack in hacks.values()
    ]
    return classify(_rom(base_image()), roms).result, list(hacks)


@control(
    tier="third_party",
    truth="14 hacks of zlib, each assembled and linked alone; the linker's build for a new place",
    twin="one hack of a conflicting pair is undone",
)
def zlib_hooks(trial: Trial) -> Iterator[Figure]:
    group = merge_cases.EDITS
    merge, names = _zlib_group(trial, group)
    yield from _judged(merge, names, group.conflicts)
    named = dict(zip((hack.hack for hack in merge.hacks), names, strict=True))
    settled = [tuple(map(named.get, p.hacks)) for p in merge.pairs if p.verdict == "needs_rebase"]
    yield same(
        "pairs that a rebase settles",
        sorted(map(str, settled)),
        sorted(map(str, merge_cases.SETTLED)),
    )
    shared = [edit.hacks for edit in merge.edits if edit.verdict == "identical"]
    yield holds(
        "the one hook that two hacks share is not called identical", ("B", "C") not in shared
    )

    first, second = (_rom(group.hacks[name].image()) for name in ("counter", "logger"))
    (conflict,) = classify(_rom(base_image()), [first, second]).result.conflicts
    move = conflict.rebase
    assert move is not None
    source, hack, other = {
        "A": (merge_cases.counter, first, second),
        "B": (merge_cases.logger, second, first),
    }[move.hack]
    rebased = _rebased(hack, Move(move.range, move.to))
    yield same("the offered move, against the linker's", rebased, source(move.to).image())
    after = classify(_rom(base_image()), [_rom(rebased), other])
    yield holds("after it the two are compatible", after.status == "pass")


def _rebased(hack: Rom, move: Move) -> bytes:
    plan, image = plan_rebase(hack, [move]).result, bytearray(hack.program.data)
    writes = [(site.address, site.new) for site in plan.sites if site.new and not site.inside]
    block = moved_blocks(hack, plan)[0]
    for at, data in [*writes, (move.range.start, b"\xff" * len(block)), (move.to, block)]:
        image[at - BASE : at - BASE + len(data)] = data
    return bytes(image)


@control(
    tier="third_party",
    truth="13 hacks of zlib: some relink a function or table, others edit or use it",
    twin="one hack of a conflicting pair is undone",
)
def zlib_moves(trial: Trial) -> Iterator[Figure]:
    yield from _judged(*_zlib_group(trial, merge_cases.MOVES), merge_cases.MOVES.conflicts)


@control(
    tier="third_party",
    truth="zlib linked again 0x40 bytes on, and a hack that calls every function where it was",
    twin="the second link is at the same address",
)
def zlib_relinked(trial: Trial) -> Iterator[Figure]:
    shift = 0 if trial.damaged else 0x40
    relinked = trial.uses(compiled.link("zlib", BASE + shift, "-Os"))
    image = (b"\xff" * shift + relinked.data).ljust(len(base_image()), b"\xff")
    functions = zlib().truth.functions
    calls = "".join(f"jsr ({function.address:#x}).l\n" for function in functions)
    caller = Hack(f"at FREE\n{calls}rts").image()
    entered = raw_rom(caller, BASE, [FREE])
    merge = classify(_rom(base_image()), [_rom(image), entered]).result
    flagged = {c.start: c for c in merge.conflicts if c.certain}
    sites = {FREE + 6 * n: function for n, function in enumerate(functions)}
    missed = [function.name for at, function in sites.items() if at not in flagged]
    yield none_of("stale calls that conflict", len(missed), len(sites), note=", ".join(missed[:9]))
    told = sum(
        at in flagged and f"moved to {function.address + shift:#08x}" in flagged[at].detail
        for at, function in sites.items()
    )
    yield share("of those, with the function's new address", told, len(sites), floor=0.8)


@control(
    tier="third_party",
    truth="Lua's instruction labels and relocations: two hacks edit one of them, or two neighbours",
    twin="the second hack's edits fall one word later",
)
def lua_units(trial: Trial) -> Iterator[Figure]:
    lua, pick = trial.uses(compiled.link("lua", BASE, "-Os")), random.Random(5)
    one, other = bytearray(lua.data), bytearray(lua.data)
    labels, text = set(lua.truth.instructions), lua.truth.sections[".text"]

    def is_copy(at: int) -> bool:  # move.l d(An),d(Am)
        return at in labels and int.from_bytes(lua.data[at - BASE :][:2]) & 0xF1F8 == 0x2168

    pointers = {r.site for r in lua.truth.relocations if r.site not in text}
    plans = [(at, 3, 5, 9 if is_copy(at + 6) else None) for at in sorted(labels) if is_copy(at)]
    plans += [(at, 3, 2, 7 if at + 4 in pointers else None) for at in sorted(pointers)]
    expected, end = {}, 0
    for at, ours, inside, outside in plans:
        if end <= at < lua.span.end - 16:
            theirs = outside if outside and pick.random() < 0.7 else inside
            one[at - BASE + ours] ^= 4
            other[at - BASE + theirs + 2 * trial.damaged] ^= 8
            expected[at], end = theirs == inside, at + 16
    merge = classify(_rom(lua.data), [_rom(bytes(one)), _rom(bytes(other))]).result
    clashes = [c for c in merge.conflicts if c.kind.startswith("same_")]
    found = {at: any(c.start <= at < c.end for c in clashes) for at in expected}
    together = [at for at in expected if expected[at]]
    yield share("edits to one unit that conflict", sum(found[at] for at in together), len(together))
    apart = [at for at in expected if not expected[at]]
    yield none_of("edits to neighbours that do not", sum(found[at] for at in apart), len(apart))


@control(
    tier="third_party",
    truth="instructions that MAME ran in Airstriker: two hacks hook the same ones, or neighbours",
    twin="the second hack hooks nothing",
)
def airstriker_hooks(trial: Trial) -> Iterator[Figure]:
    data, pick = trial.uses(airstriker.rom()).data, random.Random(7)
    ran = set(airstriker.executed().tolist())

    def movable(at: int) -> bool:  # move.w or move.b between an absolute address and a register
        word = int.from_bytes(data[at : at + 2])
        return at in ran and at + 6 in ran and (word & 0xD1FF == 0x1039 or word & 0xDFF8 == 0x13C0)

    images = [bytearray(data + b"\xff" * 0x8000) for _ in range(2)]
    free, expected, end = [len(data) + 0x100, len(data) + 0x4000], {}, 0
    for at in filter(movable, sorted(ran)):
        if at < end:
            continue
        later = [n for n in range(at + 6, at + 30, 2) if movable(n)][:1]
        theirs = later[0] if later and pick.random() < 0.8 else at
        for side, place in enumerate((at,) if trial.damaged else (at, theirs)):
            trampoline = b"\x4e\x71" + data[place : place + 6] + _JMP + (place + 6).to_bytes(4)
            images[side][place : place + 6] = _JMP + free[side].to_bytes(4)
            images[side][free[side] : free[side] + len(trampoline)] = trampoline
            free[side] += len(trampoline)
        expected[at], end = theirs == at, theirs + 6
    base, *hacks = (_cartridge(bytes(image)) for image in (data, *images))
    conflicts = classify(base, hacks).result.conflicts
    shared = {at for at in expected if expected[at]}
    clashes = [c for c in conflicts if c.kind == "same_instruction"]
    found = [at for at in shared if any(c.start <= at < c.end for c in clashes)]
    yield share("instructions hooked twice that conflict", len(found), len(shared))
    false = [c for c in conflicts if c.start not in shared]
    note = "; ".join(f"{c.kind} at {c.start:#x}" for c in false[:5])
    yield none_of(
        "neighbouring hooks that do not", len(false), len(expected) - len(shared), note=note
    )


@functools.cache
def _cartridge(data: bytes) -> Rom:
    return Rom(load_file(data, "megadrive"))


def _sample(
    made: Callable[[], tuple[dict[str, Rom], dict[tuple[str, str], str]]], trial: Trial
) -> Iterator[Figure]:
    base, (hacks, expected) = merge_samples.host(), made()
    trial.uses_bytes("sample host", base.program.data)
    if trial.damaged:
        first, second = next(iter(expected))
        hacks = {first: hacks[first], second: base}
    merge = classify(base, list(hacks.values()), read_tiles=True).result
    yield from _judged(merge, list(hacks), expected)
    offered = [c.rebase for c in merge.conflicts if c.rebase]
    drawn = [merge_samples.NEW_ART] if "art" in hacks else []
    right = [move.range for move in offered] == drawn and all(
        any(free.covers(Move(move.range, move.to).destination) for free in HOST.free_tiles)
        for move in offered
    )
    if any(conflict.space == "tiles" for conflict in merge.conflicts):
        yield holds("only tiles whose sprites are known are moved, and to free ones", right)
    for hack in merge.hacks:
        if hack.rekeyed:
            edited = {"re-keyed": 1, "decrypted": 2}[hack.name]
            yield holds(
                f"the {hack.name} hack changes only what it edits", hack.bytes_changed == edited
            )


_UNDONE = "one hack of a conflicting pair is undone"
sample_programs = control(
    name="sample_programs",
    tier="sample",
    truth="seven hacks of the host, placed by its linker's views, rows and relocations",
    twin=_UNDONE,
)(functools.partial(_sample, functools.cache(merge_samples.program_hacks)))
sample_tiles = control(
    name="sample_tiles", tier="sample", truth="three hacks of the host's tiles", twin=_UNDONE
)(functools.partial(_sample, functools.cache(merge_samples.tile_hacks)))
sample_sprites = control(
    name="sample_sprites", tier="sample", truth="three hacks of the host's sprites", twin=_UNDONE
)(functools.partial(_sample, functools.cache(merge_samples.sprite_hacks)))


@control(
    tier="third_party",
    truth="patches that ips-util and python-bps-continued made between builds of zlib",
    twin="each patch is made for a target with one other byte",
)
def patches(trial: Trial) -> Iterator[Figure]:
    old = trial.uses(zlib()).data
    trial.inputs |= {source.name: source for source in (patchers.IPS, patchers.BPS)}
    table = symbol("crc_table").address - BASE
    targets = [
        old[:table],
        old + old[table : table + 0x400] * 3 + bytes(0x200),
        merge_cases.MOVES.hacks["moves and reuses crc_table"].image()[: len(old)],
        trial.uses(compiled.link("zlib", compiled.LOW, "-Os")).data,
    ]
    for name, make in (("IPS", patchers.make_ips), ("BPS", patchers.make_bps)):
        made = (make(old, b"?" + new[1:] if trial.damaged else new) for new in targets)
        applied = [read_patch(patch, name).apply(old) for patch in made]
        yield same(f"{name} patches that give their target", applied, targets)


CONTROLS = [
    zlib_hooks,
    zlib_moves,
    zlib_relinked,
    lua_units,
    airstriker_hooks,
    sample_programs,
    sample_tiles,
    sample_sprites,
    patches,
]
