"""`portkernel acceptance`: show a port's acceptance, draft its contract, record reviews."""

from port.cli.output import PAGED, Reply, request_of
from port.cli.parser import JSON, WORKSPACE, Args, Command, flag, one_of, options, repeatable, value
from port.cli.rom_options import workspace_of
from port.core.errors import FileError
from port.core.paths import path_inside
from port.core.read import Snapshot
from port.views.result import show_findings
from port.views.screen import Screen
from port.workspace.names import check_id

_PORT = "A port's or a build's id."


_NAMED = options(WORKSPACE, JSON, value("port", "PORT", _PORT))
_BY = value("--by", "NAME", "The person who says so.", required=True)
_CANDIDATE = "A set's or build's id, or a path from the workspace. Default: the build PORT."


@Command(
    "acceptance",
    ("", "first", "first --list evidence"),
    [value("port", "PORT", f"{_PORT} Default: a line each.", nargs="?"), PAGED, WORKSPACE],
)
def _show(args: Args) -> Reply:
    """Say which lanes of a port's contract have been seen working, and what blocks the rest.

    `structure` says whether its records are well formed, and `acceptance` whether it is done.
    """
    from port.evidence.acceptance.model import Acceptance, Overview
    from port.ops.context.acceptance import acceptance, overview
    from port.views.acceptance import show_acceptance

    request_of(args, Overview if args.port is None else Acceptance)
    if args.port is None:
        return Reply(overview(workspace_of(args).memoised()))
    result = acceptance(workspace_of(args), args.port)
    return Reply(result, lambda screen: show_acceptance(screen, result))


@Command(
    "acceptance draft",
    ("first", "first --candidate out/mvsc.zip"),
    [_NAMED, value("--candidate", "SET", _CANDIDATE)],
)
def _draft(args: Args) -> Reply:
    """Write a contract with the usual lanes, for you to edit."""
    from port.cli.contract_draft import draft_contract
    from port.evidence.acceptance.model import contract_path
    from port.evidence.acceptance.read import check_port, parse_contract
    from port.store.atomic import write_new

    workspace = workspace_of(args)
    if args.candidate is None:  # with one, any hack can have a contract
        args.port = check_port(workspace, workspace.files(), args.port)
    else:
        check_id(args.port)
    name = contract_path(args.port)
    if (path := path_inside(workspace.root, name)).exists():
        raise FileError(f"{name} exists", "Edit it, or move it away first.")
    data = draft_contract(workspace, args.port, args.candidate).encode(errors="replace")
    parse_contract(Snapshot(name, data))
    write_new(path, data)
    return _done(args, f"Wrote {name}. Edit its lanes before the first evidence run.")


@Command(
    "acceptance review",
    ["first --run monday --lane throws --accept --by Ana --saw 'Threw all six, both sides'"],
    [
        _NAMED,
        value("--run", "RUN", "The run's id.", dest="run_id", required=True),
        repeatable("--lane", "LANE", "Its id.", required=True),
        one_of(
            flag("--accept", "You saw what the lane expects."),
            flag("--reject", "You saw it fail."),
            required=True,
        ),
        _BY,
        value("--saw", "TEXT", "What you saw.", required=True),
    ],
)
def _review(args: Args) -> Reply:
    """Record what you saw of a lane in a run.

    This is a person's word: an agent must not run it on its own. Only an evidence run can be
    accepted. Any run of the candidate can be rejected, and that outweighs every acceptance.
    """
    from port.store.reviews import record_review

    workspace, words = workspace_of(args), {"reviewer": args.by, "saw": args.saw}
    ids = record_review(workspace, args.port, args.run_id, args.lane, accept=args.accept, **words)
    return _done(args, f"Recorded {', '.join(ids)}.")


@Command(
    "acceptance withdraw",
    ["first 3fa2 --by Ana --why 'The donor flickers there too'"],
    [
        _NAMED,
        value("review", "REVIEW", "Its id, from --list evidence."),
        _BY,
        value("--why", "TEXT", "Why it was wrong.", required=True),
    ],
)
def _withdraw(args: Args) -> Reply:
    """Take back a review. It stays in the ledger, with your reason."""
    from port.store.reviews import withdraw_review

    withdraw_review(workspace_of(args), args.port, args.review, by=args.by, why=args.why)
    return _done(args, f"Withdrew {args.review}.")


def _done(args: Args, message: str) -> Reply:
    """The acceptance. The write succeeded, so exit 0 even if the port is blocked."""
    from port.ops.context.acceptance import acceptance
    from port.views.acceptance import verdicts

    result = acceptance(workspace_of(args), args.port)

    def show(screen: Screen) -> None:
        screen.say(message)
        screen.line(verdicts(result.result))
        show_findings(screen, [one for one in result.findings if one.severity == "warning"])

    return Reply(result, show, status=0)
