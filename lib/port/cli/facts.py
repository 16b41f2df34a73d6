"""`portkernel facts`: list, add, supersede and recheck the recorded facts."""

from typing import TYPE_CHECKING, Any, get_args

from port.cli.operations import command_named
from port.cli.output import Reply
from port.cli.parser import JSON, WORKSPACE, Args, Command, group, one_of, options, value
from port.cli.rom_options import workspace_of
from port.core.errors import ArgumentError
from port.core.ranges import parse_range
from port.core.result import Result
from port.evidence.facts.model import FactProbe, Tier
from port.ops.facts import facts
from port.ops.support.declare import with_receipts
from port.ops.support.paging import PageRequest

if TYPE_CHECKING:
    from port.workspace.port_toml import Workspace


_LIST = command_named("facts")
_FACT = options(
    value("statement", "STATEMENT", "What is known, in a sentence."),
    value("--source", None, "A document, a person or a session. Default: the probe."),
    group(
        "evidence (give one)",
        one_of(
            value("--tier", None, "For a fact that has no probe.", choices=get_args(Tier)[1:]),
            value("--bytes", "START:END", "Measured: the bytes that it rests on."),
            value("--measure", "COMMAND", "Measured: a command, without its first ROM."),
        ),
    ),
    value("--view", None, "Of --bytes. Default: data.", choices=("data", "opcode")),
    value("--field", "POINTER", "The value in the JSON of --measure."),
    WORKSPACE,
    JSON,
)


@Command(
    "facts add",
    (
        "host 'Ids are masked to five bits here' --bytes 0x1a40:0x1a44 --view opcode",
        "host 'The select screen skips id 0x0c' --tier observed --source 'MAME 0.276'",
    ),
    [value("rom", "ROM", "The id of the set that it is about."), _FACT],
)
def _add(args: Args) -> Reply:
    """Record a fact about a set as it is now."""
    return _record(args, workspace_of(args), args.rom, ())


@Command(
    "facts supersede",
    ["3fa2 'It skips 0x0e, not 0x0c' --tier observed --source 'MAME 0.276'"],
    [
        value("ids", "ID", "The old fact. Join several with commas."),
        value("--rom", None, "The set that the new one is about. Default: the old one's."),
        _FACT,
    ],
)
def _supersede(args: Args) -> Reply:
    """Record a fact in place of an old one, which stays in the history."""
    from port.evidence.facts.read import facts_of, read_registry

    workspace = workspace_of(args)
    registry = read_registry(workspace.files())
    ids = tuple(registry.entry(start.strip(), "fact").id for start in args.ids.split(","))
    sets = {fact.set for name, fact in facts_of(registry).items() if name in ids}
    if not (rom := args.rom or (sets.pop() if len(sets) == 1 else None)):
        raise ArgumentError("it is not clear which set the new fact is about", "Give --rom.")
    return _record(args, workspace, rom, ids)


def _record(args: Args, workspace: "Workspace", rom: str, supersedes: tuple[str, ...]) -> Reply:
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
    return Reply(facts(workspace, rom, text=name), status=0, page=PageRequest("facts"))


def _probe(args: Args, workspace: "Workspace", rom: str) -> "FactProbe | None":
    from port.cli.probes import probe_of
    from port.evidence.facts.read import BYTES

    if (args.measure is None) != (args.field is None):
        raise ArgumentError("--measure and --field go together", "As in --field /result/board.")
    if args.bytes is not None:
        span = parse_range(args.bytes, workspace.rom(rom).labels)  # a label may move; this cannot
        return probe_of(workspace, rom, f"{BYTES} {span} {args.view or 'data'}", None)
    if args.view:
        raise ArgumentError("--view goes with --bytes")
    return None if args.measure is None else probe_of(workspace, rom, args.measure, args.field)


@Command(
    "facts recheck",
    ("", "3fa2 --rom host-rev2"),
    [
        value("ids", "ID", "Default: every measured fact.", nargs="*"),
        value("--rom", None, "Measure this set. Default: each fact's own."),
        WORKSPACE,
        JSON,
    ],
)
def _recheck(args: Args) -> Result[Any]:
    """Run measured facts' probes again, and record what is new.

    A fact that gives its old value on a changed set holds for that set too. One that gives
    another value on the same ROM is contradicted.
    """
    from port.cli.probes import run_probe
    from port.store.facts import recheck

    result = recheck(workspace_of(args), args.ids, args.rom, run_probe)
    return with_receipts(result, ("facts",))
