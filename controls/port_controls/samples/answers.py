"""The right answers about a sample game. An owner is a fighter's id, or None for the engine."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

from port.core.ranges import Range, merged, without
from port.games.records import IdTable, RowKind
from port.rom.image import View

Owner = int | None


@frozen
class Owned:
    name: str
    range: Range
    kind: Literal["code", "data", "jump_table", "id_table"]
    view: View
    owner: Owner


@frozen
class Function:
    name: str  # an engine routine has the same name in both games
    address: int
    code: tuple[Range, ...]  # without the tables and strings that interrupt it
    owner: Owner


@frozen
class JumpTable:
    name: str
    range: Range
    format: str  # word_offset, byte_offset, long_pointer or branch_ladder
    view: View
    targets: tuple[int, ...]
    owner: Owner


@frozen
class Row:
    id: int
    address: int
    data: bytes  # as its reader sees it
    target: int | None  # where a pointer or an offset leads
    owner: int  # whose code, data or value it holds

    @property
    def aliases(self) -> int | None:
        return None if self.owner == self.id else self.owner


@frozen
class Table:
    """A table indexed by id."""

    name: str
    address: int
    stride: int  # from one fighter's row to the next
    kind: RowKind
    view: View
    reader: int  # the instruction that reads a row, or takes its address
    rows: tuple[Row, ...]
    owner: Owner  # of the table's own bytes

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def range(self) -> Range:
        return Range(self.address, self.address + self.stride * self.count)

    def declared(self, record: str | None = None) -> IdTable:
        """As a plugin that knew all about it would declare it."""
        place = (self.name, self.address, self.stride, self.kind, self.view)
        return IdTable(*place, count=self.count, record=record, reader=self.reader)


@frozen
class Relocation:
    """A place that the linker filled in. Relative references within a section leave none."""

    address: int  # of the operand
    size: int
    relative: bool
    target: int


@frozen
class Trap:
    kind: str
    address: int  # of the instruction or datum
    detail: str
    owner: Owner


@frozen(repr=False)
class Truth:
    size: int
    instructions: Mapping[int, int]  # the length of each, by address
    functions: Mapping[str, Function]
    jump_tables: Mapping[str, JumpTable]
    id_tables: Mapping[str, Table]
    relocations: tuple[Relocation, ...]
    owned: tuple[Owned, ...]  # in address order
    symbols: Mapping[str, int]
    fields: Mapping[str, int]  # offsets in the object struct
    globals: Mapping[str, int]  # addresses in RAM
    traps: tuple[Trap, ...]
    # Tiles are no business of the linker's: these come from the packing of the art.
    tiles: Mapping[Owner, frozenset[int]] = field(kw_only=True)
    scroll_tiles: frozenset[int] = field(kw_only=True)

    @property
    def padding(self) -> tuple[Range, ...]:
        """What nothing owns. It includes the word at the key's limit."""
        return without([Range(0, self.size)], (piece.range for piece in self.owned))

    def footprint(self, owner: Owner) -> tuple[Range, ...]:
        return merged(piece.range for piece in self.owned if piece.owner == owner)

    def at(self, address: int) -> Owned | None:
        return next((piece for piece in self.owned if address in piece.range), None)
