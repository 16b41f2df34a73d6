"""`portkernel patch`: create or apply an IPS or BPS patch."""

from pathlib import Path
from typing import Any

from port.cli.parser import GAME_BYTES, JSON, OUT, Args, Command, flag, options, repeatable, value
from port.core.result import Result
from port.ops.support.arguments import CPS2_BOARDS
from port.ops.support.declare import with_receipts

_OLD = value("old", "OLD", "A file, or a set as a zip, a 7z or a folder.", Path)
_OUTPUT = options(OUT, value("--member", "NAME", "The one file of a set to patch."), JSON)
_DONOR = "Search this file or set for the patch's bytes, as the workspace's are."
_CREATE, _APPLY = "game.bin hack.bin --out hack.bps", "game.bin hack.bps --out hack.bin"
_GROUP = Command(
    "patch", (f"create {_CREATE}", f"apply {_APPLY}"), about="Create or apply an IPS or BPS patch."
)


@Command(
    "patch create",
    (_CREATE, "mvsc.zip out/mvsc.zip --out hack.bps.zip"),
    [
        _OLD,
        value("new", "NEW", "What the patch is to make of it.", Path),
        repeatable("--donor", "FILE", _DONOR, Path),
        flag("--own-work", "None of the new bytes came from another game."),
        GAME_BYTES,
        _OUTPUT,
    ],
)
def run_create(args: Args) -> Result[Any]:
    """Write a patch, as IPS or BPS by the ending of --out.

    A name that ends in .bps.zip or .ips.zip gets one patch for each changed file of a set.
    A patch that would hold another game's bytes is refused.
    """
    from port.build.patching import create

    allowed = {name: getattr(args, name) for name in ("own_work", "allow_game_bytes", "force")}
    result = create(args.old, args.new, args.out, args.member, args.donor, **allowed)
    return with_receipts(result, ("patches",))


@Command(
    "patch apply",
    (_APPLY, "mvsc.zip hack.bps.zip --out hack/mvsc.zip"),
    [
        _OLD,
        value("patch", "PATCH", "A patch, or a zip of patches.", Path),
        value("--board", None, "The board that the result is for.", choices=CPS2_BOARDS),
        _OUTPUT,
    ],
)
def run_apply(args: Args) -> Result[Any]:
    """Apply a patch, whose signature tells IPS from BPS."""
    from port.build.patching import apply

    result = apply(args.old, args.patch, args.out, args.member, board=args.board, force=args.force)
    return with_receipts(result, ("patches",))
