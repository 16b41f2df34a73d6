"""`portkernel rebase --out`, which only the command line has, since it writes."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from port.cli.parser import Parser
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.measure.rom import Rom

if TYPE_CHECKING:
    from port.measure.rebase.model import RebasePlan


def add_out(parser: Parser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        action="append",
        metavar="FILE",
        help="Write the moved block, unencrypted, with every rewrite applied. One for each range.",
    )


def outputs(args: argparse.Namespace) -> list[Path]:
    files: list[Path] = getattr(args, "out", None) or []
    if files and not len(files) == len({file.absolute() for file in files}) == len(args.ranges):
        raise ArgumentError(
            "each range needs a file of its own", "Give one --out for each --range."
        )
    return files


def write_blocks(files: Sequence[Path], plan: "RebasePlan", values: Mapping[str, Any]) -> None:
    from port.measure.rebase.apply import moved_blocks
    from port.store.atomic import write_bytes

    rom: Rom = values["rom"]
    inputs = [path for v in values.values() if isinstance(v, Rom) for path in v.image.sources]
    blocks = dict(zip((move.range for move in plan.moves), moved_blocks(rom, plan), strict=True))
    for file, span in zip(files, values["ranges"], strict=True):
        write_bytes(file, blocks[parse_range(span, rom.labels)], inputs)
