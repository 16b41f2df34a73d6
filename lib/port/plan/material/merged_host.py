"""The host with its merged hacks applied, which the other steps build on."""

import hashlib
from collections.abc import Iterator, Sequence

import attrs

from port.analysis.extents.dead_code import left_dead
from port.analysis.rom import Rom
from port.boards.cps2.cipher import decrypt
from port.boards.cps2.key import decode_key
from port.core.ranges import Range
from port.games.hints import Hints
from port.games.layout import extent
from port.hacks.hack import HackDiff
from port.plan.apply import stored_program
from port.plan.draft import Draft
from port.plan.material.redirect import from_outside
from port.plan.step_notes import Abandoned


def with_hacks(draft: Draft, diffs: Sequence[HackDiff]) -> Rom:
    """Called when the hacks' edits are the only ones. It is surveyed only if a step needs that."""
    host, image = draft.host, draft.host.image
    if not (diffs := [diff for diff in diffs if diff.runs]):
        return host
    data = opcodes = stored_program(image, tuple(draft.edits))
    if image.key is not None and image.program.limit is not None:
        opcodes = decrypt(data, decode_key(image.key), image.program.base)
    program = attrs.evolve(image.program, data=data, opcodes=opcodes)
    image = attrs.evolve(image, program=program, sha256=hashlib.sha256(data).hexdigest())
    game = host.game
    if game:
        moved = {n: t for diff in diffs for n, t in diff.tables.items() if t not in game.tables}
        tables = tuple(moved.get(table.name, table) for table in game.tables)
        added = {
            c.start: f"{c.purpose}@{c.start:#04x}" for c in draft.claims.made if c.space == "ids"
        }
        fighters = {**added, **game.fighters} if game.fighters else {}
        game = attrs.evolve(game, tables=tables, fighters=dict(sorted(fighters.items())))
    return attrs.evolve(host, image=image, game=game, hints=_hints(host.hints, diffs))


def _hints(host: Hints, diffs: Sequence[HackDiff]) -> Hints:
    """The hacks' own, and those of the host that no hack has overwritten."""
    joined = {}
    for name in ("entries", "data", "pointers", "not_pointers"):
        inherited, own = getattr(host, name), [getattr(diff.rom.hints, name) for diff in diffs]
        every = dict.fromkeys(hint for hints in own for hint in hints)
        lost = {hint for hints in own for hint in {*inherited} - {*hints}}
        joined[name] = tuple(hint for hint in every if hint not in lost)
    return attrs.evolve(host, **joined)  # type: ignore[arg-type]


def abandoned_by(host: Rom, key: str, diff: HackDiff) -> Iterator[Abandoned]:
    """The tables that a hack moved, and all else whose users it sends to new material."""
    game, tables = host.game, set[int]()
    for table in game.tables if game and diff.runs else ():
        if game and (new := diff.tables[table.name].address) != table.address:
            old = extent(game, table)
            tables.add(table.address)
            to = new + old.start - table.address
            yield Abandoned("hacked", key, old, to, label=table.name, dead=old)
    for start, new in {each.old: each.new for each in diff.redirects}.items():
        block = next((run for run in diff.runs if new in run), None)
        if block is None or start in tables or any(start in run for run in diff.runs):
            continue
        dead = left_dead(host.survey, start, block.end - new)
        span = Range(start, start + 1)
        users = from_outside(diff.rom.survey.references, span).source.tolist()
        users = [at for at in users if not (dead and at in dead)]
        if all(any(at in run for run in diff.runs) for at in users):  # the hack may wrap it
            yield Abandoned("hacked", key, span, new, dead=None if users else dead)
