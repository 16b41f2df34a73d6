"""Loading a CPS-2 set, stock or enlarged."""

import functools
import hashlib
from collections.abc import Mapping

import attrs

from port.boards.cps2.catalogue import QSOUND_NAME, QSOUND_SIZE, catalogue
from port.boards.cps2.cipher import ROM_SPACE, decrypt
from port.boards.cps2.key import decode_key
from port.boards.cps2.numbering import DECLARE, extra_files, infer_layout
from port.boards.cps2.regions import SetGraphics, join_region
from port.boards.raw import VECTORS
from port.boards.request import Request
from port.core.errors import RomError
from port.core.ranges import Range, merged, without
from port.core.words import some
from port.rom.choose import choose_set
from port.rom.containers import Container, Member
from port.rom.finder import Finder
from port.rom.image import Image, Program
from port.rom.layout import Layout, Region
from port.rom.romset import RomSet

_MIB = 1 << 20
_QSOUND_CHECKSUM = (QSOUND_SIZE, 0xD6CF5EF5)


@attrs.frozen
class _Board:
    sizes: Mapping[Region, int]
    unmapped: tuple[Range, ...] = ()  # addresses at which a program file cannot be read


_BOARDS = {
    "cps2": _Board({"program": 4 * _MIB, "graphics": 32 * _MIB}),
    "cps2-turbo": _Board({"program": 6 * _MIB, "graphics": 64 * _MIB}),
    # WIDE's own sets stop at 48 MiB, but its 19-bit tile numbers reach 64.
    "cps2-wide": _Board({"program": 6 * _MIB, "graphics": 64 * _MIB}, (Range(0x400000, 0x400010),)),
    "cps2x": _Board(
        {"program": 0xFF0000, "graphics": 128 * _MIB},
        (Range(0x400000, 0x410000), Range(0x5D0000, 0x710000), Range(0x800000, 0x930000)),
    ),
}
_ENLARGED = f"If it is an enlarged set, use --board cps2-turbo, cps2-wide or cps2x, or {DECLARE}."


def program_space(board: str) -> tuple[Range, ...]:
    """The addresses at which this board can read a program file."""
    return tuple(without([Range(0, _BOARDS[board].sizes["program"])], _BOARDS[board].unmapped))


def load(container: Container, request: Request) -> Image | None:
    if container.is_file and request.board is None and request.set is None:
        return None
    if (found := _bind(container, request)) is None:
        return None
    layout = found.layout
    _check_board(container, layout)
    if carried := qsound_member(container):
        found = attrs.evolve(found, carried={QSOUND_NAME: carried})
    program, key_file = Program.plain(b""), None
    needed = (*layout.parts("program"), *layout.parts("key"))
    if not (request.allow_missing and found.missing(needed)):
        program, key_file = program_of(found)
    return Image(
        name=container.name,
        board=layout.board,
        program=program,
        sha256=hashlib.sha256(program.data).hexdigest(),
        sources=found.sources,
        graphics=SetGraphics(found),
        # Without checksums, so that it also loads a modified copy of this set.
        layout=attrs.evolve(layout, files=tuple(attrs.evolve(p, crc32=None) for p in layout.files)),
        key=key_file,
        identity=functools.cache(found.identity),
        files=found,
    )


def qsound_member(container: Container) -> Member | None:
    named = (m for m in container.members if m.name == QSOUND_NAME)
    alike = (m for m in container.members if m.size == QSOUND_SIZE)
    return next(named, None) or next((m for m in alike if m.checksum == _QSOUND_CHECKSUM), None)


def _bind(container: Container, request: Request) -> RomSet | None:
    if request.layout:
        return _declared(container, request, request.layout)
    choice = choose_set(container, catalogue(), request.set)
    if choice is None and request.board is None:
        return None
    finder = Finder(container, catalogue(), choice.known if choice else None)
    if choice and choice.known.refusal:
        raise RomError(
            f"{container.given} is {choice.known.name}, {choice.known.refusal}",
            f"That cannot be loaded; use {choice.known.family}.",
        )
    listed = choice.known.layout if choice else None
    layout = infer_layout(finder, listed, request.board) if request.board else listed
    assert layout is not None
    if choice and layout.board == "cps2":
        _refuse_enlarged(finder, layout, choice.known.name)
    stock = listed is not None and layout.files == listed.files
    return RomSet(layout, finder, choice, "catalogue" if stock else "numbering")


def _declared(container: Container, request: Request, layout: Layout) -> RomSet:
    """The catalogue still says which game it is, and so where a parent may be."""
    if not layout.parts("program") or len(layout.parts("key")) != 1:
        raise RomError(
            f"the layout of {container.given} needs a program file and exactly one key file",
            "For a program that is not encrypted, use a key of twenty FF bytes.",
        )
    choice = choose_set(container, catalogue(), request.set)
    pins = frozenset(part.name for part in layout.files if part.crc32 is not None)
    finder = Finder(container, catalogue(), choice.known if choice else None, pins)
    layout = attrs.evolve(layout, board=request.board or layout.board)
    if choice:  # files that keep their catalogued name can be compared, and found by hash
        listed = {part.name: part.crc32 for part in choice.known.files}
        files = (
            part if part.name in pins else attrs.evolve(part, crc32=listed.get(part.name.lower()))
            for part in layout.files
        )
        layout = attrs.evolve(layout, files=tuple(files))
    return RomSet(layout, finder, choice, "declaration")


def _refuse_enlarged(finder: Finder, layout: Layout, name: str) -> None:
    """Loading the stock part of an enlarged set would give wrong answers without a word."""
    for part in (*layout.parts("program"), *layout.parts("graphics")):
        member = finder.peek(part)
        if member and member.size > part.size:
            found = finder.find(part)
            if found is None or found.member is member:
                raise RomError(
                    f"{member.label} has {member.size:,} bytes, but {name} has {part.size:,} there",
                    _ENLARGED,
                )
    if extra := extra_files(finder, layout.files):
        raise RomError(
            f"{name} has no place for {some([member.label for member in extra])}",
            f"{_ENLARGED} If they fit a stock board, use --board cps2.",
        )


def _check_board(container: Container, layout: Layout) -> None:
    for region, most in _BOARDS[layout.board].sizes.items():
        if (size := layout.size(region)) > most:
            able = [name for name, board in _BOARDS.items() if board.sizes[region] >= size]
            raise RomError(
                f"{container.given} has {size / _MIB:g} MiB of {region}, but a {layout.board} "
                f"board holds {most / _MIB:g}",
                f"Use --board {' or '.join(able)}, or {DECLARE} with that board."
                if able
                else "No known board holds that much; check the files' sizes.",
            )


def program_of(found: RomSet) -> tuple[Program, bytes]:
    """The program in both views, and the key file."""
    layout = found.layout
    files, (name,) = found.read(layout.names("program", "key")), layout.names("key")
    key, data = decode_key(files[name], name), join_region(layout, "program", files)
    if len(data) % 2:
        raise RomError("the layout's program files end inside a word", "Correct their sizes.")
    limit = None if key.limit is None else min(key.limit, ROM_SPACE, len(data))
    whole = Range(0, len(data))
    reserved = [VECTORS, *_BOARDS[layout.board].unmapped]
    reserved += without([whole], [Range(p.start, p.end) for p in layout.parts("program")])
    if limit is not None:
        reserved.append(Range(limit, limit + 2))  # emulators disagree on this word
    inside = (Range(r.start, min(r.end, whole.end)) for r in reserved if r.start < whole.end)
    return Program(data, decrypt(data, key), 0, limit, True, merged(inside)), files[name]
