"""Write trampolines into a draft, with the source of each byte that comes from the host."""

import attrs

from port.core.ranges import Range, clipped
from port.m68k.decode import Instruction
from port.m68k.encode import slot_of
from port.m68k.forms import Mode
from port.plan.draft import Draft
from port.plan.model import CopiedFrom
from port.plan.step_notes import CopiedBytes
from port.relocate.allocator import largest
from port.relocate.trampoline import StubPart, Trampoline, fetched_words
from port.rom.image import View


def source_at(draft: Draft, address: int, view: View) -> CopiedFrom | None:
    """Where this byte of the build came from."""
    for edit in draft.edits.under(Range(address, address + 1)):
        skip = address - edit.address
        return edit.source and attrs.evolve(edit.source, start=edit.source.start + skip)
    return CopiedFrom(draft.config.host, address, view)


def has_room(draft: Draft, size: int, window: Range) -> bool:
    """Is there free space for this much code in `window`?"""
    return largest(clipped(draft.free(code=True), window)) >= size


def move_into(
    draft: Draft, stub: Trampoline, instruction: Instruction, code: bytes, *, is_last: bool
) -> None:
    """Displace an instruction of the host. An encrypted constant that it reads is copied."""
    program, literal = draft.host.program, None
    words = fetched_words(instruction)
    if words and program.has_two_views(words.start):
        literal = StubPart(draft.read(words.start, words.size, "opcode"), words.start)
    # An index may lead anywhere, whatever its base is.
    keep_view = slot_of(instruction, Mode.PC_INDEX) is not None
    stub.move(instruction, code, keep_view=keep_view, literal=literal, is_last=is_last)


def write_stub(draft: Draft, purpose: str, at: int, pieces: list[StubPart]) -> None:
    """Call this before the displaced instructions are patched over."""
    for data, origin, is_literal in pieces:
        source = None if origin is None else source_at(draft, origin, "opcode")
        if is_literal and origin is not None:  # later edits of the original go to the copy too
            source = CopiedFrom(draft.config.host, origin, "opcode")
            same, since = (Range(origin, origin + len(data)),), len(draft.edits.patches)
            draft.copies.append(CopiedBytes(purpose, "opcode", at - origin, since, same))
        draft.write(purpose, at, data, "opcode", source=source)
        at += len(data)
