"""Can this board draw these tiles?"""

from collections.abc import Iterator, Sequence

import attrs

from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.profiles import PROFILES, STOCK, Profile, profile
from port.boards.cps2.sprites import SCROLL_TILES, SHEET_WIDTH, STOCK_TILES, Block
from port.core import masks
from port.core.errors import ArgumentError
from port.core.masks import Mask
from port.core.progress import stage
from port.core.ranges import Range, merged, total, without
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted
from port.graphics import hazards, seating
from port.graphics.census import lazy_graphics, tile_census
from port.graphics.demand import Demand, Sprite, read_demand, spell, spell_range
from port.graphics.hazards import misdraws, stock_draws
from port.graphics.model import (
    Answer,
    BoardVerdict,
    Misdraw,
    SpriteCheck,
    TileCheck,
    TileMove,
    TileRange,
)

ENLARGED_UNCONFIRMED = Gap(
    "enlarged boards in an emulator",
    "only the stock board is confirmed in MAME; the others follow their emulators' sources",
    needed=False,
)


@attrs.frozen(eq=False)
class _Plan:
    """Where the tiles are checked."""

    tiles: tuple[Range, ...]  # empty if that is not known
    moves: tuple[TileMove, ...] = ()
    seatings: dict[str, seating.Seating] | None = None  # by board, if a place was sought
    seatable: Mask | None = None  # the host's


def check_tiles(
    rom: Rom | None = None,
    *,
    fighter: int | None = None,
    count: int | None = None,
    ranges: Sequence[Range] = (),
    object_ram: bytes | None = None,
    encoding: str | None = None,
    swapped: bool | None = None,
    host: Rom | None = None,
    base: int | None = None,
    board: str | None = None,
) -> Result[TileCheck]:
    """Check a `fighter` of `rom`, a `count`, `ranges` or a dump of `object_ram` on each board.

    `encoding` is the board that the dump was written for, and `swapped` says whether its byte
    pairs are exchanged; None detects that. The tiles are checked where they are, or moved to the
    tile `base`, or else seated in `host`. The status is about `board`, by default the host's.
    """
    home = host or rom
    target = profile(board or (home.image.board if home else STOCK.name))
    written_for = encoding or (rom.image.board if rom else target.name)
    demand = read_demand(rom, fighter, count, ranges, object_ram, written_for, swapped)
    if demand is None:
        raise ArgumentError(
            "no tiles were given", "Give a fighter, a count, ranges or a dump of object RAM."
        )
    # Moved with no host named, the tiles are no longer in the ROM that they came from.
    region = (
        lazy_graphics(home).size // TILE_SIZE if home and (host or base is None) else STOCK_TILES
    )
    stock_region = min(region, STOCK_TILES)
    stage("seating tiles")
    census = tile_census(host, target) if host else None
    plan = _plan(demand, census.on_any_board if census else None, base, target)
    verdicts = {each.name: _verdict(demand, plan, each, stock_region) for each in PROFILES}
    writer = _writer(demand, plan, target)
    wrong = _misdraws(demand, plan, stock_region)
    blocks = [_moved(sprite.block, plan) for sprite in demand.sprites]
    list_end = next((sprite.number for sprite in demand.sprites if sprite.hidden), None)

    findings = [*demand.findings, *(census.findings if census else ())]
    findings += _verdict_findings(demand, plan, verdicts, target)
    findings += hazards.on_stock(wrong, target)
    findings += hazards.of_blocks(demand.sprites, blocks)
    findings += hazards.of_numbers(demand, plan.tiles, moved=bool(plan.moves))
    if home and not plan.moves and (absent := total(without(plan.tiles, [Range(0, region)]))):
        findings.append(hazards.absent(absent, home.image.name, region))

    def sprite_check(index: int) -> SpriteCheck:
        return _sprite_check(demand.sprites[index], blocks[index], plan, writer, stock_region)

    result = TileCheck(
        source=demand.source,
        board=target.name,
        count=demand.count,
        span=TileRange(plan.tiles[0].start, plan.tiles[-1].end) if plan.tiles else None,
        fit=plan.seatings[target.name].fit if plan.seatings else None,
        boards=tuple(verdicts.values()),
        stock_list_end=None if plan.moves else list_end,
        ranges=Listing.of(TileRange(r.start, r.end) for r in demand.ranges if count is None),
        moves=Listing.of(plan.moves),
        sprites=Listing(len(blocks), sprite_check),
        misdraws=Listing.of(wrong),
    )
    gaps = [*demand.gaps, *(census.gaps if census else ()), ENLARGED_UNCONFIRMED]
    coverage = _coverage(demand, plan, host, target, stock_region, gaps)
    inputs = {**(rom.inputs if rom else {}), **demand.inputs}
    if host:  # a hack and its base often share a file name
        inputs[f"host {host.image.name}"] = host.image.sha256
    return conclude(result, findings, coverage, inputs)


def _plan(demand: Demand, seatable: Mask | None, base: int | None, target: Profile) -> _Plan:
    if base is not None and demand.ranges:
        shift = _shift(demand, base)
        moves = tuple(TileMove(r.start, r.end, r.start + shift) for r in demand.ranges)
        return _Plan(merged(seating.destinations(moves)), moves, None, seatable)
    if seatable is None:
        return _Plan(() if demand.source == "count" else demand.ranges)
    seatings = seating.seat_everywhere(demand, seatable)
    # If they do not fit the target, show where they would have to go.
    choices = (seatings[each.name].moves for each in (target, *PROFILES))
    moves = next(filter(None, choices), ())
    return _Plan(merged(seating.destinations(moves)), moves, seatings, seatable)


