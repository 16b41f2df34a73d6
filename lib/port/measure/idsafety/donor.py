"""What the donor's engine does for one fighter that the host's does not."""

from collections.abc import Iterator, Sequence

from port.core.address import hex_address
from port.core.result import Severity
from port.m68k.forms import Access, Mode
from port.measure.discovery.accesses import Place, Touch
from port.measure.discovery.curves import Curve
from port.measure.discovery.flow import Follower
from port.measure.discovery.graph import Graph, jump_targets
from port.measure.discovery.model import IDS, IdUse
from port.measure.discovery.pairing import lazy_match, pair_tables
from port.measure.discovery.run import discover, with_discovered
from port.measure.discovery.values import Number
from port.measure.idsafety.model import Hazard, NumberedTable
from port.measure.ownership import find_ownership
from port.measure.rom import Rom
from port.measure.survey.model import JumpTable

_BEFORE_JUMP = 10  # instructions in which the index is looked for


class Donor:
    def __init__(self, rom: Rom, fighter: int, host: Rom) -> None:
        self._rom, self._fighter, self._host = rom, fighter, host
        self._found, wide = discover(rom), with_discovered(rom)
        assert wide.game
        self._ownership = find_ownership(wide, wide.game, also=[fighter])
        self._match = lazy_match(rom, host)
        self._follower = Follower(Graph(rom.survey))
        self._stored: dict[Place, set[int]] = {}

    def _owners(self, address: int) -> tuple[int, ...]:
        """Empty for the engine, and for what nobody is known to reach."""
        piece = self._ownership.at(address)
        return piece.owners if piece and not piece.engine else ()

    def tests(self, host_id: int) -> Iterator[Hazard]:
        """The places that single the fighter out."""
        hosts = {use.address: use for use in discover(self._host).uses}
        for use in self._found.uses:
            if use.confidence == "possible" or not (does := self._singles_out(use)):
                continue
            severity: Severity = "review"
            owners = self._owners(use.address)
            if owners == (self._fighter,):
                severity = "note" if host_id == self._fighter else "blocker"
                where = "in the fighter's own code, which must use the new id"
            elif owners and self._fighter not in owners:
                severity, where = "warning", "in another fighter's code, which stays behind"
            elif (twin := hosts.get(self._match().twin(use.address).settled or -1)) is None:
                where = "in shared code; no such test was found in the host"
            else:
                where = f"in shared code; the host has `{twin.instruction}` at {hex_address(twin.address)}"
            detail = f"`{use.instruction}` {does} {where}"
            yield Hazard("donor_test", severity, "donor", use.address, use.confidence, None, detail)

    def _singles_out(self, use: IdUse) -> str | None:
        outcome = use.outcomes[self._fighter] if use.outcomes else None
        if outcome is None:
            return None
        if use.kind in ("comparison", "stored") and outcome:
            return (
                "tests for the fighter" if use.kind == "comparison" else "stores the fighter's id"
            )
        if use.kind == "bit_set" and use.instruction.startswith("btst"):
            member = (use.constant or 0) >> outcome % use.width & 1
            return f"has the fighter in the set {use.constant:#x}" if member else None
        if use.kind in ("range_check", "bit_test"):
            cast = [use.outcomes[id] for id in self._found.cast if id < IDS]
            if 2 * cast.count(outcome) < len(cast):
                return "sets the fighter apart from most of the cast"
        return None

    def unpaired(self) -> Iterator[Hazard]:
        """Id tables of the engine that have no settled place for the fighter's row in the host."""
        for pair in pair_tables(self._rom, self._host, self._match):
            settled = pair.confidence in ("sure", "likely")
            if pair.donor is None or settled:
                continue
            if pair.donor_name not in self._ownership.hosts:
                detail = f"{pair.donor_name} has no settled twin in the host: {pair.evidence}"
                yield Hazard("donor_table", "review", "donor", pair.donor, "likely", None, detail)

    def carried(self) -> Iterator[Hazard]:
        """Id tables inside the fighter, whose rows are in the donor's order."""
        for table in self._found.tables:
            if self._ownership.hosts.get(table.name) == self._fighter:
                detail = f"{table.name} lies in the fighter's code and needs a row for each host id"
                yield Hazard(
                    "victim_table", "review", "donor", table.address, table.confidence, None, detail
                )

    def numbered(self) -> list[NumberedTable]:
        """The engine's other jump tables that the fighter uses, or that are shorter in the host."""
        by_id = {table.range.start for table in self._found.tables}
        hosts = {jumps.site: jumps for jumps in self._host.survey.jump_tables}
        found: dict[int, NumberedTable] = {}
        for jumps in self._rom.survey.jump_tables:
            if jumps.table in by_id or jumps.table in found or len(self._owners(jumps.site)) == 1:
                continue
            targets = enumerate(jump_targets(self._rom.survey, jumps))
            own = tuple(entry for entry, to in targets if self._owners(to) == (self._fighter,))
            twin = hosts.get(self._match().twin(jumps.site).settled or -1)
            place, selected = self._selected(jumps)
            if own or selected or (twin and twin.entries < jumps.entries):
                found[jumps.table] = NumberedTable(
                    jumps.table,
                    twin.table if twin else None,
                    jumps.entries,
                    twin.entries if twin else None,
                    str(place) if place else None,
                    tuple(sorted({*own, *selected})),
                    own,
                )
        return list(found.values())

    def _selected(self, jumps: JumpTable) -> tuple[Place | None, set[int]]:
        """The field that indexes the table, and the entries that the fighter's stores choose."""
        follower, at = self._follower, jumps.site
        for _ in range(_BEFORE_JUMP):
            if not (inner := follower.graph.predecessors(at)[0]):
                break
            instruction = follower.graph.at(at := inner[0])
            if instruction.name != "move" or instruction.operands[0].mode is not Mode.DISP:
                continue
            read = Touch(at, 0, instruction.size, Access.READ)
            for site in follower.follow(read, Number(Curve.identity()), doubtful=True).sites:
                if any(base.value == jumps.table for base in site.bases):
                    place = Place(True, instruction.operands[0].value, instruction.size)
                    if (variable := follower.accesses.variable(at, 0)) is not None:
                        place = Place(False, variable, instruction.size)
                    offsets = (site.index.curve.values.item(n) for n in self._numbers(place))
                    entries = {offset // jumps.stride for offset in offsets}
                    return place, {entry for entry in entries if entry < jumps.entries}
        return None, set()

    def _numbers(self, place: Place) -> set[int]:
        """Constants in the fighter's code that end up in this place, directly or as arguments."""
        if place not in self._stored:
            follower, numbers = self._follower, set()
            for touch in follower.accesses.touching(place):
                instruction = follower.graph.at(touch.address)
                if touch.access is not Access.WRITE or instruction.name != "move":
                    continue
                source = instruction.operands[0]
                given = [(touch.address, source.value)] if source.mode is Mode.IMMEDIATE else []
                if source.mode is Mode.DN:
                    origins = follower.origins.of(touch.address, source.register)
                    given = [(o.at, o.value) for o in origins if o.kind == "constant"]
                numbers |= {n % IDS for at, n in given if self._fighter in self._owners(at)}
            self._stored[place] = numbers
        return self._stored[place]


def numbered_hazard(table: NumberedTable) -> Iterator[Hazard]:
    what = f"the jump table indexed by {table.indexed_by or 'a number'}"
    severity: Severity
    if table.host_count is None:
        # Many tables share a field such as the state, so a stored number alone says little.
        severity = "review" if table.own else "note"
        detail = f"{what} has no settled twin in the host"
    else:
        lengths = f"{what} has {table.donor_count} entries, and the host's at"
        lengths += f" {hex_address(table.host or 0)} has {table.host_count}"
        if beyond := [entry for entry in table.used if entry >= table.host_count]:
            severity, detail = "blocker", f"{lengths}; the fighter uses {_entries(beyond)}"
        elif table.own:
            severity = "blocker"
            detail = f"{lengths}; the host has other code at the fighter's {_entries(table.own)}"
        elif table.host_count < table.donor_count:
            severity, detail = "warning", f"{lengths}; the fighter was not seen to use the rest"
        else:
            return
    yield Hazard("short_table", severity, "donor", table.donor, "likely", None, detail)


def _entries(entries: Sequence[int]) -> str:
    return f"{'entry' if len(entries) == 1 else 'entries'} {', '.join(map(str, entries))}"
