"""The options of `portkernel ledger` that write: --claim, --allocate and --release."""

import argparse
from typing import TYPE_CHECKING

from port.cli.parser import Parser, option
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.ops.support.arguments import parse_count

if TYPE_CHECKING:
    from port.workspace.port_toml import Workspace


def add_changes(parser: Parser) -> None:
    group = parser.add_argument_group("changing the ledger NAME")
    change = group.add_mutually_exclusive_group()
    change.add_argument(
        "--claim", type=option(parse_range), metavar="START:END", help="Claim this for --owner."
    )
    change.add_argument(
        "--allocate", type=option(parse_count), metavar="N", help="Claim N seatable bytes."
    )
    change.add_argument("--release", metavar="OWNER", help="Give up this owner's claims.")
    group.add_argument("--purpose", metavar="TEXT", help="What a claim is for.")
    group.add_argument(
        "--space", choices=("program", "ram", "tiles", "ids"), help="Of --claim. Default: program."
    )
    group.add_argument("--code", action="store_true", help="Allocate below the key's limit.")
    group.add_argument(
        "--align", type=option(parse_count), metavar="N", help="Of --allocate. Default: 2."
    )


def change(workspace: "Workspace", args: argparse.Namespace) -> None:
    """Apply --claim, --allocate or --release, before the command lists the ledger."""
    claiming = args.claim is not None or args.allocate is not None
    for flag, given, fits, needs in (
        ("--space", args.space, args.claim is not None, "--claim"),
        ("--code", args.code or None, args.allocate is not None, "--allocate"),
        ("--align", args.align, args.allocate is not None, "--allocate"),
        ("--purpose", args.purpose, claiming or args.release, "--claim, --allocate or --release"),
    ):
        if given is not None and not fits:
            raise ArgumentError(f"{flag} goes with {needs}")
    if not claiming and args.release is None:
        return
    from port.build import claims

    if args.name is None:
        raise ArgumentError("no ledger was named", "Name it first, as in `portkernel ledger host`.")
    if not claiming:
        claims.release(workspace, args.name, args.release, args.purpose)
        return
    if args.owner is None or args.purpose is None:
        raise ArgumentError("a claim needs an owner and a purpose", "Add --owner and --purpose.")
    who = args.owner, args.purpose
    if args.claim is not None:
        claims.claim(workspace, args.name, args.space or "program", args.claim, *who)
    else:
        align = 2 if args.align is None else args.align
        claims.allocate(workspace, args.name, args.allocate, *who, code=args.code, align=align)
    args.list = args.list or "claims"
