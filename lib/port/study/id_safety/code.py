"""Id hazards in the host's code: masks, tests, bit sets and stores."""

from collections.abc import Iterator

from port.analysis.extents.id_tables import IDS
from port.core.result import Severity
from port.fighters.discovery.model import Discovery, IdUse
from port.fighters.lookup import who
from port.games.records import Game
from port.study.id_safety.model import Hazard

_Ruling = tuple[Severity, str, int | None]


def code_hazards(game: Game, found: Discovery, id: int, new: bool) -> Iterator[Hazard]:
    for use in found.uses:
        if use.kind == "lost":
            continue
        severity, detail, becomes = _rule(game, found, use, id)
        if not new:
            severity = "note"  # the game was written for its own cast
        elif use.confidence == "possible" and severity != "note":
            severity, detail = "warning", f"{detail}, if what it has is the id"
        where = " on a copy of the id" if use.on_copy else ""
        detail = f"`{use.instruction}`{where} {detail}"
        yield Hazard(use.kind, severity, "host", use.address, use.confidence, becomes, detail)


def _rule(game: Game, found: Discovery, use: IdUse, id: int) -> _Ruling:
    if use.kind == "copy":
        return "note", f"copies the id {use.detail}", None
    if (outcome := use.outcomes[id]) is None:
        return "note", "is not reached with this id", None
    match use.kind:
        case "mask":
            return _mask(game, found, use, id, outcome)
        case "bit_set":
            return _bit_set(game, use, id, outcome)
        case "changed":
            return "review", f"changes it to {who(game, outcome)} in the field itself", outcome
        case "stored" if outcome:
            # A struct is cleared with zero, whoever has that id.
            return "blocker" if id else "review", "stores this id: the game already uses it", None
        case "stored":
            return "note", "stores another id", None
        case "comparison" if outcome:
            return "review", "singles out this id: the game already treats it specially", None
        case "comparison":
            named = next(other for other in range(0, IDS, game.id_step) if use.outcomes[other])
            return "note", f"singles out {who(game, named)}", None
    alike = [other for other in found.cast if other < IDS and use.outcomes[other] == outcome]
    if alike := [other for other in alike if other != id]:
        return "note", f"treats this id like {len(alike)} of the cast", None
    return "review", "sends this id a way that no named fighter takes", None


def _mask(game: Game, found: Discovery, use: IdUse, id: int, becomes: int) -> _Ruling:
    if becomes == id:
        return "note", "leaves this id as it is", None
    detail = f"turns this id into {who(game, becomes)}"
    if use.detail:
        return "blocker", f"{detail}, {use.detail}", becomes
    row = id // game.id_step
    fed = [
        table
        for table in found.tables
        if any(r.id_read == use.id_read and r.rows[id] not in (None, row) for r in table.readers)
    ]
    if short := [t for t in fed if t.count is not None and t.count <= row]:
        why = f"{short[0].name} has only {short[0].count} rows, so widening it would overrun that"
        return "review", f"{detail}; {why}", becomes
    if fed and all(table.count for table in fed):
        return "blocker", f"{detail}, though {fed[0].name} has a row for it", becomes
    return "blocker", f"{detail}; it is not known whether it can be widened", becomes


def _bit_set(game: Game, use: IdUse, id: int, bit: int) -> _Ruling:
    width = use.width
    if bit >= width:
        sharing = (
            other
            for other in range(0, id, game.id_step)
            if (own := use.outcomes[other]) is not None and own == bit % width
        )
        # A bit instruction wraps round; a shift just loses the bit.
        other = next(sharing, None) if use.instruction.startswith("b") else None
        shared = "" if other is None else f", so it gets the bit of {who(game, other)}"
        return "blocker", f"has only {width} bits and this id needs bit {bit}{shared}", other
    if not use.tests_set:
        return "note", f"uses bit {bit} of {width} for this id", None
    if use.has(id):
        return "review", f"tests the set {use.constant:#x}, which already holds this id", None
    return "warning", f"tests the set {use.constant:#x}; bit {bit}, this id's, is clear", None
