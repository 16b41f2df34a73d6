"""What the readers of a fighter's data leave open, as doubts that stop a build."""

from collections.abc import Iterator

from port.analysis.layouts.may_read.model import DataLayout
from port.analysis.rom import Rom
from port.boards.cps2.sprites import OBJECT_RAM
from port.core.address import hex_address
from port.fighters.contents.trace import FighterContents
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.formats import contradictions
from port.fighters.discovery.run import discover_tables, executor_of, known_game
from port.games.formats import has_sprites
from port.m68k.text import text
from port.study.fighter.model import Doubt

_LONGEST = 0x10000  # bytes; longer data of no format has likely run on into something else


def data_doubts(donor: Rom, id: int, contents: FighterContents) -> Iterator[Doubt]:
    layouts = layouts_of(donor)
    graph = layouts.follower.graph

    def told(at: int) -> str:
        return f"`{text(graph.at(at))}` at {hex_address(at)}"

    for start, at in contents.lost.items():
        message = f"The address of this data is lost at {told(at)}, so its end, and what it leads "
        message += "to by offsets, are not known"
        advice = 'Read what uses it, and take in all of it with bring = ["START:END"]'
        yield Doubt("data_unexplained", start, message, advice)
    for start, at in contents.computed.items():
        message = f"{told(at)} uses an address that is worked out from a value of this data, and "
        message += "such a value is not rewritten"
        yield Doubt("address_computed", start, message, "Correct each such value with a patch")
    for data in dict.fromkeys(data for data, _ in contents.read_as if data.size > _LONGEST):
        message = f"Nothing shows where this data ends, so all {data.size:,} bytes up to "
        message += f"{hex_address(data.end)} would come along"
        advice = "Declare its format, or give the donor a label at its end in hints.labels"
        yield Doubt("data_unexplained", data.start, message, advice)
    for start, target in contents.apart.items():
        span = f"{hex_address(min(start, target))}:{hex_address(max(start, target) + 2)}"
        message = f"An offset in this data may lead to {hex_address(target)}, outside its block"
        yield Doubt("offset_leaves", start, message, f'Keep the distance with bring = ["{span}"]')
    yield from _contradicted(donor, id, contents)
    drawn: dict[DataLayout, int] = {}
    for data, layout in contents.read_as:
        drawn.setdefault(layout, data.start)
    for layout, start in drawn.items() if has_sprites(known_game(donor)) else ():
        if any(at in OBJECT_RAM for read in layout.reads for at in layouts.outputs(read)):
            message = "This data is written to object RAM and has no declared format, so the "
            message += "tiles that it names are not moved"
            advice = 'Declare its format, or list its tiles as tiles = ["START:END"]'
            yield Doubt("sprites_undeclared", start, message, advice)


def _contradicted(donor: Rom, id: int, contents: FighterContents) -> Iterator[Doubt]:
    """A port goes by the declared formats, so they must be as the code reads the data."""
    if (game := known_game(donor)) is None or not game.records.keys() - game.inferred:
        return
    executor, tables = executor_of(donor), discover_tables(donor)
    for table, found in contradictions(donor, game, executor, tables, id, contents.omitted):
        message = f"The declared format of {table.name} is not as the code reads it, in "
        message += f"{found.place}. {found.message.removesuffix('.')}"
        advice = "Correct the format, or take `record` from the table to have it inferred"
        yield Doubt("format_disagrees", table.address, message, advice, blocks=False)
