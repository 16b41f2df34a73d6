"""Does it fit? The census of a program and its tiles, and the places for a request."""

from collections.abc import Iterator, Sequence

from port.analysis.rom import Rom
from port.boards.cps2.profiles import STOCK, profile
from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.ranges import ANYWHERE, Range
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted
from port.graphics import census as graphics
from port.graphics.check import ENLARGED_UNCONFIRMED
from port.graphics.demand import read_demand
from port.graphics.seating import fit_findings, seat_everywhere
from port.relocate.allocator import BlockRequest, allocate
from port.space.census import program_census
from port.space.model import Block, Capacity, Fit, Placement, ProgramSpace
from port.space.ram import ram_census
from port.space.rule_map import Census

MAX_BLOCKS = 4096


def capacity(
    rom: Rom,
    *,
    blocks: Sequence[Block | int] = (),
    align: int = 2,
    code_above_limit: bool = False,
    tile_count: int | None = None,
    tile_ranges: Sequence[Range] = (),
    object_ram: bytes | None = None,
    encoding: str | None = None,
    swapped: bool | None = None,
    donor: Rom | None = None,
    fighter: int | None = None,
    board: str | None = None,
    tile_census: bool = False,
    ram: bool = False,
) -> Result[Capacity]:
    """Say which space of `rom` is seatable, and whether `blocks` and some tiles fit in it.

    A number among `blocks` is that many bytes of data. Tiles are given as for `check_tiles`, a
    `fighter` being one of `donor`'s, and are seated for `board`, by default the ROM's own.
    The graphics are read only if tiles are given or `tile_census` is set. `ram` adds the census
    of work RAM.
    """
    wanted = _blocks(blocks, align)
    if donor and fighter is None and object_ram is None:
        raise ArgumentError("a donor was given, but none of its fighters", "Name the fighter.")
    target = profile(board) if board else None
    written_for = encoding or (donor.image.board if donor else board or rom.image.board)
    demand = read_demand(donor, fighter, tile_count, tile_ranges, object_ram, written_for, swapped)
    tiles = graphics.tile_census(rom, target) if demand or tile_census else None
    census = program_census(rom)
    findings, examined, gaps = list(census.findings), list(census.examined), list(census.gaps)
    inputs, asked = dict(rom.inputs), []

    fit, placements = None, list[Placement]()
    if wanted:
        fit, placements = _fit(wanted, align, census, code_above_limit)
        confined = not code_above_limit and any(block.code for block in wanted)
        findings += _fit_findings(fit, placements, census, confined=confined)
        asked.append(f"{fit.needed:,} bytes in {counted(len(wanted), 'block')}")
    if tiles:
        findings += tiles.findings
        examined.append(f"{tiles.space.size:,} tiles")
        gaps += tiles.gaps
    elif rom.image.graphics:
        gaps.append(Gap("tiles", "the graphics are read only when asked about", needed=False))
    variables = ram_census(rom) if ram else None
    if variables:
        examined.append(f"{variables.space.size:,} bytes of RAM")
        gaps += variables.gaps
    else:
        gaps.append(Gap("RAM", "it is counted only when asked about", needed=False))
    seating = None
    if tiles and demand:
        target = target or profile(rom.image.board)
        seatings = seat_everywhere(demand, tiles.on_any_board)
        seating = seatings[target.name]
        findings += [*demand.findings, *fit_findings(demand, seatings, target)]
        gaps += demand.gaps if target is STOCK else [*demand.gaps, ENLARGED_UNCONFIRMED]
        role = "" if fighter is None else "donor "  # a hack and its base often share a file name
        inputs |= {role + name: digest for name, digest in demand.inputs.items()}
        asked.append(f"{demand.subject} on a {target.title} board")

    result = Capacity(
        program=census.space,
        fit=fit,
        tiles=tiles.space if tiles else None,
        tile_fit=seating.fit if seating else None,
        regions=census.regions,
        placements=Listing.of(placements),
        tile_regions=tiles.regions if tiles else Listing.of(()),
        tile_moves=Listing.of(seating.moves if seating else ()),
        ram=variables.space if variables else None,
        ram_regions=variables.regions if variables else Listing.of(()),
    )
    scope = f"the census of {rom.image.name}"
    if asked:
        scope = f"seating {' and '.join(asked)} in {rom.image.name}"
    return conclude(result, findings, Coverage(scope, tuple(examined), tuple(gaps)), inputs)


def _blocks(given: Sequence[Block | int], align: int) -> list[Block]:
    if len(given) > MAX_BLOCKS:
        raise ArgumentError(f"{len(given):,} blocks are too many", f"Give up to {MAX_BLOCKS:,}.")
    blocks = [block if isinstance(block, Block) else Block(block) for block in given]
    for block in blocks:
        if block.size <= 0:
            raise ArgumentError(f"a block cannot have {block.size} bytes", "Give a size from 1 up.")
    for step in (align, *(block.align for block in blocks)):
        if step is not None and (step <= 0 or step & step - 1):
            raise ArgumentError(f"cannot align to {step}", "Give a power of two, such as 2 or 16.")
    return blocks


def _fit(
    blocks: Sequence[Block], align: int, census: Census[ProgramSpace], code_above_limit: bool
) -> tuple[Fit, list[Placement]]:
    limit = census.space.limit
    for_code = ANYWHERE if limit is None or code_above_limit else Range(0, limit)
    requests = [
        BlockRequest(block.size, max(block.align or align, 2), for_code, near=0)
        if block.code
        else BlockRequest(block.size, block.align or align, near=0)
        for block in blocks
    ]
    packing = allocate(requests, census.seatable)
    needed, free = sum(block.size for block in blocks), census.space.seatable
    placements = [
        Placement(block.name or f"block {number}", start, start + block.size, block.code)
        for number, (block, start) in enumerate(zip(blocks, packing.starts, strict=True), 1)
        if start is not None and packing.fits == "yes"
    ]
    return Fit(needed, free, max(needed - free, 0), packing.fits, packing.why), placements


def _fit_findings(
    fit: Fit, placements: Sequence[Placement], census: Census[ProgramSpace], *, confined: bool
) -> Iterator[Finding]:
    """`confined` says that some blocks had to stay below the key's limit."""
    space = census.space
    steps = ["Split or shrink the blocks."]
    if space.doubtful:
        steps.append(f"{space.doubtful:,} doubtful bytes could be settled with a free hint.")
    if confined and space.seatable_above_limit:
        steps.append("Code can also be allowed above the limit, for MAME and FBNeo.")
    if fit.fits == "no":
        message = f"The blocks do not fit: {fit.why}."
        yield Finding("does_not_fit", "blocker", "program", message, " ".join(steps))
    elif fit.fits == "unknown":
        message = f"It is not known whether the blocks fit: {fit.why}."
        yield Finding("fit_unknown", "review", "program", message, " ".join(steps))
    above = [p for p in placements if p.code and space.limit is not None and p.start > space.limit]
    if above:
        yield Finding(
            "code_above_limit",
            "warning",
            hex_address(above[0].start),
            "Code above the key's limit is stored plain. MAME and FBNeo run it; "
            "the MiSTer core decrypts it and crashes.",
            "Keep code below the limit if the build should run on MiSTer.",
        )
