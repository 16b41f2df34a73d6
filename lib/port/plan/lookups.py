"""Resolve every name and address in a fighter's entry, and report all that fail at once."""

import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import attrs

from port.analysis.rom import Rom
from port.core.address import parse_address, parse_hex
from port.core.errors import ArgumentError
from port.core.ranges import Range, parse_range
from port.fighters.lookup import fighter_id
from port.plan.config.fighter import NOBODY, FighterEntry, own_map, parse_offset, with_own_map
from port.plan.config.ids import IN_DONOR, LEAVE, OTHERS
from port.plan.draft import Draft
from port.plan.model import Waiting, unused_line

T = TypeVar("T")
_Lookup = Callable[[Any], Hashable]


def fighter_in(rom: Rom, given: int | str) -> int:
    """One of the game's own fighters, by name or id."""
    id, fighters = fighter_id(rom, given), rom.game.fighters if rom.game else {}
    if fighters and id not in fighters:
        known = ", ".join(fighters.values())
        raise ArgumentError(f"{rom.image.name} has no fighter {id:#04x}", f"It has {known}.")
    return id


def to_bring(donor: Rom, item: int | str) -> Range:
    """Empty if it names only a start."""
    is_range = isinstance(item, str) and ":" in item
    start = 0 if is_range else parse_address(item, donor.labels)
    span = parse_range(str(item), donor.labels) if is_range else Range(start, start)
    if not donor.program.holds(span.start, span.size or 1):
        raise ArgumentError(
            f"{item} is not in the donor's program",
            "Only code and data can be brought. Give a variable's twin in `map`.",
        )
    return span


def looked_up(draft: Draft, key: str, entry: FighterEntry) -> FighterEntry | None:
    """`entry` without the lines that name nothing, each of which is a blocker.

    None if it is not even known who goes where.
    """
    host, donor = draft.host, draft.rom(entry.donor) if entry.donor else draft.host
    lines = _Lines(draft, key)
    in_donor = functools.partial(parse_address, labels=donor.labels)
    place_or_range = functools.partial(to_bring, donor)
    in_host, of_host = draft.address, functools.partial(fighter_in, host)

    def check(name: str) -> Hashable:
        own = name.startswith(IN_DONOR)
        return own, in_donor(name.removeprefix(IN_DONOR)) if own else in_host(name)

    def with_site(head: _Lookup) -> _Lookup:
        def both(name: str) -> Hashable:
            first, _, site = name.partition("@")
            return head(first), in_donor(site) if site else None

        return both

    def opponent(name: str) -> Hashable:
        return name if name == OTHERS or name in draft.config.fighters else of_host(name)

    seat, wanted = ("id", entry.id) if entry.replace is None else ("replace", entry.replace)
    of_donor, any_id = functools.partial(fighter_id, donor), functools.partial(fighter_id, host)
    known = [lines.holds(seat, wanted, any_id)]
    known += [lines.holds("fighter", entry.fighter, of_donor)] if entry.donor else []
    like = entry.like
    if like is not None and not lines.holds("like", like, of_host):
        # Any fighter will do. Without one, every row that it would have settled blocks too.
        like = min(host.game.fighters, default=0) if host.game else None
    entry = attrs.evolve(
        with_own_map(entry, lines.table("map", own_map(entry), in_donor, in_host)),
        like=like,
        bring=lines.items("bring", entry.bring, place_or_range),
        pointers=lines.items("pointers", entry.pointers, in_donor),
        not_pointers=lines.items("not_pointers", entry.not_pointers, place_or_range),
        accept=lines.items("accept", entry.accept, with_site(str)),
        fields=lines.table("fields", entry.fields, with_site(parse_offset), str),
        ids=lines.table("ids", entry.ids, with_site(of_donor), _or(NOBODY, any_id)),
        masks=lines.table("masks", entry.masks, check, str),
        tests=lines.table("tests", entry.tests, check, _or(LEAVE, of_host)),
        opponents=lines.table(
            "opponents", entry.opponents, opponent, functools.partial(fighter_in, donor)
        ),
        types=lines.table("types", entry.types, _type, _or(LEAVE, parse_hex)),
    )
    return entry if all(known) else None


def _or(word: str, lookup: _Lookup) -> _Lookup:
    return lambda value: value == word or lookup(value)


def _type(name: str) -> Hashable:
    return tuple(map(parse_hex, name.split(":")))


@attrs.frozen
class _Lines:
    draft: Draft
    key: str

    def holds(self, path: str, value: object, lookup: _Lookup) -> bool:
        return self._meaning(path, value, lookup) is not None

    def items(self, name: str, given: tuple[T, ...], lookup: _Lookup) -> tuple[T, ...]:
        return tuple(v for n, v in enumerate(given) if self.holds(f"{name}[{n}]", v, lookup))

    def table(
        self, name: str, given: Mapping[str, T], keys: _Lookup, values: _Lookup
    ) -> dict[str, T]:
        """Of two spellings of one key, the later counts."""
        kept: dict[Hashable, str] = {}
        for spelling, value in given.items():
            path = f'{name}."{spelling}"'
            meant = self._meaning(path, spelling, keys)
            if self.holds(path, value, values) and meant is not None:
                if meant in kept:
                    self.draft.report(
                        unused_line(self.key, name, kept[meant], f"is {spelling} again")
                    )
                kept[meant] = spelling
        return {spelling: given[spelling] for spelling in kept.values()}

    def _meaning(self, path: str, value: Any, lookup: _Lookup) -> Hashable:
        with self.draft.step(f"{self.key}.{path}"):
            try:
                return lookup(value)
            except Waiting:  # a label that this build has yet to define
                return str(value)
        return None
