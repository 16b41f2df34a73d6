"""What record formats hold, and what they need from one another."""

from collections.abc import Iterator, Mapping

from port.games.records import TO_FIRST_TARGET, Field, Game, RecordFormat

_NUMBERS = ("u8", "u16", "s16", "u32")


def names_used(field: Field) -> Iterator[str]:
    """The fields whose values decide whether, and how often, `field` is there."""
    if isinstance(field.count, str) and field.count != TO_FIRST_TARGET:
        yield field.count
    if field.skip:
        yield field.skip
    for condition in (field.when, field.unless, *field.given):
        if condition:
            yield condition.field


def is_number(field: Field) -> bool:
    """Has it one value, which later fields and records can use?"""
    return field.count == 1 and not field.count_add and field.type in _NUMBERS


def has_sprites(game: Game | None) -> bool:
    """Is a sprite format declared?"""
    return game is not None and any(record.sprite for record in game.records.values())


def borrowed_names(records: Mapping[str, RecordFormat]) -> dict[str, tuple[str, ...]]:
    """For each format, the fields that it takes from the records that lead to it."""
    needs: dict[str, tuple[str, ...]] = dict.fromkeys(records, ())
    settled = False
    while not settled:
        found = {name: _borrowed(record, needs) for name, record in records.items()}
        settled, needs = found == needs, found
    return needs


def _borrowed(record: RecordFormat, needs: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    own: set[str] = set()
    wanted: set[str] = set()
    for field in record.fields:
        wanted |= set(names_used(field)) - own
        if is_number(field):
            own.add(field.name)
    later = {name for field in record.fields for name in needs.get(field.to or "", ())}
    if sprite := record.sprite:
        later |= {sprite.tile, sprite.attributes or sprite.tile}
    return tuple(sorted(wanted | (later - own)))
