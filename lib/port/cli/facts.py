"""`portkernel facts add`, `supersede` and `recheck`. Listing is in ops/facts.py."""

import argparse
from typing import TYPE_CHECKING, get_args

from port.cli.output import emit
from port.cli.parser import Commands, Parser, add_action
from port.cli.rom_options import add_no_cache, workspace_of
from port.core.errors import ArgumentError
from port.evidence.facts.model import Tier
from port.ops.facts import facts
from port.ops.support.paging import PageRequest

if TYPE_CHECKING:
    from port.evidence.facts.model import FactProbe
    from port.workspace.port_toml import Workspace


def add(commands: Commands) -> None:
    command = commands.choices["facts"]
    examples = (
        "host 'Ids are masked to five bits here' --bytes 0x1a40:0x1a44 --view opcode",
        "host 'The select screen skips id 0x0c' --tier observed --source 'MAME 0.276'",
    )
    parser = add_action(command, "add", _add, examples)
    parser.add_argument("rom", metavar="ROM", help="The id of the set that it is about.")
    _add_fact_options(parser)

    example = "3fa2 'It skips 0x0e, not 0x0c' --tier observed --source 'MAME 0.276'"
    parser = add_action(command, "supersede", _supersede, (example,))
    parser.add_argument("ids", metavar="ID", help="The old fact. Join several with commas.")
    parser.add_argument("--rom", help="The set that the new one is about. Default: the old one's.")
    _add_fact_options(parser)

    parser = add_action(command, "recheck", _recheck, ("", "3fa2 --rom host-rev2"))
    parser.add_argument("ids", nargs="*", metavar="ID", help="Default: every measured fact.")
    parser.add_argument("--rom", help="Measure this set. Default: each fact's own.")
    add_no_cache(parser)


def _add_fact_options(parser: Parser) -> None:
    parser.add_argument("statement", metavar="STATEMENT", help="What is known, in a sentence.")
    parser.add_argument("--source", help="A document, a person or a session. Default: the probe.")
    how = parser.add_argument_group("evidence (give one)").add_mutually_exclusive_group()
    how.add_argument("--tier", choices=get_args(Tier)[1:], help="For a fact that has no probe.")
    how.add_argument("--bytes", metavar="START:END", help="Measured: the bytes that it rests on.")
    how.add_argument(
        "--measure", metavar="COMMAND", help="Measured: a command, without its first ROM."
    )
    parser.add_argument("--view", choices=("data", "opcode"), help="Of --bytes. Default: data.")
    parser.add_argument("--field", metavar="POINTER", help="The value in the JSON of --measure.")
    add_no_cache(parser)


def _add(args: argparse.Namespace) -> int:
    """Record a fact about a set as it is now."""
    return _record(args, workspace_of(args), args.rom, ())


def _supersede(args: argparse.Namespace) -> int:
    """Record a fact in place of an old one, which stays in the history."""
    from port.evidence.facts.read import facts_of, read_registry
    from port.workspace.files import Files

    workspace = workspace_of(args)
    registry = read_registry(Files(workspace.root))
    ids = tuple(registry.entry(start.strip(), "fact").id for start in args.ids.split(","))
    sets = {fact.set for name, fact in facts_of(registry).items() if name in ids}
    if not (rom := args.rom or (sets.pop() if len(sets) == 1 else None)):
        raise ArgumentError("it is not clear which set the new fact is about", "Give --rom.")
    return _record(args, workspace, rom, ids)


def _record(
    args: argparse.Namespace, workspace: "Workspace", rom: str, supersedes: tuple[str, ...]
) -> int:
    from port.store.facts import add_fact

    probe = _probe(args, workspace, rom)
    if probe is None and not (args.tier and args.source):
        raise ArgumentError(
            "a fact needs its evidence", "Give --bytes or --measure, or else --tier and --source."
        )
    name = add_fact(
        workspace,
        rom,
        args.statement,
        source=args.source or "portkernel facts",
        tier=args.tier or "measured",
        probe=probe,
        supersedes=supersedes,
    )
    emit(args, facts(workspace, rom, text=name), PageRequest("facts"))
    return 0


def _probe(args: argparse.Namespace, workspace: "Workspace", rom: str) -> "FactProbe | None":
    from port.cli.probes import probe_of
    from port.core.ranges import parse_range
    from port.evidence.facts.read import BYTES

    if (args.measure is None) != (args.field is None):
        raise ArgumentError("--measure and --field go together", "As in --field /result/board.")
    if args.bytes is not None:
        span = parse_range(args.bytes, workspace.rom(rom).labels)  # a label may move; this cannot
        return probe_of(workspace, rom, f"{BYTES} {span} {args.view or 'data'}", None)
    if args.view:
        raise ArgumentError("--view goes with --bytes")
    return None if args.measure is None else probe_of(workspace, rom, args.measure, args.field)


def _recheck(args: argparse.Namespace) -> int:
    """Run measured facts' probes again, and record what is new.

    A fact that gives its old value on a changed set holds for that set too. One that gives
    another value on the same ROM is contradicted.
    """
    from port.cli.probes import run_probe
    from port.ops.support.declare import with_receipts
    from port.store.rechecks import recheck

    result = recheck(workspace_of(args), args.ids, args.rom, run_probe)
    return emit(args, with_receipts(result, ("facts",)))
