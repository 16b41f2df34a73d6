"""Give each type number of a newcomer the host's entry that means the same, or a new one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from port.analysis.rom import Rom
from port.core.address import hex_address, parse_hex
from port.core.errors import ArgumentError
from port.plan.config.fighter import given_types
from port.plan.config.ids import LEAVE
from port.plan.model import Blocked
from port.plan.newcomer import Newcomer
from port.plan.tables.cells import RowValue
from port.plan.tables.context import Context
from port.plan.tables.place import Array
from port.plan.tables.type_questions import TypeFindings
from port.study.tables.model import Table
from port.study.tables.selectors import handler_for_new_entry, types_of
from port.study.tables.type_model import NumberRead, NumberSite, TypeNumber, TypePair, TypeTable

_MOST_FOR_MOVEQ = 0x7F
_Cells = dict[Table, dict[int, RowValue]]


def handlers_to_bring(newcomer: Newcomer, host: Rom) -> Iterator[int]:
    """The donor's handlers for the entries that the host's tables lack, unless they are mapped.

    A number that may be meant for such an entry gets it unasked: that changes nothing else.
    """
    donor, given, found = newcomer.donor, given_types(newcomer.entry), list[int]()
    for (at, number), said in given.items():
        if said != LEAVE:
            found.append(handler_for_new_entry(donor, host, at, number, parse_hex(said)))
    for pair in types_of(donor, newcomer.donor_id, host).pairs:
        if (table := pair.host) and not table.guarded and table.table.kind != "value":
            lacking = (use for use in pair.uses if table.is_past_end(use.number))
            found += (
                use.handler
                for use in lacking
                if any(site.sure or site.role != "test" for site in use.sites)
                if (use.donor, use.number) not in given and not use.is_own
                if use.differs or use.twin not in table.handlers
            )
    mapped = set(map(newcomer.site, newcomer.entry.map))
    return (handler for handler in found if handler and handler not in mapped)


def _fits(site: NumberSite, number: int) -> bool:
    """The reader may take it as signed."""
    return number <= _MOST_FOR_MOVEQ and number * site.scale < 1 << 8 * site.size - 1


class Types:
    def __init__(self, context: Context) -> None:
        self._context = context

    def settle(self) -> None:
        context = self._context
        cells: _Cells = defaultdict(dict)
        offered: set[tuple[int, int]] = set()
        ports = [_Numbers(context, newcomer, cells, offered) for newcomer in context.newcomers]
        # Entries that the config chooses come first, then numbers that can stay as they are.
        groups = [(port, group) for port in ports for group in port.groups()]
        for port, group in sorted(groups, key=lambda pair: pair[0].rank(pair[1])):
            with context.draft.step(f"{port.newcomer.key}.types"):
                port.settle(group)
        for port in ports:
            with context.draft.step(f"{port.newcomer.key}.types"):
                port.finish()
        remedies = {table: line for port in ports for table, line in port.remedies.items()}
        for table, new in cells.items():
            with context.draft.step("tables"):
                if new:
                    Array(context.draft, context.code, {table: new}, 0, remedies[table]).settle()


class _Numbers:
    """One newcomer's. `cells` and `offered` entries are shared with the others."""

    def __init__(
        self, context: Context, newcomer: Newcomer, cells: _Cells, offered: set[tuple[int, int]]
    ) -> None:
        self._context, self.newcomer, self._cells, self._offered = context, newcomer, cells, offered
        moved = tuple(move.range for move in newcomer.moves)
        study = types_of(newcomer.donor, newcomer.donor_id, context.draft.base, moved)
        self._cut_short = study.cut_short
        self._pairs = {pair.donor: pair for pair in study.pairs}
        self._uses = [use for pair in study.pairs for use in pair.uses]
        self._given = given_types(newcomer.entry)
        self._ask = TypeFindings(context, newcomer, self._pairs)
        self._settled: set[TypeNumber] = set()
        self._written: dict[int, tuple[int, TypeNumber]] = {}  # by site: its number, and for what
        self._unseen = set[int]()
        self._changed = {pair.donor: pair.unlike for pair in study.pairs}  # numbers, as bits
        self._offers: dict[int, int] = {}  # by site
        self.remedies: dict[Table, str] = {}

    def _said(self, use: TypeNumber) -> int | None:
        said = self._given.get((use.donor, use.number), LEAVE)
        return None if said == LEAVE else parse_hex(said)

    def _is_left(self, use: TypeNumber) -> bool:
        return self._given.get((use.donor, use.number)) == LEAVE

    def _host(self, use: TypeNumber) -> TypeTable | None:
        return self._pairs[use.donor].host

    def _sites(self, use: TypeNumber) -> list[NumberSite]:
        """A line says that all are meant for its table."""
        return [site for site in use.sites if site.sure or self._said(use) is not None]

    def groups(self) -> list[list[TypeNumber]]:
        """One store may index several tables, and its number must then suit them all."""
        groups: list[list[TypeNumber]] = []
        for use in self._uses:
            if (use.certain or self._said(use) is not None) and not self._is_left(use):
                own = {site.at for site in self._sites(use)}
                joined = [g for g in groups if any(s.at in own for u in g for s in self._sites(u))]
                groups = [group for group in groups if group not in joined]
                groups.append([*(each for group in joined for each in group), use])
        return groups

    def rank(self, group: Sequence[TypeNumber]) -> int:
        if any(self._said(use) is not None for use in group):
            return 0
        return 1 if all(self._suits(use, use.number) for use in group) else 2

    def _twin(self, use: TypeNumber) -> int | None:
        """What the host must run for it."""
        return self.newcomer.resolve(use.handler) or use.twin

    def _selects_twin(self, use: TypeNumber, number: int) -> bool:
        host, twin = self._host(use), self._twin(use)
        if host is None or twin is None or host.handler(number) != twin:
            return False
        return number == use.number or not use.differs or use.handler in self.newcomer.twins

    def _is_free(self, use: TypeNumber, number: int) -> bool:
        host = self._host(use)
        if host is None or not host.is_past_end(number) or host.table.kind == "value":
            return False
        return host.entry(number) not in self._cells[host.table]

    def _suits(self, use: TypeNumber, number: int) -> bool:
        """Does the number select the twin, or can it get an entry that does?"""
        if self._selects_twin(use, number):
            return True
        host, twin = self._host(use), self._twin(use)
        if host is None or host.guarded or not self._is_free(use, number):
            return False
        if self.newcomer.moved(use.handler) is not None:
            return True
        trusted = not use.differs or use.handler in self.newcomer.twins
        return trusted and twin in host.handlers

    def settle(self, group: Sequence[TypeNumber]) -> None:
        self._settled.update(group)
        given = {number: use for use in group if (number := self._said(use)) is not None}
        if len(given) > 1:
            keys = " and ".join(use.key for use in given.values())
            raise ArgumentError(f"{keys} are stored by one instruction", "Give them one number.")
        number = next(iter(given)) if given else self._choose(group)
        if number is None:
            return
        for use in group:
            if self._said(use) is not None:
                self._obey(use, number)
            elif not self._suits(use, number):
                self._ask.needed(use, "is indexed by the same store", number)
            elif not self._selects_twin(use, number):
                self._install(use, number)
        for use in group:
            self._rewrite(use, number)

    def _choose(self, group: Sequence[TypeNumber]) -> int | None:
        """Its own number if it can stay, since the fighter's data may hold it too."""
        first = group[0]
        if any(self._host(use) is None for use in group):
            for use in (use for use in group if self._host(use) is None):
                self._ask.needed(use, "has no twin in the host", None)
            return None
        same = [
            n for n in range(_MOST_FOR_MOVEQ + 1) if all(self._selects_twin(u, n) for u in group)
        ]
        numbers = (*([first.number] if first.number in same else same), first.number)
        fitting = (n for n in (*numbers, *range(_MOST_FOR_MOVEQ + 1)))
        number = next((n for n in fitting if all(self._suits(use, n) for use in group)), None)
        if number is None:
            for use in group:
                if not any(self._suits(use, n) for n in range(_MOST_FOR_MOVEQ + 1)):
                    self._ask.unmatched(use, self._offer(group, use))
        elif number != first.number:
            for use in group:
                if doubted := [site for site in use.sites if not site.sure]:
                    self._ask.doubted_sites(use, number, doubted)
                    return None
        return number

    def _offer(self, group: Sequence[TypeNumber], use: TypeNumber) -> int | None:
        """The likeliest entry of the host's, or else a new one that no other question offers."""
        host = self._host(use)
        if host is None:
            return None
        sites = [site.at for each in group for site in each.sites]
        if len(group) == 1 and self.newcomer.moved(use.handler) is None:
            likely = [n for n in host.numbers if n is not None and host.handler(n) is not None]
            likely = [n for n in likely if host.handler(n) in (self._twin(use), use.guess)]
            in_data = any(site.role == "data" for site in use.sites)
            if likely and not (in_data and self._is_free(use, use.number)):
                return use.number if use.number in likely else likely[0]
        earlier = [self._offers[at] for at in sites if at in self._offers]
        for number in (*earlier, use.number, *range(_MOST_FOR_MOVEQ + 1)):
            taken = (use.donor, number) in self._offered
            if not taken and all(self._is_free(each, number) for each in group):
                self._offered.add((use.donor, number))
                self._offers |= dict.fromkeys(sites, number)
                return number
        return None

    def _obey(self, use: TypeNumber, number: int) -> None:
        if (host := self._host(use)) is None:
            return
        if host.entry(number) is None:
            place = hex_address(host.table.address)
            raise ArgumentError(f"{number:#x} selects no entry at {place}", "Give another.")
        is_own = self.newcomer.moved(use.handler) is not None
        if is_own or (host.is_past_end(number) and self._twin(use) is not None):
            self._install(use, number)
        self._ask.doubt_line(use, host, number, self._twin(use))

    def _install(self, use: TypeNumber, number: int) -> None:
        host = self._host(use)
        entry = host.entry(number) if host else None
        assert host and entry is not None
        place, remedy = hex_address(host.table.address), self._ask.to_leave(use)
        if entry in self._cells[host.table]:
            raise ArgumentError(f"{use.key} takes an entry that is given twice", "Give another.")
        if host.table.kind == "value":
            message = f"The table at {place} gets no entry: {host.table.routes.stuck}."
            raise Blocked("table_stuck", f"{self.newcomer.key}.{use.key}", message, remedy)
        self._cells[host.table][entry] = RowValue(target=self._twin(use))
        self.remedies[host.table] = remedy
        self._ask.other_tables(use, host, number)
        self._ask.singled_out(use)

    def _rewrite(self, use: TypeNumber, number: int) -> None:
        if number == use.number:
            return
        sites = self._sites(use)
        self._changed[use.donor] |= 1 << use.number | 1 << number
        fixed = [site for site in sites if site.byte is None or not _fits(site, number)]
        if fixed or not sites:
            self._ask.unwritable(use, number, fixed)
        elif (lost := self._pairs[use.donor].lost) and self.newcomer.moved(use.handler):
            self._ask.unread(use, number, lost)
        for site in sites:
            at = self.newcomer.to_edit(site.byte or -1)
            if at is not None and site not in fixed and site.at not in self._written:
                data, purpose = (
                    (number * site.scale).to_bytes(site.size),
                    f"{self.newcomer.key}.types",
                )
                self._context.draft.patch(purpose, at + 1 - site.size, data, site.view)
                self._written[site.at] = number, use
                if site.also is not None:
                    self._ask.second_use(use, number, site.at, site.also)
        self._ask.renumbered(use, number)

    def finish(self) -> None:
        """The numbers that may or may not be meant for their table."""
        for use in self._uses:
            if self._is_left(use):
                self._ask.doubt_leave(use)
            elif use not in self._settled:
                self._doubtful(use)
        for pair in self._pairs.values():
            self._lost(pair)
        self._unrewritten_reads()
        for table, at in self._cut_short:
            self._ask.cut_short(table, at)
        known = {(use.donor, use.number) for use in self._uses}
        for table, number in sorted(self._given.keys() - known):
            self._ask.stray(table, number)

    def _unrewritten_reads(self) -> None:
        """One question for each field, however many tables it indexes."""
        wrong: dict[str, list[tuple[TypePair, NumberRead]]] = defaultdict(list)
        for pair in self._pairs.values():
            for read in pair.reads:
                if all(side & self._changed[pair.donor] for side in read.sides):
                    wrong[pair.indexed_by].append((pair, read))
        for found in wrong.values():
            pair = found[0][0]
            self._ask.read_otherwise(pair, self._changed[pair.donor], [read for _, read in found])

    def _doubtful(self, use: TypeNumber) -> None:
        host, is_own = self._host(use), self.newcomer.moved(use.handler) is not None
        changed = [self._written[site.at] for site in use.sites if site.at in self._written]
        is_new = is_own or (use.sites and self._is_free(use, use.number))
        if is_new and not changed and self._suits(use, use.number):
            self._install(use, use.number)  # it harms nothing if the number is never used
        elif host is None:
            if is_own or use.sole or any(site.sure for site in use.sites):
                self._ask.needed(use, "has no twin in the host", None)
        elif is_own and not use.sites:
            is_asked = use.handler in self._unseen  # several entries may lead to one handler
            if not is_asked and (use.twin is None or host.handler(use.number) != use.twin):
                self._unseen.update([use.handler] * use.nearby)
                self._ask.unseen(use, self._offer([use], use))
        elif use.sites and not self._is_harmless(use, host, changed):
            rivals = [u for u in self._uses if u not in self._settled and self._shares(use, u)]
            number = changed[0][0] if changed else self._offer(rivals, use)
            self._ask.unmatched(use, number)

    def _shares(self, use: TypeNumber, other: TypeNumber) -> bool:
        """Is it another reading of the same store, which needs an answer too?"""
        host = self._host(other)
        if other is use or host is None or self._is_left(other):
            return other is use
        shared = {site.at for site in use.sites} & {site.at for site in other.sites}
        return bool(shared) and not self._is_harmless(other, host, ())

    def _is_harmless(
        self, use: TypeNumber, host: TypeTable, changed: Sequence[tuple[int, TypeNumber]]
    ) -> bool:
        """A handler that could not be matched says nothing against an entry that is there."""
        unasked = (number for number, other in changed if self._said(other) is None)
        if not all(self._selects_twin(use, number) for number in unasked):
            return False
        there = host.handler(use.number)
        if there is not None and there in (self._twin(use), use.twin):
            return True
        if there is None or self.newcomer.moved(use.handler) is not None:
            return False
        is_tested = any(site.role == "test" for site in use.sites)
        if is_tested and self._pairs[use.donor].unlike >> use.number & 1:
            return False
        return self._twin(use) not in host.handlers and (not use.sole or there == use.guess)

    def _lost(self, pair: TypePair) -> None:
        if pair.lost is not None and (host := pair.host):
            cells = self._cells[host.table]
            lacking = [
                use
                for use in pair.uses
                if host.handler(use.number) is None and host.entry(use.number) not in cells
            ]
            displaced = [
                use
                for use in pair.uses
                if not use.sites and use.twin in host.handlers and self._said(use) is None
                if host.handler(use.number) not in (use.twin, None) and not self._is_left(use)
            ]
            if lacking := [use for use in lacking if not self._is_left(use)]:
                self._ask.lost(pair, host, lacking)
            elif displaced:
                self._ask.reordered(pair, host, displaced)
