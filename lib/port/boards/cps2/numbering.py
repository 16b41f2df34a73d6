"""Layouts that no catalogue lists, inferred from the socket numbers in file names."""

from collections.abc import Iterator, Sequence

import attrs

from port.boards.cps2.key import KEY_SIZE
from port.core.errors import RomError
from port.core.words import some
from port.rom.containers import Member
from port.rom.finder import Finder
from port.rom.layout import Layout, Load, Part, Region, file_number

DECLARE = "declare its layout in the workspace"
_CHIP = 0x80000  # every program, graphics and sample file is a multiple of this

# Sockets in order, and the lowest offset at which they start.
_PROGRAM = ((range(3, 11), 0), (range(41, 45), 0x400000))
_GRAPHICS = (
    ((13, 15, 17, 19), 0),
    ((14, 16, 18, 20), 0x800000),
    ((21, 23, 25, 27), 0),
    ((22, 24, 26, 28), 0),
    ((31, 33, 35, 37), 0x2000000),
    ((32, 34, 36, 38), 0),
)
_SAMPLES = (11, 12, 21, 22)  # 21 and 22 only where they start no group of graphics


def extra_files(finder: Finder, base: Sequence[Part]) -> list[Member]:
    """Numbered files of a ROM's size, beside the program, that `base` has no socket for."""
    taken = {file_number(part.name) for part in base}
    found = [finder.find(part) for part in base if part.region == "program"]
    folders = {f.member.folders for f in found if f and f.member.container is finder.container}
    return [
        member
        for member in finder.container.members
        if (number := file_number(member.name)) is not None
        and number not in taken
        and member.size > 0
        and member.size % (_CHIP if number > 2 else _CHIP // 4) == 0
        and (not folders or member.folders in folders)
        and not (base and _catalogued(finder, member))
    ]


def infer_layout(finder: Finder, base: Layout | None, board: str) -> Layout:
    """`base` with its files at their real sizes, followed by the files it does not know."""
    given = finder.container.given
    parts = list(_grown(finder, base.files, board)) if base else []
    extra: dict[int | None, Member] = {}
    for member in extra_files(finder, base.files if base else ()):
        if (first := extra.setdefault(file_number(member.name), member)) is not member:
            raise RomError(
                f"{first.label} and {member.label} have the same socket number",
                f"Keep one of them, or {DECLARE}.",
            )
    _add_program(parts, extra, board)
    _add_graphics(parts, extra, board)
    for number in _SAMPLES:
        _append(parts, extra.pop(number, None), "samples", "swapped")
    _append(parts, extra.pop(1, None), "audio", "banked")
    _append(parts, extra.pop(2, None), "audio", "plain")
    if extra:
        raise RomError(
            f"the numbers do not say where these go: {some([m.label for m in extra.values()])}",
            f"Add any file that is missing among them, or {DECLARE}.",
        )
    if base:
        return attrs.evolve(base, files=tuple(parts), board=board)
    if not any(part.region == "program" for part in parts):
        raise RomError(
            f"{given} has no program file numbered 03 with a size that is a multiple of 512 KiB",
            f"Check the set, or {DECLARE}.",
        )
    keys = sorted({m.name for m in finder.container.members if m.name.endswith(".key")})
    if len(keys) > 1:
        raise RomError(f"{given} holds several keys: {some(keys)}", f"Keep one, or {DECLARE}.")
    key = Part(keys[0] if keys else f"{finder.container.stem}.key", "key", 0, KEY_SIZE, "plain")
    return Layout((*parts, key), board)


def _catalogued(finder: Finder, member: Member) -> bool:
    """Belongs to another clone in a merged archive."""
    if member.name in finder.catalogue.regions:
        return True
    return member.checksum in finder.catalogue.sha1


def _grown(finder: Finder, base: Sequence[Part], board: str) -> Iterator[Part]:
    """Groups keep their order and move up as those before them grow. No file shrinks."""
    groups: dict[tuple[Region, int], list[Part]] = {}
    for part in base:
        groups.setdefault((part.region, part.start), []).append(part)
    ends: dict[Region, int] = {}
    placed: dict[Part, Part] = {}
    for (region, start), group in sorted(groups.items()):
        sizes = [member.size for part in group if (member := finder.peek(part))]
        size = max([group[0].size, *sizes])
        if board == "cps2" or size % _CHIP:
            size = group[0].size  # reading the file will say that it does not fit
        shift = max(0, ends.get(region, 0) - start)
        for part in group:
            placed[part] = attrs.evolve(part, offset=part.offset + shift, size=size)
            ends[region] = placed[part].end
    yield from (placed[part] for part in base)


def _add_program(parts: list[Part], extra: dict[int | None, Member], board: str) -> None:
    # Turbo's own form is one big-endian file.
    single = board == "cps2-turbo" and 3 in extra and 4 not in extra and extra[3].size > _CHIP
    present = {file_number(part.name) for part in parts if part.region == "program"}
    for numbers, lowest in _PROGRAM:
        for number in numbers:
            if number not in extra and number not in present:
                break  # anything after a gap stays unplaced
            load: Load = "plain" if single else "swapped"
            _append(parts, extra.pop(number, None), "program", load, lowest)


def _add_graphics(parts: list[Part], extra: dict[int | None, Member], board: str) -> None:
    if board == "cps2-turbo" and 13 in extra and not {15, 17, 19} & extra.keys():
        for number in (13, 21):  # Turbo's own files are already interleaved
            _append(parts, extra.pop(number, None), "graphics", "plain")
    for numbers, lowest in _GRAPHICS:
        if all(number in extra for number in numbers):
            group = [extra.pop(number) for number in numbers]
            start, size = max(lowest, _end(parts, "graphics")), max(m.size for m in group)
            for lane, member in enumerate(group):
                parts.append(Part(member.name, "graphics", start + 2 * lane, size, "word_of_8"))


def _append(
    parts: list[Part], member: Member | None, region: Region, load: Load, lowest: int = 0
) -> None:
    if member:
        parts.append(Part(member.name, region, max(lowest, _end(parts, region)), member.size, load))


def _end(parts: Sequence[Part], region: Region) -> int:
    return max((part.end for part in parts if part.region == region), default=0)
