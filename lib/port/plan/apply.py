"""Apply a plan's edits to the host's program."""

from collections.abc import Sequence

from port.boards.cps2.cipher import store
from port.boards.cps2.key import decode_key
from port.core.ranges import Range, merged
from port.plan.model import Edit
from port.rom.image import Image


def stored_program(image: Image, edits: Sequence[Edit]) -> bytes:
    """As stored, in 68000 byte order: each edit is encrypted or not, as its view needs."""
    program, base = image.program, image.program.base
    plain = bytearray(program.data)
    if image.key is None or program.limit is None:
        words: tuple[Range, ...] = ()
    else:
        # The cipher works on whole words, so an edit of one byte takes its neighbour along.
        spans = (edit.range for edit in edits if edit.view == "opcode")
        words = merged(Range(span.start & ~1, (span.end + 1) & ~1) for span in spans)
    for span in words:
        plain[span.start - base : span.end - base] = program.read(span.start, span.size, "opcode")
    for edit in edits:
        plain[edit.address - base : edit.range.end - base] = edit.data
    if image.key is None or not words:
        return bytes(plain)
    return store(bytes(plain), decode_key(image.key), words, base)
