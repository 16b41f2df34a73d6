"""Keep the host's own tests of its ROM passing, or ask."""

from collections.abc import Sequence

from port.boards import megadrive
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.plan.apply import stored_program
from port.plan.draft import Draft
from port.plan.model import Blocked
from port.space.checksum_loops import Checksum, Stored, find_checksums

_HEADER = Stored(megadrive.CHECKSUM.start, 2, "data")


def keep_checksums(draft: Draft) -> None:
    """The last step that writes. What it cannot put right is a review."""
    if not any(draft.edits):
        return
    host = draft.host
    sums = host.analysis("checksums", tuple[Checksum, ...], lambda: find_checksums(host.survey))
    if draft.host.image.board == "megadrive":
        sums = _beside_header(draft, sums)
    for found in sums:
        if found.exact and not _holds(draft, found):
            with draft.step(_purpose(found)):
                _repair(draft, found, sums)
    for found in sums:
        if not _holds(draft, found):
            draft.report(_question(draft, found))


def _purpose(found: Checksum) -> str:
    return f"checksum@{found.loop:06x}"


def _built(draft: Draft) -> bytes:
    return stored_program(draft.host.image, list(draft.edits))


def _holds(draft: Draft, found: Checksum) -> bool:
    if not found.exact:
        return not draft.edits.under(found.covers)
    program, stored = draft.host.program, found.stored
    now = found.of(_built(draft), program.base)
    if stored is None:
        return now == found.of(program.data, program.base)
    return now == int.from_bytes(draft.read(stored.at, stored.size, stored.view))


def _repair(draft: Draft, found: Checksum, every: Sequence[Checksum]) -> None:
    """Store the new sum. Where that would change the sum, make up the difference in free space."""
    program, stored, purpose = draft.host.program, found.stored, _purpose(found)
    old, new = (found.of(data, program.base) for data in (program.data, _built(draft)))
    kept = Range(stored.at, stored.at + stored.size) if stored else Range(0, 0)
    if draft.edits.under(kept) and kept.size:
        return  # the config's own value
    if stored and stored.size == found.width and not any(c.covers.overlaps(kept) for c in every):
        draft.patch(purpose, stored.at, new.to_bytes(stored.size), stored.view)
        how = f"Its sum at {hex_address(stored.at)} changes from {old:#x} to {new:#x}."
    elif found.item == found.width:
        try:
            size, phase = found.item, found.covers.start % found.item
            at = draft.allocate(purpose, size, align=size, phase=phase, within=found.covers)
        except Blocked:
            return
        value = int.from_bytes(program.read(at, size, "data"))
        change = old - new if found.operation == "add" else new - old
        value = value ^ old ^ new if found.operation == "eor" else value + change
        draft.write(purpose, at, (value % (1 << 8 * size)).to_bytes(size))
        how = f"A value at {hex_address(at)} keeps its sum as it was."
    else:
        return
    message = f"The host sums {found.covers} here. {how}"
    draft.report(Finding("checksum_repaired", "note", hex_address(found.loop), message, ""))


def _question(draft: Draft, found: Checksum) -> Finding:
    changed = next(iter(draft.edits.under(found.covers) or draft.edits))
    reads = "sums" if found.exact else "may sum"
    return Finding(
        "checksum_wrong",
        "review",
        hex_address(found.loop),
        f"The host's loop here {reads} {found.covers}, which {changed.purpose} changes. The sum "
        "cannot be repaired for certain, so the game's ROM test may fail.",
        "Patch the sum that it expects, or the test, and then accept this.",
    )


def _beside_header(draft: Draft, sums: Sequence[Checksum]) -> tuple[Checksum, ...]:
    """Those that the build does not serve by setting the header's checksum in the usual way."""
    host = draft.host.program.data
    is_right = megadrive.right_checksum(host, host) == megadrive.field(host, megadrive.CHECKSUM)

    def is_usual(found: Checksum) -> bool:
        starts = found.covers.start == megadrive.HEADER.end
        ends = found.covers.end == megadrive.stated_end(host)
        return starts and ends if found.exact else starts or is_right

    rest = tuple(found for found in sums if found.stored != _HEADER or not is_usual(found))
    edits, built = draft.edits.under(megadrive.CHECKSUM), _built(draft)
    right, given = megadrive.right_checksum(host, built), megadrive.field(built, megadrive.CHECKSUM)
    if own := next((found for found in rest if found.stored == _HEADER), None):
        if not edits and (_holds(draft, own) or not own.exact):  # so that the build leaves it
            draft.patch(_purpose(own), _HEADER.at, given.to_bytes(2))
    elif edits and given != right:
        message = f"{edits[0].purpose} makes it {given:04x}, and the words sum to {right:04x}."
        remedy = "Drop that edit, and the build sets it."
        draft.report(Finding("checksum_wrong", "review", hex_address(_HEADER.at), message, remedy))
    return rest