def _shift(demand: Demand, base: int) -> int:
    lowest = demand.ranges[0].start
    column = lowest % SHEET_WIDTH
    if base < 0 or (demand.source != "count" and base % SHEET_WIDTH not in (0, column)):
        raise ArgumentError(
            f"moving tile {spell(lowest)} to {spell(base)} would change its column",
            "Give a base that is a multiple of 16.",
        )
    return base if demand.source == "count" else base - base % SHEET_WIDTH - (lowest - column)


def _moved(block: Block, plan: _Plan) -> Block:
    return Block(seating.moved(plan.moves, block.tile), block.attributes) if plan.moves else block


def _verdict(demand: Demand, plan: _Plan, board: Profile, stock_region: int) -> BoardVerdict:
    def verdict(can_draw: Answer, why: str) -> BoardVerdict:
        return BoardVerdict(board.name, can_draw, why, confirmed_in_mame=board is STOCK)

    limit = stock_region if board is STOCK else board.tiles
    if any(sprite.block.ends_list for sprite in demand.sprites):
        return verdict("no", "a block of 16 x 16 tiles ends the list")
    if plan.seatings:
        fit = plan.seatings[board.name].fit
        return verdict(fit.fits, fit.why)
    if demand.count > limit:
        return verdict("no", f"{demand.count:,} tiles are more than its {limit:,}")
    if not plan.tiles:
        why = f"it has {limit:,} tiles, but nothing says which are free"
        return verdict("unknown", why if demand.count else "no tiles were found")
    if beyond := total(without(plan.tiles, [Range(0, limit)])):
        holder = "the graphics region's" if limit < board.tiles else "its"
        return verdict(
            "no",
            f"{counted(beyond, 'tile lies', 'tiles lie')} past {holder} last, {spell(limit - 1)}",
        )
    why = f"the highest tile is {spell(plan.tiles[-1].end - 1)}"
    return verdict("yes", f"{why}, but the place is not free" if _taken(plan, board) else why)


def _taken(plan: _Plan, board: Profile) -> Sequence[Range]:
    """The destinations that are not seatable in the host."""
    if plan.seatable is None:
        return ()
    return without(plan.tiles, masks.to_ranges(seating.room_on(board, plan.seatable)))


def _verdict_findings(
    demand: Demand, plan: _Plan, verdicts: dict[str, BoardVerdict], target: Profile
) -> Iterator[Finding]:
    if plan.seatings:
        yield from seating.fit_findings(demand, plan.seatings, target)
    elif (verdict := verdicts[target.name]).can_draw == "no":
        able = ", ".join(name for name, each in verdicts.items() if each.can_draw == "yes")
        yield Finding(
            "cannot_draw",
            "blocker",
            target.name,
            f"A {target.title} board cannot draw them: {verdict.why}.",
            f"Move them, or use a board that can: {able}." if able else "Move or change them.",
        )
    elif taken := _taken(plan, target):
        yield Finding(
            "tiles_in_use",
            "blocker",
            spell(taken[0].start),
            f"The place is not free in the host: {counted(total(taken), 'tile is', 'tiles are')} "
            "not seatable there.",
            "Leave out --to to have a place found, or see capacity --list tile_regions.",
        )


def _writer(demand: Demand, plan: _Plan, target: Profile) -> Profile:
    """The board whose way of writing the sprites is shown to stock MAME."""
    end = plan.tiles[-1].end if plan.tiles else 0
    choices = (target, demand.encoding or target, *PROFILES)
    return next((each for each in choices if each.tiles >= end), PROFILES[-1])


def _misdraws(demand: Demand, plan: _Plan, stock_region: int) -> list[Misdraw]:
    if demand.encoding and not plan.moves:
        return list(misdraws(plan.tiles, demand.encoding, stock_region))
    # Every board writes the stock numbers alike.
    enlarged = without(plan.tiles, [Range(0, STOCK_TILES)])
    return [
        wrong
        for each in PROFILES
        for wrong in misdraws(plan.tiles if each is STOCK else enlarged, each, stock_region)
    ]


def _sprite_check(
    sprite: Sprite, block: Block, plan: _Plan, writer: Profile, stock_region: int
) -> SpriteCheck:
    draws: tuple[int, ...] = ()
    if sprite.entry and not plan.moves:
        draws = () if sprite.hidden else stock_draws(sprite.entry, stock_region)
    elif plan.tiles and block.tile < writer.tiles:
        draws = stock_draws(writer.entry(block), stock_region)
    return SpriteCheck(
        address=sprite.address,
        entry=sprite.number,
        tile=sprite.block.tile,
        moved_to=block.tile if plan.moves else None,
        width=block.width,
        height=block.height,
        flags=hazards.flags(sprite, block),
        stock_draws=draws,
    )


def _coverage(
    demand: Demand, plan: _Plan, host: Rom | None, target: Profile, region: int, gaps: list[Gap]
) -> Coverage:
    examined = [counted(len(demand.sprites), "sprite")] if demand.sprites else []
    examined.append(f"stock MAME with a graphics region of {region:#x} tiles")
    scope = f"{demand.subject} on a {target.title} board"
    if host:
        scope += f", in {host.image.name}"
        examined.append(f"the host's blank tiles outside {spell_range(SCROLL_TILES)}")
    elif demand.source == "count" and not plan.tiles:
        gaps.append(Gap("where the tiles would go", "give a host or a base tile"))
    elif plan.moves:
        gaps.append(Gap("whether those tiles are free", "no host was given", needed=False))
    if demand.source in ("count", "ranges"):
        gaps.append(Gap("the shapes of blocks", "no sprites were given", needed=False))
    return Coverage(scope, tuple(examined), tuple(gaps))
