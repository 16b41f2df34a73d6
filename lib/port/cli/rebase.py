"""The file options of `portkernel rebase`: writing moved blocks, and loading a sibling."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from port.analysis.rom import Rom
from port.cli.parser import Parser, add_force, add_repeatable, option
from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.core.paths import real_path
from port.core.ranges import parse_range

if TYPE_CHECKING:
    from port.relocate.rebase.model import RebasePlan


def add_files(parser: Parser) -> None:
    add_repeatable(
        parser,
        "--out",
        "FILE",
        "Write the moved block, unencrypted, with its rewrites and tail. One for each range.",
        Path,
    )
    add_force(parser)
    parser.add_argument(
        "--sibling-base",
        type=option(parse_address),
        metavar="ADDR",
        help="Where a raw sibling starts. Default: --base.",
    )


def loading(name: str, args: argparse.Namespace) -> dict[str, int]:
    """Options that only the ROM given as `name` is loaded with."""
    base = args.sibling_base
    return {"base_address": base} if name == "sibling" and base is not None else {}


def outputs(args: argparse.Namespace) -> list[Path]:
    files: list[Path] = args.out
    if files and args.fighter is not None:
        raise ArgumentError(
            "a fighter's blocks are not whole without its fields, ids and tiles",
            "Drop --out, and write them with `portkernel build`.",
        )
    ranges = args.ranges or ()
    if files and not len(files) == len({real_path(file) for file in files}) == len(ranges):
        raise ArgumentError(
            "each range needs a file of its own", "Give one --out for each --range."
        )
    return files


def write_blocks(
    files: Sequence[Path], plan: "RebasePlan", values: Mapping[str, Any], *, force: bool
) -> None:
    from port.relocate.rebase.apply import moved_blocks
    from port.store.outputs import write_outputs

    rom: Rom = values["rom"]
    inputs = [path for v in values.values() if isinstance(v, Rom) for path in v.image.sources]
    blocks = dict(zip((move.range for move in plan.moves), moved_blocks(rom, plan), strict=True))
    spans = (parse_range(span, rom.labels) for span in values["ranges"])
    made = {file: blocks[span] for file, span in zip(files, spans, strict=True)}
    write_outputs(made, inputs, force=force)
