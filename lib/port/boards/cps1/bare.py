"""CPS-1 program files that no catalogue lists. Only the vectors show their byte order."""

import re
from collections.abc import Iterator, Sequence

from port.boards.raw import starts_with_vectors
from port.boards.words import interleaved, partners, swapped
from port.core.address import BUS_MASK
from port.core.errors import RomError
from port.core.result import Finding
from port.core.words import some
from port.rom.containers import Container, Member

ROM_SPACE = 0x400000
_RTS = b"\x4e\x75"
_NAME_THEM = (
    "Give only the program's files, named so that they sort in order of address, with each even "
    "file next to its odd one. Files of different forms must be joined first."
)


def join_bare(container: Container) -> tuple[bytes, Sequence[Member], tuple[Finding, ...]]:
    """The program, the files that it is made of, and what was assumed about them."""
    members = sorted(container.members, key=_natural)
    if (size := sum(member.size for member in members)) > ROM_SPACE:
        raise RomError(
            f"{container.given} is no listed CPS-1 set, and its {size:,} bytes exceed a program's "
            f"{ROM_SPACE:,}",
            _NAME_THEM,
        )
    found = [(form, data, members) for form, data in _readings(members)]
    if not any(_RTS in data for _, data, _ in found):  # one half of a pair has no whole opcodes
        for other in partners(container):
            pair = [*members, other]
            found += [(form, data, pair) for form, data in _readings(pair) if "even" in form]
    scores = [_likeness(data) for _, data, _ in found]
    best = [reading for reading, score in zip(found, scores, strict=True) if score == max(scores)]
    if len(best) != 1:
        raise RomError(
            f"{container.given} is no listed CPS-1 set, and "
            + ("its byte order is not clear" if best else "it starts with no 68000 vector table"),
            f"{_NAME_THEM} For a part of a program, use --board raw --base ADDR.",
        )
    ((form, data, members),) = best
    if len(members) == 1:
        return data, members, ()
    names = some([member.entry.path for member in members], 16)
    message = f"Its files were joined in this order, {form}: {names}."
    # The vectors show which of two files is first. The order of more rests on their names.
    proved = len(members) == 2
    remedy = "Nothing." if proved else "Check the order, and give the program as one joined file."
    remedy += "" if proved else " If this order is right, `portkernel dump` writes that file."
    note = Finding(
        "layout_inferred", "note" if proved else "review", container.name, message, remedy
    )
    return data, members, (note,)


def _natural(member: Member) -> list[str]:
    return [part.zfill(16) for part in re.split(r"(\d+)", member.name)]


def _readings(members: Sequence[Member]) -> Iterator[tuple[str, bytes]]:
    files = [member.read() for member in members]
    forms = {}
    if not any(len(file) % 2 for file in files):
        forms = {"big-endian": (whole := b"".join(files)), "word-swapped": swapped(whole)}
    if list(map(len, files[0::2])) == list(map(len, files[1::2])):
        paired = b"".join(map(interleaved, files[0::2], files[1::2]))
        forms |= {"even then odd": paired, "odd then even": swapped(paired)}
    return ((form, data) for form, data in forms.items() if starts_with_vectors(data))


def _likeness(data: bytes) -> tuple[int, bool]:
    """Small addresses can look right in either order. Code and the stack's place do not."""
    returns = sum(found.start() % 2 == 0 for found in re.finditer(_RTS, data))
    return returns, int.from_bytes(data[:4]) & BUS_MASK >= 0xFF0000
