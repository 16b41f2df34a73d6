"""The `rebase` operation: list the sites to rewrite when blocks move."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.core.result import Result
from port.core.words import counted
from port.fighters.lookup import fighter_id
from port.ops.support.arguments import Fighter, Place, Span, Twins, read_twins
from port.ops.support.declare import operation, with_receipts

if TYPE_CHECKING:
    import port.relocate.rebase.model


@operation(
    "rebase",
    tool="port_rebase_plan",
    controls=("rebase",),
    examples=(
        "mvsc.zip --range 0x1000:0x1200 --to 0xf0000 --list sites --out moved.bin",
        "donor --range 0x1000:0x1200 --to 0xf0000 --host host --map sound_voice=sound_voice",
        "vsav2.zip --range 0x1000:0x1200 --to 0xf0000 --sibling vhunt2.zip --sibling-at 0x1036",
        "donor --fighter Vesper --host host --list sites",
        "mvsc.zip --range 0x1000:0x1200 --to 0xf0000 --repair --list repairs",
    ),
    cached=True,
)
def rebase(
    rom: Rom,
    *,
    ranges: Sequence[Span] = (),
    to: Sequence[Place] = (),
    fighter: Fighter | None = None,
    host: Rom | None = None,
    maps: Sequence[Twins] = (),
    sibling: Rom | None = None,
    sibling_at: Sequence[Place] = (),
    repair: bool = False,
) -> "Result[port.relocate.rebase.model.RebasePlan]":
    """List every site to rewrite when blocks move, within a game or to another.

    A site that cannot be decided or rewritten is for review.

    Args:
        rom: The game that holds the blocks.
        ranges: A block to move.
        to: Where it goes: one for each range, in the same order.
        fighter: Move this fighter to the host, in the blocks and places that a build gives it.
        host: The game that the blocks move to. Default: they stay in their own.
        maps: The new place of something outside the blocks that they refer to.
        sibling: A game with the same material at another address, which shows what is a pointer.
        sibling_at: Where each range starts in the sibling, or in the game itself if none is given.
        repair: Add stubs and copies of data, so that what no longer reaches can be rewritten.
    """
    if fighter is not None:
        if host is None or sibling or ranges or to or sibling_at:
            raise ArgumentError(
                "a fighter moves to a host, in blocks and to places that are worked out",
                "Give --host, and no --range, --to or --sibling.",
            )
        from port.plan.dry_run import rebase_fighter

        moved = rebase_fighter(rom, host, fighter_id(rom, fighter), read_twins(maps, rom, host))
        return with_receipts(moved, ("rebase", "footprint", "match"))
    if not ranges:
        raise ArgumentError("nothing is to move", "Give --range and --to, or --fighter and --host.")

    from port.relocate.rebase.model import Move
    from port.relocate.rebase.plan import plan_rebase
    from port.relocate.rebase.sibling import Sibling

    there = host or rom
    spans = [parse_range(span, rom.labels) for span in ranges]
    places = [parse_address(place, there.labels) for place in to]
    if len(spans) != len(places):
        raise ArgumentError(
            f"{counted(len(spans), 'range')} and {counted(len(places), 'destination')} were given",
            "Give one destination for each range.",
        )
    moves = list(map(Move, spans, places))
    witness = None
    if sibling or sibling_at:
        if len(sibling_at) != len(spans):
            raise ArgumentError(
                f"{counted(len(spans), 'range')} and {counted(len(sibling_at), 'sibling place')}",
                "Give one --sibling-at for each range.",
            )
        other = sibling or rom
        twins = (parse_address(start, other.labels) for start in sibling_at)
        witness = Sibling(other, list(map(Move, spans, twins)))
    mapping = read_twins(maps, rom, there)
    return plan_rebase(rom, moves, host=host, mapping=mapping, sibling=witness, repair=repair)
