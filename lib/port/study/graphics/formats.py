"""Would the host's engine read a fighter's records as the donor's does?"""

from collections.abc import Iterator

import attrs

from port.analysis.record_walk import Walk
from port.games.records import Field, Game, RecordFormat

_LINKS = ("pointer", "offset", "inline")


@attrs.frozen
class FormatDifference:
    format: str
    how: str  # completes "the format ..."
    # False if the host merely declares no such format, and it holds no tile codes.
    blocks: bool = True


def differences(found: Walk, donor: Game, host: Game | None) -> Iterator[FormatDifference]:
    """Formats pair by name. Cases that this fighter never uses may differ."""
    used = dict.fromkeys(record.format for record in found.records if record.format)
    used |= dict.fromkeys(use.format for use in found.sprites)
    theirs = {table.name: table.record for table in host.tables} if host else {}
    for table in donor.tables:
        if table.record in used and theirs.get(table.name) not in (None, table.record):
            how = f"is {theirs[table.name]} in the host's table {table.name}"
            yield FormatDifference(table.record or "", how)
    for name in used:
        record = donor.records[name]
        if (twin := host.records.get(name) if host else None) is None:
            yield FormatDifference(name, "is not declared for the host", bool(record.sprite))
        elif how := next(_between(record, twin, set(used)), ""):
            yield FormatDifference(name, how)


def _between(ours: RecordFormat, theirs: RecordFormat, used: set[str]) -> Iterator[str]:
    if ours.size != theirs.size:
        yield f"has {ours.size:#x} bytes in the donor and {theirs.size:#x} in the host"
    if ours.view != theirs.view:
        yield f"is read in the {ours.view} view by the donor and the {theirs.view} view by the host"
    if ours.sprite and _sprite_words(ours) != _sprite_words(theirs):
        yield "keeps its tile code or attributes elsewhere in the host, or has none"
    own, twins = ({field.name: field for field in r.fields} for r in (ours, theirs))
    for field in ours.fields:
        if field.when and field.to and field.to not in used:
            continue
        if field.name in twins and field != twins[field.name]:
            yield f"has another field {field.name} in the host"
        elif field.name not in twins and field.type in _LINKS:
            yield f"has no field {field.name} in the host"
    for field in theirs.fields:
        if field.name not in own and field.type in _LINKS and not field.when:
            yield f"has a field {field.name} that only the host follows"


def _sprite_words(record: RecordFormat) -> tuple[Field | str | None, ...]:
    """The bias and the bank are left out: moving the tiles allows for them."""
    if record.sprite is None:
        return ()
    own = {field.name: attrs.evolve(field, name="") for field in record.fields}
    names = (record.sprite.tile, record.sprite.attributes)
    return tuple(own.get(name or "", name) for name in names)
