"""Cached records of a newcomer's type numbers and the jump tables that they index."""

from typing import Literal

import attrs

from port.core.address import Address, hex_address
from port.rom.image import View
from port.study.tables.model import Table


@attrs.frozen
class NumberSite:
    """A place in the fighter that holds a number."""

    at: Address  # the instruction, or the value in data
    byte: Address | None  # that holds it; None if it is there in another form
    view: View
    sure: bool  # it is meant for this table
    role: Literal["store", "test", "data"]
    scale: int = 1  # it holds the number times this, as an offset into the table
    size: int = 1  # bytes that may be written, up to and including `byte`
    also: Address | None = None  # an instruction that uses the same value as something else


@attrs.frozen
class NumberRead:
    """A use of the number that cannot be rewritten."""

    at: Address
    what: str  # that it does, as words that the field's name can follow
    # Two sets of numbers, as bits. It goes wrong if each has one whose meaning changes.
    sides: tuple[int, ...] = (-1, -1)


@attrs.frozen
class TypeNumber:
    """A number that selects an entry of one of the engine's jump tables."""

    donor: Address  # the table
    number: int
    entry: int
    handler: Address
    twin: Address | None  # the handler's, in the host
    guess: Address | None  # the likeliest, if that is not settled
    differs: bool  # the twin has other constants or instructions
    sites: tuple[NumberSite, ...]  # none if the fighter is not seen to use it
    certain: bool  # the fighter surely stores or tests it, and it stands for the handler
    sole: bool  # nobody else is seen to store it
    is_own: bool  # the handler moves with the fighter
    nearby: bool  # the handler moves only because it lies among the fighter's code
    singled_out: tuple[Address, ...]  # where the donor's engine tests for it

    @property
    def key(self) -> str:
        return f'types."{hex_address(self.donor)}:{self.number:#04x}"'


@attrs.frozen
class TypeTable:
    """One of the host's."""

    table: Table
    numbers: tuple[int | None, ...]  # for each entry, also past the end: the number that picks it
    handlers: tuple[Address, ...]
    guarded: bool  # a test or mask keeps higher numbers away
    # Tables of data that the same field indexes, each with an instruction that reads it.
    others: tuple[tuple[Address, Address], ...]

    def entry(self, number: int) -> int | None:
        return self.numbers.index(number) if number in self.numbers else None

    def handler(self, number: int) -> int | None:
        entry = self.entry(number)
        return self.handlers[entry] if entry is not None and entry < len(self.handlers) else None

    def is_past_end(self, number: int) -> bool:
        return self.entry(number) is not None and self.handler(number) is None


@attrs.frozen
class TypePair:
    """A jump table of the donor's engine that the fighter may index."""

    donor: Address
    entries: int
    field: str | None  # or variable, that indexes it
    host: TypeTable | None
    uses: tuple[TypeNumber, ...]
    lost: Address | None  # where a number may come from the fighter, and could not be read
    unlike: int = 0  # the numbers that mean something else in the host, as bits
    reads: tuple[NumberRead, ...] = ()

    @property
    def indexed_by(self) -> str:
        return self.field or "a register"


@attrs.frozen
class TypeStudy:
    pairs: tuple[TypePair, ...] = ()
    # Tables that may be longer than they seem, each with an instruction that says so.
    cut_short: tuple[tuple[Address, Address], ...] = ()
