"""Id safety from start to finish."""

from collections import Counter

from port.analysis.extents.id_tables import IDS
from port.analysis.record_walk.tables import check_id
from port.analysis.rom import Rom, inputs_of
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted
from port.fighters.discovery.run import discover, discover_tables
from port.fighters.discovery_report import cast_findings, discovery_gaps, lost_findings, no_reads
from port.fighters.lookup import who
from port.fighters.rows.report import directory_rows
from port.study.id_safety.code import code_hazards
from port.study.id_safety.donor import Donor, numbered_hazard
from port.study.id_safety.model import Hazard, HazardKind, IdSafety, NumberedTable
from port.study.id_safety.tables import growth, growth_hazard, indirect_hazards, row_hazards

_SEVERITIES = ("blocker", "review", "warning", "note")
_REMEDIES: dict[HazardKind, str] = {
    "mask": "Widen the mask where its tables have the rows, or choose an id that it keeps.",
    "range_check": "Read both ways, and move the limit if the newcomer belongs with the cast.",
    "comparison": "Read what it does for this id, or choose another.",
    "bit_set": "Decide whether the newcomer belongs in each set; a full one needs new code.",
    "bit_test": "Read what this bit of the id means.",
    "stored": "Find out who has this id, or choose another.",
    "changed": "Check that the id it becomes suits the newcomer.",
    "overrun": "Lengthen each table, or declare its count if it has the row.",
    "alias": "Give the id rows of its own.",
    "cannot_grow": "Move the table, and rewrite its readers. Keep the view they read it in.",
    "victim_table": "Rewrite it in the order of the host's ids.",
    "indirect_table": "Give every array a row for this id.",
    "donor_test": "Rewrite the test for the new id, or add it to the host.",
    "donor_table": "Find where the host keeps this, or carry the fighter's row another way.",
    "short_table": "Extend the host's table and renumber the fighter's entries.",
}


def check_id_safety(
    rom: Rom,
    id: int,
    *,
    new: bool = False,
    donor: Rom | None = None,
    fighter: int | None = None,
) -> Result[IdSafety]:
    """An id outside the cast is judged as `new`, and so is one that a donor's fighter takes."""
    if (donor is None) != (fighter is None):
        raise ArgumentError("a donor and its fighter go together", "Give both, or neither.")
    found = discover(rom)
    game = rom.game
    assert game
    _check(rom, id)
    if donor and fighter is not None:
        _check(donor, fighter)
    new = new or donor is not None or id not in game.cast
    tables = discover_tables(rom)
    rows = directory_rows(rom, id, new=new).result.rows
    grown = [growth(rom.program, table, id // game.id_step) for table in tables]
    hazards = [
        *code_hazards(game, found, id, new),
        *row_hazards(game, found, rows, id, new),
        *(h for pair in zip(tables, grown, strict=True) for h in growth_hazard(*pair, id)),
        *indirect_hazards(found, id, new),
    ]
    gaps = list(discovery_gaps(found))
    numbered: list[NumberedTable] = []
    if donor and fighter is not None:
        source = Donor(donor, fighter, rom)
        numbered = source.numbered()
        hazards += source.hazards(id)
        hazards += [hazard for table in numbered for hazard in numbered_hazard(table)]
        why = "Only jump tables are compared in length."
        gaps.append(Gap("numbered tables of data", why, needed=False))
    else:
        gaps.append(Gap("what a donor's engine does", "Give a donor and a fighter.", needed=False))
    hazards.sort(key=lambda h: (_SEVERITIES.index(h.severity), h.kind, h.game, h.address))
    serious = [hazard for hazard in hazards if hazard.severity != "note"]
    result = IdSafety(
        id,
        game.fighters.get(id),
        new,
        fighter,
        found.reads,
        dict(Counter(hazard.kind for hazard in serious)),
        Listing.of(hazards),
        Listing.of(rows),
        Listing.of(grown),
        Listing.of(numbered),
    )
    scope = f"{who(game, id)} at {counted(found.reads, 'read')} of the id"
    scope += f" and in {counted(len(rows), 'table')}"
    coverage = Coverage(scope, (f"field {found.field.offset:+#04x} and its copies",), tuple(gaps))
    findings = [*map(_finding, serious), *(() if tables else [no_reads(found)])]
    findings += [*cast_findings(found), *(lost_findings(found) if new else ())]
    return conclude(result, findings, coverage, inputs_of(donor=donor, host=rom))


def _check(rom: Rom, id: int) -> None:
    discover(rom)
    assert rom.game
    check_id(rom.game, id)
    if id >= IDS:
        raise ArgumentError(f"{id:#x} is too high an id to follow", f"Give one below {IDS:#x}.")


def _finding(hazard: Hazard) -> Finding:
    place = f"{'donor ' * (hazard.game == 'donor')}{hex_address(hazard.address)}"
    code = f"id_{hazard.kind}"
    return Finding(code, hazard.severity, place, f"{hazard.detail}.", _REMEDIES[hazard.kind])
