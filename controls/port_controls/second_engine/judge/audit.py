"""The built program against the linker: each of the fighter's statements, as a relink has it."""

import itertools
import re
from collections.abc import Iterator

from attrs import frozen

from port.core.address import hex_address
from port.core.ranges import Range
from port.plan.model import Plan
from port.rom.image import Program, View
from port_controls.second_engine.generator.truth import Item
from port_controls.second_engine.pair import Pair

# These have more than one right form, so only playing can judge them.
_LEFT_TO_PLAY = {"id_row", "bit_set", "tile_code", "bank", "branch_out"}
# Dead code need not come, and what an offset leads to is placed with its table.
_NOT_MOVED_WITH_IT = {"dead", "row_data"}
_TABLE_HEAD = 32  # bytes by which a copy of the host's table of projectiles is known


@frozen
class Audit:
    checked: int
    faults: tuple[str, ...]


def audit(pair: Pair, plan: Plan, built: Program) -> Audit:
    """The plan only says where the bytes went."""
    truth, auditor = pair.donor.truth, _Auditor(pair, plan, built)
    portrait = truth.extent(f"{pair.fighter}_portrait")
    items = [item for item in truth.owned_by(pair.fighter) if item.address not in portrait]
    faults = ((item, auditor.fault(item)) for item in items)
    return Audit(
        len(items),
        tuple(
            f"{hex_address(item.address)} in {truth.label_at(item.address)[0]}, "
            f"`{item.text[:40]}`: {fault}"
            for item, fault in faults
            if fault
        ),
    )


def _blocks(plan: Plan, donor: str) -> list[tuple[Range, int]]:
    """The donor's ranges that were copied, and how far. What was patched in one has no source."""
    copies = [
        (edit.source.start - edit.address, edit)
        for edit in plan.edits
        if edit.source and edit.source.set == donor and edit.purpose.startswith("fighters")
    ]
    blocks = []
    for back, run in itertools.groupby(copies, key=lambda copy: copy[0]):
        edits = [edit for _, edit in run]
        blocks.append((Range(edits[0].address + back, edits[-1].range.end + back), -back))
    return blocks


class _Auditor:
    def __init__(self, pair: Pair, plan: Plan, built: Program) -> None:
        self.pair, self.truth = pair, pair.donor.truth
        views: tuple[View, ...] = ("opcode", "data")
        self.views = {view: built.read(0, len(pair.host.plain), view) for view in views}
        self.blocks = _blocks(plan, pair.donor.side.set_name)
        self.translated = bytearray(pair.donor.plain)
        for address, word in self.truth.translated:
            self.translated[address : address + 2] = word.to_bytes(2)

    def placed(self, address: int) -> int | None:
        return next((address + shift for span, shift in self.blocks if address in span), None)

    def fault(self, item: Item) -> str | None:
        if _NOT_MOVED_WITH_IT.intersection(item.tags):
            return None
        if (at := self.placed(item.address)) is None:
            return "left behind"
        if _LEFT_TO_PLAY.intersection(item.tags):
            return None
        got = self.views[item.view][at : at + item.size]
        want = self.translated[item.address : item.range.end]
        if "watchdog" in item.tags:
            host = self.pair.host.truth.tagged("watchdog")[0].range
            want[:] = self.pair.host.plain[host.start : host.end]
        elif "id_test" in item.tags and want[3] == self.pair.donor_id:
            want[3] = self.pair.host_id
        elif "type_store" in item.tags:
            index = 4 if "in_long" in item.tags else 3
            if not self._installed(want[index], got[index]):
                return f"type {got[index]} does not lead to its handler"
            want[index] = got[index]
        for offset in range(0, item.size, 2):
            if pointer := self.truth.pointers.get(item.address + offset):
                size = min(pointer.size, 3)  # the top byte of a long must stay as it is
                operand = slice(offset + pointer.size - size, offset + pointer.size)
                right = self._relocated(pointer.target, int.from_bytes(got[operand]))
                if right is None:
                    return f"{self.truth.label_at(pointer.target)[0]} is not in the build"
                want[operand] = right.to_bytes(4)[-size:]
        return None if got == want else f"{got.hex()} instead of {want.hex()}"

    def _relocated(self, target: int, built: int) -> int | None:
        item = self.truth.item_at(target)
        if "places" in item.tags:  # any copy of the same coordinates will do
            places = self.pair.donor.plain[target : item.range.end]
            if self.views["data"].startswith(places, built):
                return built
        return self.placed(target) or self.pair.twin(target)

    def _installed(self, donor_type: int, built_type: int) -> bool:
        handler = self.placed(self.truth.pointers[self._entry(donor_type)].target)
        entries = (table + 4 * built_type for table in self._shot_tables())
        opcodes = self.views["opcode"]
        return any(int.from_bytes(opcodes[at : at + 4]) == handler for at in entries)

    def _entry(self, donor_type: int) -> int:
        return self.truth.labels["shot_types"] + 4 * donor_type

    def _shot_tables(self) -> Iterator[int]:
        start = self.pair.host.truth.labels["shot_types"]
        head = self.pair.host.plain[start : start + _TABLE_HEAD]
        return (found.start() for found in re.finditer(re.escape(head), self.views["opcode"]))
