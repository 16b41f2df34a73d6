"""`portkernel rebase`: plan a move, and write the moved blocks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from port.analysis.rom import Rom
from port.cli.operations import answer, command_of
from port.cli.parser import FORCE, Args, repeatable, value
from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.core.paths import real_path
from port.core.ranges import parse_range
from port.core.result import Result
from port.ops.rebase import rebase
from port.ops.support.signature import describe

_OPERATION = describe(rebase)
_OUT = "Write the moved block, unencrypted, with its rewrites and tail. One for each range."


@command_of(
    _OPERATION,
    repeatable("--out", "FILE", _OUT, Path),
    FORCE,
    value("--sibling-base", "ADDR", "Where a raw sibling starts. Default: --base.", parse_address),
)
def run(args: Args) -> Result[Any]:
    files, ranges = args.out, args.ranges or ()
    if files and args.fighter is not None:
        raise ArgumentError(
            "a fighter's blocks are not whole without its fields, ids and tiles",
            "Drop --out, and write them with `portkernel build`.",
        )
    if files and not len(files) == len({real_path(file) for file in files}) == len(ranges):
        raise ArgumentError(
            "each range needs a file of its own", "Give one --out for each --range."
        )
    sibling = {} if args.sibling_base is None else {"base_address": args.sibling_base}
    result = answer(_OPERATION, args, sibling=sibling)
    if files:
        _write_blocks(files, result, force=args.force)
    return result


def _write_blocks(files: Sequence[Path], result: Result[Any], *, force: bool) -> None:
    from port.relocate.rebase.apply import moved_blocks
    from port.store.outputs import write_outputs

    plan, values = result.result, result._asked
    rom: Rom = values["rom"]
    inputs = [path for v in values.values() if isinstance(v, Rom) for path in v.image.sources]
    blocks = dict(zip((move.range for move in plan.moves), moved_blocks(rom, plan), strict=True))
    spans = (parse_range(span, rom.labels) for span in values["ranges"])
    made = {file: blocks[span] for file, span in zip(files, spans, strict=True)}
    write_outputs(made, inputs, force=force)
