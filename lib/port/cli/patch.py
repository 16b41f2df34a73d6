"""`portkernel patch`: create or apply an IPS or BPS patch."""

import argparse
from pathlib import Path

from port.cli.output import emit
from port.cli.parser import Commands, add_command, add_group, add_json, add_out, add_repeatable
from port.ops.support.arguments import CPS2_BOARDS
from port.ops.support.declare import with_receipts

_SET = "A file, or a set as a zip, a 7z or a folder."


def add(commands: Commands) -> None:
    both = ("create game.bin hack.bin --out hack.bps", "apply game.bin hack.bps --out hack.bin")
    actions = add_group(commands, "patch", "Create or apply an IPS or BPS patch.", both)
    examples = ("game.bin hack.bin --out hack.bps", "mvsc.zip out/mvsc.zip --out hack.bps.zip")
    create = add_command(actions, "create", run_create, examples)
    create.add_argument("old", type=Path, metavar="OLD", help=_SET)
    create.add_argument("new", type=Path, metavar="NEW", help="What the patch is to make of it.")
    add_repeatable(
        create,
        "--donor",
        "FILE",
        "Search this file or set for the patch's bytes, as the workspace's are.",
        Path,
    )
    create.add_argument(
        "--own-work", action="store_true", help="None of the new bytes came from another game."
    )
    create.add_argument(
        "--allow-game-bytes", action="store_true", help="Write it although it holds a game's bytes."
    )
    examples = ("game.bin hack.bps --out hack.bin", "mvsc.zip hack.bps.zip --out hack/mvsc.zip")
    apply = add_command(actions, "apply", run_apply, examples)
    apply.add_argument("old", type=Path, metavar="OLD", help=_SET)
    apply.add_argument("patch", type=Path, metavar="PATCH", help="A patch, or a zip of patches.")
    apply.add_argument("--board", choices=CPS2_BOARDS, help="The board that the result is for.")
    for parser in (create, apply):
        add_out(parser)
        parser.add_argument("--member", metavar="NAME", help="The one file of a set to patch.")
        add_json(parser)


def run_create(args: argparse.Namespace) -> int:
    """Write a patch, as IPS or BPS by the ending of --out.

    A name that ends in .bps.zip or .ips.zip gets one patch for each changed file of a set.
    A patch that would hold another game's bytes is refused.
    """
    from port.build.patching import create

    result = create(
        args.old,
        args.new,
        args.out,
        args.member,
        args.donor,
        own_work=args.own_work,
        allow_game_bytes=args.allow_game_bytes,
        force=args.force,
    )
    return emit(args, with_receipts(result, ("patches",)))


def run_apply(args: argparse.Namespace) -> int:
    """Apply a patch, whose signature tells IPS from BPS."""
    from port.build.patching import apply

    result = apply(args.old, args.patch, args.out, args.member, board=args.board, force=args.force)
    return emit(args, with_receipts(result, ("patches",)))
