"""Give each type number in a newcomer's code the host's entry that means the same, or a new one."""

from collections import defaultdict

from port.core.address import hex_address, parse_hex
from port.core.errors import ArgumentError
from port.plan.fighter.newcomer import Newcomer
from port.plan.model import Blocked
from port.plan.tables.cells import Cell
from port.plan.tables.config import LEAVE, given_types
from port.plan.tables.context import Context, add_line
from port.plan.tables.model import TypeNumber, TypeTable
from port.plan.tables.place import Array
from port.plan.tables.slips import doubt_type

_MOST_FOR_MOVEQ = 0x7F


class Types:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._tables = {
            each.table.address: each
            for study in context.studies.values()
            for each in study.type_tables
        }
        self._cells: dict[int, dict[int, Cell]] = defaultdict(dict)
        self._remedies: dict[int, str] = {}

    def settle(self) -> None:
        context = self._context
        uses = [(n, use) for n in context.newcomers for use in context.studies[n.name].types]
        # Entries that the config chooses come first, so that no other is given the same.
        uses.sort(
            key=lambda pair: (pair[1].donor, pair[1].number) not in given_types(pair[0].entry)
        )
        for newcomer, use in uses:
            with context.draft.step(f"{newcomer.key}.types"):
                self._number(newcomer, use)
        for address, cells in self._cells.items():
            with context.draft.step("tables"):
                array = {self._tables[address].table: cells}
                Array(context.draft, context.code, array, 0, self._remedies[address]).settle()

    def _number(self, newcomer: Newcomer, use: TypeNumber) -> None:
        said = given_types(newcomer.entry).get((use.donor, use.number))
        if said == LEAVE:
            return
        host, own = self._tables.get(use.host or -1), newcomer.moved(use.handler)
        if said is not None:
            number = parse_hex(said)
            if own is not None and host:
                self._claim(newcomer, use, host, self._entry(host, number), own)
            if host:
                doubt_type(self._context, newcomer, use, host, number, _key(use))
        elif host is None:
            self._ask(newcomer, use, "has no twin in the host", blocks=use.certain or bool(own))
            return
        elif (found := self._choose(newcomer, use, host, own)) is None:
            return
        else:
            number = found
        if number != use.number:
            self._rewrite(newcomer, use, number)

    def _choose(
        self, newcomer: Newcomer, use: TypeNumber, host: TypeTable, own: int | None
    ) -> int | None:
        count = len(host.handlers)
        theirs = f"the host's at {hex_address(host.table.address)}"
        if own is None:
            twin = newcomer.resolve(use.handler) or use.twin
            same = [host.numbers[entry] for entry, to in enumerate(host.handlers) if to == twin]
            if use.number in same or (same and use.certain):
                return use.number if use.number in same else same[0]
            # A handler that could not be matched says nothing against an entry that is there.
            lacking = use.number not in host.numbers[:count]
            if use.certain or lacking or same:
                why = f"leads to {hex_address(use.handler)}; {theirs} is not known to do the same"
                self._ask(newcomer, use, why, blocks=use.certain or lacking)
            return None
        entry = max([count - 1, *self._cells.get(host.table.address, ())]) + 1
        number = host.numbers[entry] if entry < len(host.numbers) else None
        if number is None or host.guarded or not use.certain:
            why = f"leads to its own code, and {theirs} cannot take another entry: "
            why += "a test or mask limits its index" if use.certain else "the field has other uses"
            self._ask(newcomer, use, why, blocks=True)
            return None
        self._claim(newcomer, use, host, entry, own)
        return number

    def _entry(self, host: TypeTable, number: int) -> int:
        if number not in host.numbers:
            place = hex_address(host.table.address)
            raise ArgumentError(f"{number:#x} selects no entry at {place}", "Give another.")
        return host.numbers.index(number)

    def _claim(
        self, newcomer: Newcomer, use: TypeNumber, host: TypeTable, entry: int, handler: int
    ) -> None:
        address, remedy = host.table.address, add_line(newcomer, f'{_key(use)} = "leave"')
        if entry in self._cells.get(address, ()):
            raise ArgumentError(f"{_key(use)} takes an entry that is given twice", "Give another.")
        if host.table.kind == "value":
            message = (
                f"The table at {hex_address(address)} gets no entry: {host.table.routes.stuck}."
            )
            raise Blocked("table_stuck", f"{newcomer.key}.{_key(use)}", message, remedy)
        self._cells[address][entry] = Cell(target=handler)
        self._remedies[address] = remedy

    def _rewrite(self, newcomer: Newcomer, use: TypeNumber, number: int) -> None:
        if use.unwritable or number > _MOST_FOR_MOVEQ:
            why = f"must become {number:#04x} in the host, which its code cannot be made to hold"
            self._ask(newcomer, use, why, blocks=True)
            return
        for at in filter(None, (newcomer.moved(span.start) for span in use.operands)):
            self._context.draft.patch(f"{newcomer.key}.types", at, bytes([number]), "opcode")
        self._context.report(
            "type_renumbered",
            "note",
            f"{newcomer.key}.{_key(use)}",
            f"Type {use.number:#04x} becomes {number:#04x} in the fighter's code.",
            "If its data holds this number too, patch that.",
        )

    def _ask(self, newcomer: Newcomer, use: TypeNumber, why: str, *, blocks: bool) -> None:
        host, guess = self._tables.get(use.host or -1), None
        if host and use.guess in host.handlers and newcomer.moved(use.handler) is None:
            guess = host.numbers[host.handlers.index(use.guess)]
            why += f", though {guess} may"
        given = f"{_key(use)} = {'HOST_NUMBER' if guess is None else guess}"
        self._context.report(
            "type_needed",
            "blocker" if blocks else "review",
            f"{newcomer.key}.{_key(use)}",
            f"It stores {use.number:#04x} for the table at {hex_address(use.donor)}, which {why}.",
            add_line(newcomer, given, f'{_key(use)} = "leave"'),
        )


def _key(use: TypeNumber) -> str:
    return f'types."{hex_address(use.donor)}:{use.number:#04x}"'
