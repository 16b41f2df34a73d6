"""A fighter's bytes while they are being rewritten, still by their addresses in the donor."""

import bisect
from collections.abc import Iterator

from port.core.ranges import Range, merged, without
from port.rom.image import Program, View
from port.study.fighter.model import Study


class Copy:
    """Each byte is as the 68000 reads it."""

    def __init__(self, program: Program, study: Study) -> None:
        self.blocks = study.blocks
        self._starts = [block.start for block in study.blocks]
        self._bytes = [bytearray(program.read(b.start, b.size, "data")) for b in study.blocks]
        decrypted = merged(study.decrypted)
        spans: list[tuple[Range, View]] = [(span, "opcode") for span in decrypted]
        spans += ((span, "data") for span in without(study.blocks, decrypted))
        self._stretches = sorted(spans)
        for span in decrypted:
            self.put(span.start, program.read(span.start, span.size, "opcode"))

    def block_at(self, address: int) -> int | None:
        index = bisect.bisect(self._starts, address) - 1
        return index if index >= 0 and address < self.blocks[index].end else None

    def covers(self, address: int, size: int) -> bool:
        index = self.block_at(address)
        return index is not None and address + size <= self.blocks[index].end

    def get(self, address: int, size: int) -> bytes:
        data, at = self._find(address)
        return bytes(data[at : at + size])

    def put(self, address: int, new: bytes) -> None:
        """What lies past the block's end is dropped: a cut value has been reported already."""
        data, at = self._find(address)
        data[at : at + len(new)] = new[: len(data) - at]

    def view(self, address: int) -> View:
        index = bisect.bisect(self._stretches, address, key=lambda pair: pair[0].start) - 1
        return self._stretches[index][1]

    def stretches(self, block: int) -> Iterator[tuple[Range, View]]:
        span, key = self.blocks[block], lambda pair: pair[0].start
        first, last = (
            bisect.bisect_left(self._stretches, e, key=key) for e in (span.start, span.end)
        )
        return iter(self._stretches[first:last])

    def _find(self, address: int) -> tuple[bytearray, int]:
        index = bisect.bisect(self._starts, address) - 1
        return self._bytes[index], address - self._starts[index]
