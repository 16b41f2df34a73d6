"""Blocks and tile numbers that are legal to write and come out wrong, and what is drawn then."""

from collections.abc import Iterable, Iterator, Sequence

from port.boards.cps2.profiles import STOCK, Profile
from port.boards.cps2.sprites import BANK_TILES, SCROLL_TILES, Block, Entry
from port.core.ranges import Range, merged, total, without
from port.core.result import Finding, Severity
from port.core.words import counted
from port.graphics.demand import Demand, Sprite, spell, spell_range
from port.graphics.model import Flag, Misdraw
from port.graphics.seating import banks_of, cut

_BLOCK_FINDINGS: dict[Flag, tuple[Severity, str, str]] = {
    "ends_list": (
        "blocker",
        "attributes of 0xff00 or more end the list, so this sprite and all later ones vanish",
        "Split each block of 16 x 16 tiles.",
    ),
    "crosses_column": (
        "warning",
        "past column 15, MAME draws other tiles than FBNeo and the FPGA core once it is flipped",
        "Split each block at column 15, or keep the tiles of both rules.",
    ),
    "crosses_bank": (
        "warning",
        "MAME goes on into the next bank, while the FPGA core stays in the same one",
        "Move each block inside one bank.",
    ),
    "priority_0": (
        "note",
        "MAME never draws priority 0",
        "Set bits 13 to 15 of the X word if it should show.",
    ),
}


def flags(sprite: Sprite, block: Block) -> tuple[Flag, ...]:
    """`block` is the sprite's, after any move."""
    facts: dict[Flag, bool] = {
        "ends_list": block.ends_list,
        "crosses_column": block.crosses_column,
        "crosses_bank": block.crosses_bank,
        "scroll_bank": SCROLL_TILES.overlaps(Range(block.tile, block.last + 1)),
        "priority_0": sprite.entry is not None and not sprite.entry.priority,
    }
    return tuple(flag for flag, holds in facts.items() if holds)


def of_blocks(sprites: Sequence[Sprite], blocks: Sequence[Block]) -> Iterator[Finding]:
    flagged: dict[Flag, list[Sprite]] = {}
    for sprite, block in zip(sprites, blocks, strict=True):
        for flag in flags(sprite, block):
            flagged.setdefault(flag, []).append(sprite)
    for flag, (severity, what, step) in _BLOCK_FINDINGS.items():
        if found := flagged.get(flag):
            message = (
                f"{len(found):,} of {counted(len(sprites), 'sprite')}, the first here: {what}."
            )
            yield Finding(flag, severity, found[0].place, message, step)


def of_numbers(demand: Demand, tiles: Sequence[Range], *, moved: bool) -> Iterator[Finding]:
    if shared := total(tiles) - total(without(tiles, [SCROLL_TILES])):
        yield Finding(
            "scroll_bank",
            "warning" if moved or demand.source == "ranges" else "note",
            spell_range(SCROLL_TILES),
            f"{counted(shared, 'tile lies', 'tiles lie')} in bank 1, "
            "which backgrounds and fonts also draw from.",
            "Before changing a tile there, make sure that no scroll layer shows it.",
        )
    banks = sorted(banks_of(tiles))
    spread = moved and len(banks) > len(banks_of(demand.ranges))
    if spread or (demand.source == "ranges" and any(len(banks_of([r])) > 1 for r in tiles)):
        yield Finding(
            "spans_banks",
            "review" if spread and demand.source == "fighter" else "warning",
            spell(tiles[0].start),
            f"The tiles run through banks {banks}; an engine usually gives a fighter one.",
            "Keep them inside one bank, or have the engine choose the bank for each sprite.",
        )


def on_stock(misdraws: Sequence[Misdraw], target: Profile) -> Iterator[Finding]:
    """One finding for each way in which stock MAME goes wrong."""
    for effect in ("wrong_tile", "list_end"):
        if not (found := [wrong for wrong in misdraws if wrong.effect == effect]):
            continue
        first = found[0]
        boards = ", ".join(dict.fromkeys(wrong.written_for for wrong in found))
        sees = "ends the list at it: that sprite and all later ones vanish"
        if first.draws is not None:
            sees = f"draws tile {spell(first.draws)} instead, without a warning"
        yield Finding(
            f"stock_{effect}",
            "warning" if target is STOCK else "note",
            spell(first.start),
            f"Given tile {spell(first.start)} as written for {boards}, stock MAME {sees}.",
            "List the misdraws for the other tiles. Run such a build only on its own board.",
        )


def absent(count: int, name: str, region_tiles: int) -> Finding:
    return Finding(
        "tiles_absent",
        "warning",
        spell(region_tiles),
        f"{counted(count, 'tile lies', 'tiles lie')} past the end of the graphics of {name}.",
        "Check the bank, or load the set with its enlarged board.",
    )


def stock_draws(entry: Entry, region_tiles: int) -> tuple[int, ...]:
    """The tile in each cell of the screen, or none if MAME skips the entry or stops at it."""
    if STOCK.ends_list(entry) or not entry.priority:
        return ()
    return STOCK.block(entry).in_mame(region_tiles)


def misdraws(tiles: Iterable[Range], written_for: Profile, region_tiles: int) -> Iterator[Misdraw]:
    """For each run of tiles that comes out wrong. A stock board's region has `region_tiles`."""
    for run in cut(merged(tiles), BANK_TILES):
        if run.start >= written_for.tiles:
            return
        entry = written_for.entry(Block(run.start))
        if STOCK.ends_list(entry):
            yield Misdraw(run.start, run.end, written_for.name, "list_end", None)
            continue
        lost = run.start - STOCK.block(entry).tile
        for seen in cut([Range(run.start - lost, run.end - lost)], region_tiles):
            start, draws = seen.start + lost, seen.start % region_tiles
            if draws != start:
                yield Misdraw(start, seen.end + lost, written_for.name, "wrong_tile", draws)
