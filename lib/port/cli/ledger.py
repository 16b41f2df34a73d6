"""`portkernel ledger`: list a ledger's claims, after --claim, --allocate or --release."""

from typing import Any

from port.cli.operations import answer, command_of
from port.cli.output import request_of
from port.cli.parser import Args, count, flag, group, one_of, value
from port.cli.rom_options import workspace_of
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.core.result import Result
from port.ops.ledger import ledger
from port.ops.support.declare import record_of
from port.ops.support.signature import describe

_OPERATION = describe(ledger)
_CHANGES = group(
    "changing the ledger NAME",
    one_of(
        value("--claim", "START:END", "Claim this for --owner.", parse_range),
        count("--allocate", "Claim N seatable bytes."),
        value("--release", "OWNER", "Give up this owner's claims."),
    ),
    value("--purpose", "TEXT", "What a claim is for."),
    value(
        "--space", None, "Of --claim. Default: program.", choices=("program", "ram", "tiles", "ids")
    ),
    flag("--code", "Allocate below the key's limit."),
    count("--align", "Of --allocate. Default: 2."),
)


@command_of(_OPERATION, _CHANGES)
def run(args: Args) -> Result[Any]:
    request_of(args, record_of(ledger))
    _change(args)
    return answer(_OPERATION, args)


def _change(args: Args) -> None:
    claiming = args.claim is not None or args.allocate is not None
    for name, given, fits, needs in (
        ("--space", args.space, args.claim is not None, "--claim"),
        ("--code", args.code or None, args.allocate is not None, "--allocate"),
        ("--align", args.align, args.allocate is not None, "--allocate"),
        ("--purpose", args.purpose, claiming or args.release, "--claim, --allocate or --release"),
    ):
        if given is not None and not fits:
            raise ArgumentError(f"{name} goes with {needs}")
    if not claiming and args.release is None:
        return
    from port.build import claims

    workspace = workspace_of(args)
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
