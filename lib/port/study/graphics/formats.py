"""Would the host's engine read a fighter's records as the donor's does?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import attrs

from port.analysis.record_walk import Root, Walk, row, walk
from port.games.records import Field, Game, RecordFormat, Sprite
from port.rom.image import Program

_LINKS = ("pointer", "offset", "inline")


@attrs.frozen
class FormatDifference:
    format: str
    how: str  # completes "the format ..."
    # False if the host merely declares no such format, and it holds no tile codes.
    blocks: bool = True


class Twins(NamedTuple):
    sprites: dict[str, Sprite]  # by the donor's format: how the host draws such a record
    differences: list[FormatDifference]


def twins_of(
    program: Program, donor: Game, host: Game | None, id: int, roots: Iterable[Root]
) -> Twins:
    """Inferred formats have no names in common, so the host's are tried on the fighter's data."""
    declared = (
        {n: r.sprite for n, r in host.records.items() if r.sprite and n not in host.inferred}
        if host
        else {}
    )
    twins = Twins(declared, [])
    rows = (row(program, donor, table, id) for table in donor.tables if table.record)
    starts = [Root(each.target, each.table.record or "") for each in rows if each and each.target]
    for root in (
        root for root in (*starts, *roots) if not _pairs_by_name(root.format, donor, host)
    ):
        ours = walk(program, donor, [Root(root.address, root.format)])
        if not (ours.sprite_lists or ours.links) or ours.stops:
            continue
        readings = list(_readings(program, donor, host, root, ours)) if host else []
        if not readings:
            how = "is read in another way by the host, or by no code that was found there"
            twins.differences.append(FormatDifference(root.format, how, bool(ours.sprite_lists)))
        for name in dict.fromkeys(each.format for each in ours.sprite_lists) if readings else ():
            own = donor.records[name].sprite
            found = {sprite for reading in readings for sprite in reading[name]}
            # The host may draw one kind of list from the fighter's bank, and from a fixed one.
            found = {s for s in found if own and (s.bank is None) == (own.bank is None)} or found
            found.update([twins.sprites[name]] if name in twins.sprites else [])
            if len({(sprite.bias, sprite.bank) for sprite in found}) > 1:
                how = "is drawn by the host with more than one bias or bank"
                twins.differences.append(FormatDifference(name, how))
            twins.sprites[name] = min(found, key=repr)
    return Twins(twins.sprites, list(dict.fromkeys(twins.differences)))


def _pairs_by_name(name: str, donor: Game, host: Game | None) -> bool:
    return name not in donor.inferred and not (
        host and host.inferred and name not in host.records and _draws_inferred(host)
    )


def _draws_inferred(game: Game) -> bool:
    return any(game.records[name].sprite for name in game.inferred)


def _readings(
    program: Program, donor: Game, host: Game, root: Root, ours: Walk
) -> Iterator[dict[str, set[Sprite]]]:
    """For each format of the host that finds the same links and sprites there: its sprites."""
    links = {(link.operand, link.target) for link in ours.links}
    names = {(*each.addresses,): each for each in ours.sprite_lists}
    firsts = {table.record for table in host.tables if table.record}
    is_first = any(table.record == root.format for table in donor.tables)
    # One reader may serve a table of portraits and the frames, each with its own bank.
    for group in (firsts, {*host.records} - firsts)[:: 1 if is_first else -1]:
        walks = (walk(program, host, [Root(root.address, name)]) for name in sorted(group))
        fitting = [
            theirs
            for theirs in walks
            if not theirs.stops and links == {(link.operand, link.target) for link in theirs.links}
            if {(*s.addresses, *s.attributes) for s in theirs.sprite_lists}
            == {(*s.addresses, *s.attributes) for s in ours.sprite_lists}
        ]
        for theirs in fitting:
            found = defaultdict[str, set[Sprite]](set)
            for each in theirs.sprite_lists:
                if sprite := host.records[each.format].sprite:
                    found[names[(*each.addresses,)].format].add(sprite)
            yield found
        if fitting:
            return


def differences(found: Walk, donor: Game, host: Game | None) -> Iterator[FormatDifference]:
    """Formats that both games declare pair by name. Cases that it never uses may differ."""
    used = dict.fromkeys(record.format for record in found.records if record.format)
    used |= dict.fromkeys(use.format for use in found.sprites)
    used = {name: None for name in used if _pairs_by_name(name, donor, host)}
    tables = (table for table in host.tables if table.record not in host.inferred) if host else ()
    theirs = {table.name: table.record for table in tables}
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
