"""Findings about a newcomer's type numbers, each with the lines that settle it."""

from collections.abc import Mapping, Sequence

from port.core.address import hex_address
from port.core.result import Severity
from port.core.words import some
from port.plan.config.ids import LEAVE
from port.plan.newcomer import Newcomer
from port.plan.tables.context import Context, add_line
from port.study.tables.type_model import NumberRead, NumberSite, TypeNumber, TypePair, TypeTable


class TypeFindings:
    def __init__(self, context: Context, newcomer: Newcomer, pairs: Mapping[int, TypePair]) -> None:
        self._context, self._newcomer, self._pairs = context, newcomer, pairs
        self._reporter = context.reporter(newcomer)
        self._told: set[int] = set()  # the host's other tables

    def needed(self, use: TypeNumber, why: str, number: int | None) -> None:
        what = f"{use.number:#04x} for the table at {hex_address(use.donor)}"
        data = [site for site in use.sites if site.role == "data"]
        if use.certain and not data:
            stores = any(site.role == "store" for site in use.sites)
            message = f"It {'stores' if stores else 'tests for'} {what}"
        elif data:
            message = f"Its data, at {_places(data)}, holds {what}"
        elif use.sites:
            message = f"At {_places(use.sites)} it has {use.number:#04x}, perhaps for the table at "
            message += hex_address(use.donor)
        else:
            message = f"It is not seen to store {what}"
        host, remedy = self._pairs[use.donor].host, self.to_leave(use)
        if host and number is not None:
            line = f"{use.key} = {number}"
            if host.guarded and host.is_past_end(number):
                lift = f"with a patch that lifts the limit and {self._accept(use)}"
                remedy = f"{add_line(self._newcomer, line)[:-1]}, {lift}."
            elif self._must_run(use):
                remedy = add_line(self._newcomer, line)
            else:
                remedy = add_line(self._newcomer, line, f'{use.key} = "{LEAVE}"')
            if host.is_past_end(number):
                remedy += f" {number} gives the handler a new entry."
        place = f"{self._newcomer.key}.{use.key}"
        self._context.report("type_needed", "blocker", place, f"{message}, which {why}.", remedy)

    def to_leave(self, use: TypeNumber) -> str:
        remedy = add_line(self._newcomer, f'{use.key} = "{LEAVE}"')
        if self._must_run(use):
            return f"{remedy[:-1]}, with a hook that runs its handler and {self._accept(use)}."
        return remedy

    def _must_run(self, use: TypeNumber) -> bool:
        """Is the handler copied, so that only an entry or a hook can lead to it?"""
        return self._newcomer.moved(use.handler) is not None and not (
            use.nearby and not use.certain
        )

    def _accept(self, use: TypeNumber) -> str:
        return f'"type_suspect@{hex_address(use.donor)}" to accept = [...]'

    def unmatched(self, use: TypeNumber, number: int | None) -> None:
        host = self._pairs[use.donor].host
        assert host
        theirs = f"the host's at {hex_address(host.table.address)}"
        if self._newcomer.moved(use.handler) is not None:
            why = f"leads to its own code at {hex_address(use.handler)}"
            why += f"; a test or mask limits the index of {theirs}" * host.guarded
        elif host.handler(use.number) is None:
            why = f"leads to {hex_address(use.handler)}; {theirs} has no such entry"
        else:
            why = f"leads to {hex_address(use.handler)}; {theirs} is not known to do the same"
        if number is not None and host.handler(number) is not None:
            why += f", though {number} may"
        self.needed(use, why, number)

    def doubted_sites(self, use: TypeNumber, number: int, sites: Sequence[NumberSite]) -> None:
        why = f"needs {number:#04x} in the host; a line changes it at {_places(sites)} too, "
        self.needed(use, f"{why}where it may mean something else", number)

    def unseen(self, use: TypeNumber, number: int | None) -> None:
        """The handler is copied, and nothing is seen to choose it."""
        if not use.nearby:
            self.needed(use, f"leads to its own code at {hex_address(use.handler)}", number)
            return
        message = (
            f"{hex_address(use.handler)}: only its place says that this is the fighter's, which "
            f"was not seen to store {use.number} in {self._pairs[use.donor].indexed_by} to select "
            f"it from the table at {hex_address(use.donor)}"
        )
        advice = "Read it"
        if number is not None:
            advice += f". If the fighter uses it, {self._reporter.add(f'`{use.key} = {number}`')}"
        self._reporter.ask("handler_may_be_own", "review", use.handler, message, advice)

    def lost(self, pair: TypePair, host: TypeTable, lacking: Sequence[TypeNumber]) -> None:
        message = (
            f"The table at {hex_address(pair.donor)}, indexed by {pair.indexed_by}, has "
            f"{pair.entries} entries, and the host's at {hex_address(host.table.address)} has "
            f"{len(host.handlers)}. What the fighter supplies at {hex_address(pair.lost or 0)} "
            "could not be read"
        )
        advice = "Find out whether it uses the rest"
        if not host.guarded and host.table.kind != "value":
            lines = (
                f"`{use.key} = {use.number}`" for use in lacking if host.is_past_end(use.number)
            )
            advice += f". To give them entries, {self._reporter.add(' and '.join(lines))}"
        self._reporter.ask("short_table", "review", pair.donor, message, advice)

    def reordered(self, pair: TypePair, host: TypeTable, displaced: Sequence[TypeNumber]) -> None:
        numbers = some([f"{use.number:#04x}" for use in displaced], 4)
        message = (
            f"The host's table at {hex_address(host.table.address)} has the handlers of {numbers} "
            f"under other numbers than the table at {hex_address(pair.donor)}. What the fighter "
            f"supplies at {hex_address(pair.lost or 0)} could not be read"
        )
        advice = "If it uses those, give it the host's numbers in a hook"
        self._reporter.ask("type_suspect", "review", pair.donor, message, advice)

    def read_otherwise(self, pair: TypePair, changed: int, reads: Sequence[NumberRead]) -> None:
        first = min(reads, key=lambda read: read.at)
        numbers = [f"{n:#04x}" for n in range(changed.bit_length()) if changed >> n & 1]
        message = (
            f"It {first.what} {pair.indexed_by}. That selects from the table at "
            f"{hex_address(pair.donor)}, where the host may give {some(numbers, 4)} another meaning"
        )
        if others := sorted({read.at for read in reads} - {first.at}):
            message += f". It also uses the number at {', '.join(map(hex_address, others))}"
        advice = "Make that code or its data fit the host's numbers, with a patch or hook"
        self._reporter.ask("type_suspect", "review", first.at, message, advice)

    def second_use(self, use: TypeNumber, number: int, at: int, other: int) -> None:
        message = (
            f"Type {use.number:#04x} becomes {number:#04x} here, which also changes the value "
            f"that is used at {hex_address(other)}"
        )
        advice = f"If that is no type, give it {use.number:#04x} again with a hook"
        self._reporter.ask("type_suspect", "review", at, message, advice)

    def cut_short(self, table: int, at: int) -> None:
        message = (
            f"The engine's jump table at {hex_address(table)} may be longer than it was taken to "
            f"be: at {hex_address(at)} the fighter uses an entry past its end"
        )
        hint = f"{{ address = {hex_address(table)}, count = ENTRIES }}"
        advice = f"Add `{hint}` to hints.tables of the donor in port.toml"
        self._reporter.ask("open_table", "review", table, message, advice)

    def other_tables(self, use: TypeNumber, host: TypeTable, number: int) -> None:
        """Of a new entry: what else the host looks up by the same number."""
        paired = {pair.host.table.address for pair in self._pairs.values() if pair.host}
        for table, reader in host.others if host.is_past_end(number) else ():
            if table not in paired | self._told:
                self._told.add(table)
                message = (
                    f"At {hex_address(reader)} the host also indexes its table at "
                    f"{hex_address(table)} by the type, and {number:#04x} is new to it"
                )
                advice = "Give that table a row with a patch or hook"
                self._reporter.ask("short_table", "review", table, message, advice, use.key)

    def singled_out(self, use: TypeNumber) -> None:
        for at in sorted(set(use.singled_out)):
            message = f"At {hex_address(at)} the donor's engine tests for type {use.number:#04x}"
            advice = "If the host must do the same for it, add a hook"
            self._reporter.ask("type_suspect", "review", at, message, advice, use.key)

    def doubt_line(self, use: TypeNumber, host: TypeTable, number: int, twin: int | None) -> None:
        """Of the host's `number`, which the config gives for `use`."""
        handler, is_own = host.handler(number), self._newcomer.moved(use.handler) is not None
        severity: Severity = "review"
        if handler is None and twin is None:
            severity, why = (
                "blocker",
                f"which selects no entry at {hex_address(host.table.address)}",
            )
        elif handler is None and host.guarded:
            why = "which a test or mask of the host keeps from the table"
        elif handler is None:
            return
        elif is_own:
            why = f"whose handler {hex_address(handler)} the host then loses"
        elif twin in set(host.handlers) - {handler}:
            why = f"which leads to {hex_address(handler)}, "
            why += f"and not to its twin {hex_address(twin or 0)}"
        else:
            return
        self._suspect(use, severity, f"Type {use.number:#04x} becomes {number:#04x}, {why}")

    def doubt_leave(self, use: TypeNumber) -> None:
        if self._must_run(use):
            message = f"The handler at {hex_address(use.handler)} is copied, and gets no entry"
            self._suspect(use, "review", message, "Give it a number, or run it from a hook")

    def unwritable(self, use: TypeNumber, number: int, sites: Sequence[NumberSite]) -> None:
        message = f"Type {use.number:#04x} becomes {number:#04x}, but "
        if sites:
            message += f"cannot be rewritten at {_places(sites)}"
        else:
            message += "nothing is seen to hold it"
        self._suspect(use, "blocker", message, "Patch the fighter there")

    def unread(self, use: TypeNumber, number: int, lost: int) -> None:
        message = f"Type {use.number:#04x} becomes {number:#04x}, but what is read at "
        message += f"{hex_address(lost)} is not known, and may hold the old number"
        self._suspect(use, "review", message, "If it does, patch it")

    def _suspect(
        self, use: TypeNumber, severity: Severity, message: str, advice: str = "Correct the line"
    ) -> None:
        self._reporter.ask("type_suspect", severity, use.donor, message, advice, use.key)

    def renumbered(self, use: TypeNumber, number: int) -> None:
        message = f"Type {use.number:#04x} becomes {number:#04x} in the fighter."
        self._context.report(
            "type_renumbered", "note", f"{self._newcomer.key}.{use.key}", message, ""
        )

    def stray(self, table: int, number: int) -> None:
        place = f'{self._newcomer.key}.types."{hex_address(table)}:{number:#04x}"'
        message = "No type number of the fighter's is known there."
        remedy = "Drop the line. `portkernel footprint --list numbers` lists them."
        self._context.report("key_names_nothing", "blocker", place, message, remedy)


def _places(sites: Sequence[NumberSite]) -> str:
    return some([hex_address(at) for at in sorted({site.at for site in sites})], 4)
