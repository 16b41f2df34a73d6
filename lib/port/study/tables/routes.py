"""Find the instructions that lead to a table, and how to redirect each to a copy of it."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from port.analysis.cfg import graph_of
from port.analysis.dataflow.forward_transfer import How, Start, Use
from port.analysis.results.xrefs import Form, Kind, Seen
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.masks import distinct
from port.core.ranges import Range
from port.fighters.discovery.model import Reader
from port.fighters.discovery.shapes import paths_of
from port.fighters.numbers.flow import plain_follower
from port.m68k.decode import SP, Instruction
from port.m68k.effects import effects
from port.m68k.encode import NOP, address_operand, load_through, slot_of
from port.m68k.forms import Access, Flow, Mode
from port.rom.image import View
from port.study.tables.model import RELATIVE, Routes, Spot, Table

_AROUND = 3  # instructions on each side, which make at least six bytes
_AHEAD = 16
_NAMING = (Kind.TABLE, Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.ANCHOR, Kind.POINTER)


class TableRouter:
    """A surveyed program, read instruction by instruction."""

    def __init__(self, rom: Rom) -> None:
        self.survey, self.program = rom.survey, rom.program
        self._graph, self.follower = graph_of(rom.survey), plain_follower(rom.survey)
        self._paths, refs = paths_of(rom), self.survey.references
        self._entries = distinct(np.append(refs.target, self.survey.functions))
        self._naming = refs.where(np.isin(refs.kind, _NAMING))

    def view_at(self, address: int) -> View:
        return "opcode" if self.survey.decrypted[address - self.program.base] else "data"

    def at(self, address: int) -> Instruction | None:
        return self._graph.at(address) if address in self._graph.starts else None

    def ahead(self, address: int) -> Iterator[Instruction]:
        """What follows the instruction at `address`, if no branch is taken."""
        run = itertools.islice(self._paths.ahead(address), _AHEAD + 1)
        for last, following in itertools.pairwise(run):
            if last.flow > Flow.BRANCH:
                return
            yield following

    def loads_through(self, adder: int) -> int:
        """How often `movea.l (aN),aN` follows the instruction that leaves a sum in aN."""
        instruction = self.at(adder)
        assert instruction
        load = load_through(instruction.operands[1].register)
        words = (self.program.read(each.address, 2, "opcode") for each in self.ahead(adder))
        return len(list(itertools.takewhile(load.__eq__, (w for w in words if w != NOP))))

    def spot(self, address: int) -> Spot:
        starts = self.survey.starts
        first = last = middle = int(starts.searchsorted(address))
        while middle - first < _AROUND and self._only_run_into(first):
            first -= 1
        while last - middle < _AROUND and self._only_run_into(last + 1):
            last += 1
        return Spot(address, tuple(starts[first : last + 1].tolist()))

    def _only_run_into(self, index: int) -> bool:
        graph, entries = self._graph, self._entries
        if not 0 < index < len(graph.flows):
            return False
        address = self.survey.starts.item(index)
        entered = address in entries[entries.searchsorted(address) :][:1]
        return bool(
            graph.onward[index - 1] and graph.flows[index - 1] <= Flow.BRANCH and not entered
        )

    def routes(
        self,
        table: Table,
        readers: Sequence[Reader] = (),
        users: Mapping[int, Collection[int]] | None = None,
    ) -> Routes:
        """`users` gives, for each instruction, the starts of all arrays that it names or reads."""
        span = Range(table.start, table.start + (table.count or table.room) * table.stride)
        sites = {reader.address for reader in readers}

        def alone(at: int) -> bool:
            return not set((users or {}).get(at, ())) - {table.start}

        def sole(at: int) -> bool:
            return alone(at) and self._names_only(at, span, sites)

        holders, sharers, adders, stuck = set[int](), set[int](), set[int](), []
        unfollowed: list[str] = []
        for reader in readers:
            own = [at for at in reader.names_table if sole(at)]
            if len(own) == len(reader.names_table):
                holders.update(own)
            elif not own and alone(reader.address) and self._can_shift(reader.address, table):
                sharers.add(reader.address)
            else:
                stuck.append(_shared(table, reader, users or {}))
            if table.kind == "data_offset":
                adders.update(found := self._adders(reader.address))
                bases = {at for adder in found for at in self._bases(adder)}
                holders |= bases
                if not (found and all(map(sole, bases))):
                    unfollowed.append(hex_address(reader.address))
        known = holders | {at for reader in readers for at in reader.names_table}
        others, pointers, left = self._others(table, known)
        if unfollowed:
            named = sorted((holders | set(others)) - {-1})
            is_plain = table.view == "data" and table.size == table.stride and not table.first_row
            is_plain &= not any(
                slot_of(self._graph.at(at), Mode.PC_INDEX) is not None for at in named
            )
            if is_plain and not (stuck or sharers or -1 in holders) and all(map(sole, named)):
                return Routes(
                    self._spots(set(named)), (), (), pointers, tuple(left), with_records=True
                )
            stuck.append(f"the offset read at {unfollowed[0]} is not followed")
        # A reader that is not understood would take the copy's offsets for the old ones.
        holders.update(at for at in others if sole(at) and table.kind != "data_offset")
        left += [at for at in others if at not in holders and alone(at)]
        if table.kind == "data_offset":
            pointers, left = ((), ()), [*left, *pointers[0], *pointers[1]]
        if table.kind == "code_offset" and not holders.issuperset(others):
            stuck.append("what its offsets count from serves other things too")
        if not (holders or sharers or any(pointers)):
            stuck.append("no instruction is known to name it")
        if stuck:
            return Routes(self._spots(holders - {-1}), self._spots(sharers), stuck=stuck[0])
        spots = self._spots(holders), self._spots(sharers), self._spots(adders)
        return Routes(*spots, pointers, tuple(sorted(left)))

    def _spots(self, addresses: set[int]) -> tuple[Spot, ...]:
        return tuple(map(self.spot, sorted(addresses)))

    def _others(
        self, table: Table, known: set[int]
    ) -> tuple[list[int], tuple[tuple[int, ...], ...], list[int]]:
        """What else names the first row: instructions; sure pointers, by view; doubtful ones."""
        row = table.row(table.first_row)
        refs = self._naming.into(row.start, row.end)
        stored = refs.kind == Kind.POINTER
        # An instruction that only takes an address from elsewhere does not hold it.
        held = ~stored & (refs.form != Form.IMPLIED)
        sure = stored & (refs.form == Form.LONG) & refs.proven
        pointers = tuple(
            tuple(sorted(set(refs.operand[sure & (refs.operand_view == view)].tolist())))
            for view in Seen
        )
        others = sorted(set(refs.source[held].tolist()) - known)
        return others, pointers, refs.operand[stored & ~sure].tolist()

    def _names_only(self, address: int, span: Range, readers: Collection[int]) -> bool:
        """Does it hold an address that can be changed, and is nothing else read from there?"""
        instruction = self.at(address)
        if instruction is None or (operand := address_operand(instruction)) is None:
            return False
        to = instruction.operands[-1]
        if to.mode is not Mode.AN or instruction.name not in ("lea", "movea"):
            return instruction.name[:3] != "cmp" or operand.mode is Mode.PC_INDEX
        if operand.mode is Mode.PC_INDEX:
            return True
        for use in self._uses(address, to.register):
            outside = operand.value + use.offset not in span and use.at not in readers
            if use.how is How.COMPARED or (outside and use.how not in (How.LOST, How.PASSED)):
                return False
        return True

    def _uses(self, address: int, register: int) -> Sequence[Use]:
        """Of what the instruction leaves in the register, until its routine returns."""
        after, chains = self._graph.after(address), self.follower.values.chains[4]
        return () if after is None else chains.before_return(Start(after, register))

    def _can_shift(self, address: int, table: Table) -> bool:
        reader = self.at(address)
        return bool(reader and table.kind not in RELATIVE and shifted_register(reader))

    def _adders(self, address: int) -> list[int]:
        """Where the offset that is read at `address` becomes an address. Empty if it is unclear."""
        reader = self.at(address)
        if reader and reader.name == "adda" and reader.operands[0].mode is Mode.DN:
            reader = next(self.ahead(address), None)  # the row's address comes first
            if not reader or reader.operands[0].mode is not Mode.INDIRECT:
                return []
        if reader and reader.name == "adda":
            return [reader.address]
        if not reader or reader.name != "move" or reader.operands[1].mode is not Mode.DN:
            return []
        queue, found = [reader], list[int]()
        for step in queue:
            if not self._only_tests_zero(step.address):
                return []
            uses = self._uses(step.address, step.operands[-1].register)
            for use in uses if step.name != "tst" else ():
                later = self._graph.at(use.at)
                if use.how is not How.LOST and later.name in ("adda", "lea"):
                    found.append(use.at)
                elif use.how is How.LOST or later.name not in ("tst", "ext"):
                    return []
                elif later not in queue:
                    queue.append(later)
        return sorted(set(found))

    def _only_tests_zero(self, address: int) -> bool:
        """Is `beq` the only branch on the flags that this instruction sets?"""
        kept = itertools.takewhile(lambda later: not effects(later).flags, self.ahead(address))
        return all(later.flow is not Flow.BRANCH or later.name == "beq" for later in kept)

    def _bases(self, adder: int) -> list[int]:
        """The instructions that hold what the offset is added to."""
        instruction = self.at(adder)
        assert instruction
        base = instruction.operands[instruction.name == "adda"]
        if base.mode is Mode.PC_INDEX:
            return [adder]
        origins = self.follower.origins.of(adder, base.register)
        return [origin.at if origin.kind == "constant" else -1 for origin in origins]


def _shared(table: Table, reader: Reader, users: Mapping[int, Collection[int]]) -> str:
    """Why this reader cannot be led to a copy of the table."""
    place = hex_address(reader.address)
    starts = [set(users.get(at, ())) for at in (reader.address, *reader.names_table)]
    if others := set.intersection(*starts) - {table.start}:
        other = min(others)
        return (
            f"its reader at {place} gets to it and to the table at {hex_address(other)} from one "
            f"address, so they must stay {abs(other - table.start):#x} bytes apart"
        )
    return f"its reader at {place} reads other things too"


def shifted_register(reader: Instruction) -> int | None:
    """The address register that decides which table `reader` indexes, and nothing else."""
    if reader.name == "adda" and reader.operands[0].mode is Mode.DN:
        return reader.operands[1].register
    slot = slot_of(reader, Mode.INDEX)
    if slot is None or reader.flow is not Flow.NEXT or reader.name == "movem":
        return None
    base = reader.operands[slot]
    others = [o for n, o in enumerate(reader.operands) if n != slot and o.mode <= Mode.INDEX]
    clash = any(
        (o.register == base.register and (o.mode, o.access) != (Mode.AN, Access.WRITE))
        or (o.index_size and o.index_register == base.register)
        for o in (*others, base._replace(register=-1))
    )
    return None if clash or base.register == SP else base.register


def code_of(rom: Rom) -> TableRouter:
    return rom.once("table_routes", lambda: TableRouter(rom))
