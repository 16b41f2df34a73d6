"""The questions and answers of the capacity census."""

from typing import Literal

import attrs

from port.core.address import Address
from port.core.ranges import Range
from port.core.result import Evidence, Listing
from port.graphics.model import Answer, TileFit, TileMove, TileRegion, TileSpace

Class = Literal["code", "data", "unknown", "seatable", "referenced", "reserved", "doubtful"]


@attrs.frozen
class Block:
    """Something to seat in the program. Code includes whatever is read pc-relatively."""

    size: int
    code: bool = False
    name: str = ""
    align: int | None = None  # default: the request's


@attrs.frozen
class Region:
    start: Address
    end: Address
    class_: Class
    rule: str
    evidence: Evidence
    by: Address | None = None  # the instruction, pointer or table that keeps padding from use


@attrs.frozen
class ProgramSpace:
    """The bytes of a program. The seven classes add up to `size`."""

    size: int
    code: int
    data: int
    unknown: int
    seatable: int
    referenced: int
    reserved: int
    doubtful: int
    largest_run: int
    largest_run_at: Range | None
    limit: Address | None  # of the key; None if nothing is encrypted
    seatable_below_limit: int | None
    seatable_above_limit: int | None


@attrs.frozen
class RamSpace:
    """The bytes of work RAM. The five classes add up to `size`."""

    size: int
    unknown: int
    seatable: int
    referenced: int
    reserved: int
    doubtful: int
    largest_run: int
    largest_run_at: Range | None


@attrs.frozen
class Placement:
    name: str
    start: Address
    end: Address
    code: bool


@attrs.frozen
class Fit:
    needed: int
    seatable: int
    shortfall: int
    fits: Answer
    why: str


@attrs.frozen
class Capacity:
    program: ProgramSpace
    fit: Fit | None  # if blocks were given
    tiles: TileSpace | None  # if the graphics were read
    tile_fit: TileFit | None  # if tiles were given
    regions: Listing[Region]
    placements: Listing[Placement]  # in the order of the blocks
    tile_regions: Listing[TileRegion]
    tile_moves: Listing[TileMove]
    ram: RamSpace | None  # if it was asked about
    ram_regions: Listing[Region]
