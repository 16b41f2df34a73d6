"""Find the fighter ids that a hack takes: spare ids whose rows it fills or adds."""

from collections.abc import Iterator, Mapping

import attrs

from port.analysis.record_walk import Row, row, rows
from port.core.address import hex_address
from port.games.layout import known_rows
from port.games.records import LINK_SIZES, Game, IdTable
from port.hacks.hack import HackDiff
from port.hacks.model import Conflict

_IDS = 0x100  # an id is one byte

Taken = Mapping[int, Mapping[str, Row]]  # by id, then by table


def ids_taken(diff: HackDiff) -> Taken:
    base, game = diff.baseline.rom.program, diff.baseline.rom.game
    taken: dict[int, dict[str, Row]] = {}
    if game is None or not diff.changed.any():
        return taken
    cast = (game.cast or _ids_in_use(diff, game)) - _renamed(diff, game)
    for was in game.tables:
        now = diff.tables[was.name]
        for old in rows(base, game, was):
            new = row(diff.given.program, game, now, old.id)
            if new and old.id not in cast and _differs(diff, old, new):
                taken.setdefault(old.id, {})[was.name] = new
        for new in _added(diff, game, was, now):
            taken.setdefault(new.id, {})[was.name] = new
    return taken


def _differs(diff: HackDiff, old: Row, new: Row) -> bool:
    if old.target is None:
        return old.content != new.content
    followed = any(
        (r.old, r.new) == (old.target, new.target) for r in diff.redirects if r.by_reader
    )
    return old.target != new.target and not followed and not _still_aliases(diff, old, new)


def _still_aliases(diff: HackDiff, old: Row, new: Row) -> bool:
    """A spare row that copied a fighter's, and was kept in step with it, is not taken."""
    base, game = diff.baseline.rom.program, diff.baseline.rom.game
    assert game
    twins = (r.id for r in rows(base, game, old.table) if r.target == old.target and r.id < old.id)
    now = (row(diff.given.program, game, new.table, id) for id in twins)
    return any(twin and twin.target == new.target for twin in now)


def _renamed(diff: HackDiff, game: Game) -> set[int]:
    """Ids of the cast that the hack's own facts give to someone else."""
    if (own := diff.given.game) is None:
        return set()
    renamed = {id for id, name in own.fighters.items() if game.fighters.get(id) != name}
    return renamed | set(own.newcomers)


def _ids_in_use(diff: HackDiff, game: Game) -> frozenset[int]:
    """With no fighter named: ids that are first to hold some pointer, or all if none can."""
    every = [r for table in game.tables for r in rows(diff.baseline.rom.program, game, table)]
    first = {(r.table.name, r.target): r.id for r in reversed(every) if r.target is not None}
    return frozenset(first.values() or (r.id for r in every))


def _added(diff: HackDiff, game: Game, was: IdTable, now: IdTable) -> Iterator[Row]:
    """Rows past the base's last. Filler before a newcomer's row is null, or repeats a row."""
    baseline, frame, hack = diff.baseline, diff.baseline.frame, diff.given.program
    count, survey = known_rows(game, was), diff.rom.survey
    seen = {r.content for r in rows(hack, game, attrs.evolve(now, count=count))}
    starts = {t.address for t in diff.tables.values()} | set(diff.references.target.tolist())
    last = None
    for id in range(count * game.id_step, _IDS, game.id_step):
        new = row(hack, game, now, id)
        if new is None or frame.has(survey.code, new.address) or new.address in starts:
            break
        edited = frame.within(diff.changed, new.address, new.range.end).any()
        if now.address == was.address and not _was_fill(diff, new):
            # Without a count, the rows after the cast's may be spare ids, or other data.
            if was.count is not None or len(baseline.references_to(new.address)):
                break
            if frame.has(baseline.known, new.address):
                break
            if edited and id in _plausible(game):
                yield new
            continue
        if not frame.within(diff.claimed, new.address, new.range.end).any():
            break
        if now.kind not in LINK_SIZES:
            last = new if edited and any(new.content) else last
        elif new.target is not None and not hack.holds(new.target):
            break
        elif new.target is not None and new.content not in seen:
            yield new
    if last and not _copied_along(diff, was, last):
        yield last


def _was_fill(diff: HackDiff, new: Row) -> bool:
    """A table can grow in place into padding, however little, that nothing else uses."""
    baseline, base = diff.baseline, diff.baseline.rom.program
    if not base.holds(new.address, len(new.content)) or baseline.frame.has(
        baseline.blank, new.address
    ):
        return True
    stored = set(base.read(new.address, len(new.content), "data"))
    unused = not baseline.frame.has(baseline.known, new.address)
    return unused and stored in ({0}, {0xFF}) and not len(baseline.references_to(new.address))


def _plausible(game: Game) -> range:
    """The ids that some table is known to have a row for."""
    return range(max(known_rows(game, table) for table in game.tables) * game.id_step)


def _copied_along(diff: HackDiff, was: IdTable, new: Row) -> bool:
    """Is it what followed the table in the base, which a generous copy brought with it?"""
    game = diff.baseline.rom.game
    old = row(diff.baseline.rom.program, game, was, new.id) if game else None
    return old is not None and old.content == new.content


def same_ids(one: HackDiff, other: HackDiff, ours: Taken, theirs: Taken) -> Iterator[Conflict]:
    """If one hack's rows for an id are all the other's too, they add the same fighter."""
    for id in sorted(ours.keys() & theirs.keys()):
        a, b = ({(n, r.content) for n, r in taken[id].items()} for taken in (ours, theirs))
        if a <= b or b <= a:
            continue
        place = next(iter(ours[id].values())).range
        detail = f"both take id {id:#04x}: " + "; ".join(
            f"{diff.letter} in {', '.join(taken[id])}"
            for diff, taken in ((one, ours), (other, theirs))
        )
        yield one.conflict(other, "same_id", place, detail)


def rows_behind_moved(mover: HackDiff, user: HackDiff, taken: Taken) -> Iterator[Conflict]:
    """Rows that `user` adds behind a table that `mover` has moved away."""
    baseline = mover.baseline
    for id, own in taken.items():
        for name, new in own.items():
            to, at = mover.tables[name].address, new.table.address
            in_place = any(span.start == at for span in baseline.tables)
            if in_place and to != at and baseline.row(new.address) is None:
                detail = (
                    f"{user.letter} adds row {id:#04x} to {name}, "
                    f"which {mover.letter} moved to {hex_address(to)}"
                )
                yield mover.conflict(user, "edits_moved", new.range, detail)
