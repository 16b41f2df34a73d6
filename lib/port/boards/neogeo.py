"""Neo Geo programs. The header's NEO-GEO shows the first file, its byte order and its halves."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import attrs

from port.boards.request import Request
from port.boards.words import interleaved, partners, swapped
from port.core.address import BUS_MASK
from port.core.errors import RomError
from port.core.ranges import Range, merged, without
from port.core.result import Finding
from port.core.words import some
from port.rom.containers import Container, Member
from port.rom.image import Image, Program

_MIB = 0x100000
RAM = Range(0x100000, 0x110000)
_BIOS_RAM = Range(0x10F300, 0x110000)
WINDOW = Range(0x200000, 0x300000)  # shows the second MiB, or another bank
HEADER = Range(0, 0x186)  # the vectors, then what the BIOS reads
_MARK, _MARK_AT = b"NEO-GEO\0", 0x100
_JUMPS = (0x122, 0x128, 0x12E, 0x134)  # the game, player start, demo end and coin sound
_JUMP_SIZES = {0x4EF9: 6, 0x4EF8: 4, 0x4EFA: 4, 0x6000: 4, 0x4E75: 2}  # jmp, bra.w and rts
_POINTERS = (0x116, 0x11A, 0x11E, 0x182)  # to each region's settings, and to the security code
_FILLER = b"\xff"
_NUMBER = re.compile(r"(?:^|[-_.])(?:e?p|sp(?!1))(\d+)")  # .sp1 is the BIOS
# jsr, jmp or lea with an absolute address in the window
_INTO_WINDOW = re.compile(rb"(?:\x4e[\xb9\xf9]|[\x41\x43\x45\x47\x49\x4b\x4d]\xf9)\x00[\x20-\x2e]")
_BY_CHANCE = 2  # matches in a MiB of data
_MOST_FILES = 8  # more than this are searched by name only, unless the board was named


@attrs.frozen
class _First:
    """What holds the header: one file, or an even and an odd one."""

    members: tuple[Member, ...]
    data: bytes  # in 68000 byte order, with the header's MiB first
    swapped: bool = False


def load(container: Container, request: Request) -> Image | None:
    if (first := _find_first(container, thorough=request.board is not None)) is None:
        if request.board is None:
            return None
        raise RomError(
            f"{container.given} has no Neo Geo header in any byte order, at 0x100 or 0x100100",
            "Give the P1 file or its set. An encrypted program must be decrypted first.",
        )
    rest = _following(container, first)
    rom, gap = first.data, Range(_MIB, _MIB)
    for member in rest:
        if len(rom) < _MIB and (len(rom) + member.size > _MIB or ".sp" in member.name):
            rom, gap = rom.ljust(_MIB, _FILLER), Range(len(rom), _MIB)  # it lies in the window
        rom += swapped(member.read()) if first.swapped else member.read()
    if odd := [member.label for member in (*first.members, *rest) if member.size % 2]:
        raise RomError(f"{some(odd)} ends inside a word", "Copy it again.")

    program = _program(rom, gap)
    digest = hashlib.sha256(program.data + rom[2 * _MIB :]).hexdigest()
    sources = tuple(dict.fromkeys([container.path, *(m.container.path for m in first.members)]))
    findings = tuple(_findings(container, first, rom))
    moved = program.data != first.members[0].read()
    return Image(
        container.name, "neogeo", program, digest, sources, findings=findings, rearranged=moved
    )


def _number(name: str) -> int | None:
    numbers = _NUMBER.findall(name)
    return int(numbers[-1]) if numbers else None


def _find_first(container: Container, *, thorough: bool) -> _First | None:
    members = [m for m in container.members if HEADER.end <= m.size <= BUS_MASK + 1]
    found = _firsts([member for member in members if _number(member.name)])
    if not found and (thorough or len(members) <= _MOST_FILES):
        found = _firsts(members)
    if not found and container.is_file and members and any(_lanes(members[0].read())):
        found = [f for f in _firsts([*members, *partners(container)]) if members[0] in f.members]
        if not found:
            raise RomError(
                f"{container.given} holds every second byte of a Neo Geo program",
                "Put the file with the other bytes beside it.",
            )
    if found[1:]:
        names = some([" with ".join(m.entry.path for m in first.members) for first in found])
        raise RomError(
            f"{container.given} could be several Neo Geo programs: {names}",
            "Put the files of one in a folder. If one is a patch ROM, lay it over P1 first.",
        )
    return found[0] if found else None


def _lanes(data: bytes) -> tuple[bool, bool]:
    """Does it hold the header's even bytes, or its odd ones?"""
    return data.startswith(_MARK[0::2], _MARK_AT // 2), data.startswith(_MARK[1:7:2], _MARK_AT // 2)


def _firsts(members: Sequence[Member]) -> list[_First]:
    found = []
    evens: dict[Member, bytes] = {}
    odds: dict[Member, bytes] = {}
    for member in members:
        stored = member.read()
        for at in (0, _MIB) if len(stored) == 2 * _MIB else (0,):
            mark = stored[at + _MARK_AT : at + _MARK_AT + len(_MARK)]
            if turned := swapped(mark).startswith(_MARK[:7]):
                stored = swapped(stored)
            if turned or mark.startswith(_MARK[:7]):
                found.append(_First((member,), stored[at:] + stored[:at], turned))
                break
        for lane, holds in zip((evens, odds), _lanes(stored), strict=True):
            if holds:
                lane[member] = stored
    pairs = ((even, odd) for even in evens for odd in odds if even.size == odd.size)
    return found + [_First((a, b), interleaved(evens[a], odds[b])) for a, b in pairs]


def _following(container: Container, first: _First) -> list[Member]:
    """P2, P3 and so on. Only their names say what they are."""
    rest = [m for m in container.members if _number(m.name) and m not in first.members]
    rest.sort(key=lambda member: _number(member.name) or 0)
    names = some([member.entry.path for member in rest])
    if rest and first.members[1:]:
        raise RomError(
            f"{container.given} has an even and an odd file, and nothing shows how {names} follow",
            "Join the program's files into one.",
        )
    if [_number(member.name) for member in rest] != list(range(2, 2 + len(rest))):
        raise RomError(
            f"the numbers of {names} do not show how they follow {first.members[0].label}",
            "Name the program's further files .p2, .p3 and so on, and take out any others.",
        )
    return rest


def _program(rom: bytes, gap: Range) -> Program:
    data, holes = rom[:_MIB], merged([gap, Range(_MIB, WINDOW.start)] if rom[_MIB:] else [])
    if holes:
        data = data.ljust(WINDOW.start, _FILLER) + rom[_MIB : 2 * _MIB]
    program = Program(data, data, has_vectors=True, ram=RAM, holes=holes, reserved_ram=(_BIOS_RAM,))

    # The header's jumps and pointers are not reserved, so that they are followed and rebased.
    jumps = [Range(at, at + _JUMP_SIZES.get(program.number(at, 2, "data"), 0)) for at in _JUMPS]
    targets = {at: program.number(at, 4, "data") for at in _POINTERS}
    pointers = [Range(at, at + 4) for at, to in targets.items() if to and program.holds(to)]
    return attrs.evolve(
        program,
        reserved=(*without([HEADER], [*jumps, *pointers]), *holes),
        entries=tuple(jump.start for jump in jumps if jump.size),
    )


def _findings(container: Container, first: _First, rom: bytes) -> Iterator[Finding]:
    if (size := len(rom)) > 2 * _MIB:
        yield Finding(
            "banks_left_out",
            "review",
            str(WINDOW),
            f"Only the first bank is loaded here. The other {size - 2 * _MIB:,} bytes are not "
            "examined, and what they refer to is not known.",
            "Load another bank as a raw image at 0x200000, and reserve what it uses with hints.",
        )
    if container.is_file and not first.members[1:]:
        game = re.split(r"[-_.]", container.name.lower())[0]
        names = (path.name for path in container.neighbours())
        if more := [n for n in names if n.lower().startswith(game) and _number(n.lower()) == 2]:
            yield Finding(
                "files_left_out",
                "review",
                container.name,
                f"{some(more)} lies beside it, and is not loaded.",
                "If it is part of this program, give the folder or archive that holds both.",
            )
            return
    if size > _MIB:  # a file is loaded in the window
        return
    uses = [found.start() for found in _INTO_WINDOW.finditer(rom) if found.start() % 2 == 0]
    if len(uses) > _BY_CHANCE:
        yield Finding(
            "files_left_out",
            "review",
            container.name,
            f"The program names addresses in {WINDOW} {len(uses):,} times, first at "
            f"{uses[0]:#08x}, and no file is loaded there. What that file refers to is not known.",
            "Add the set's P2 file.",
        )
