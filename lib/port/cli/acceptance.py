"""`portkernel acceptance`: show a port's acceptance, draft its contract, record reviews."""

import argparse

from port.cli.output import add_output_options, emit, exit_status, request_of
from port.cli.parser import Commands, Parser, add_action, add_command, add_root
from port.core.errors import FileError
from port.ops.acceptance import CONTROLS, acceptance
from port.ops.support.declare import with_receipts

_PORT = "A port's or a build's id."


def add(commands: Commands) -> None:
    examples = ("", "first", "first --list evidence")
    command = add_command(commands, "acceptance", _show, examples)
    command.add_argument("port", nargs="?", metavar="PORT", help=f"{_PORT} Default: a line each.")
    add_output_options(command)
    add_root(command)

    parser = add_action(command, "draft", _draft, ("first", "first --candidate out/mvsc.zip"))
    parser.add_argument("port", metavar="PORT", help=_PORT)
    parser.add_argument(
        "--candidate",
        metavar="SET",
        help="A set's or build's id, or a path from the workspace. Default: the build PORT.",
    )

    example = "first --run monday --lane throws --accept --by Ana --saw 'Threw all six, both sides'"
    parser = add_action(command, "review", _review, (example,))
    parser.add_argument("port", metavar="PORT", help=_PORT)
    parser.add_argument("--run", dest="run_id", metavar="RUN", required=True, help="The run's id.")
    parser.add_argument("--lane", action="append", required=True, help="Its id. Repeatable.")
    verdict = parser.add_mutually_exclusive_group(required=True)
    verdict.add_argument("--accept", action="store_true", help="You saw what the lane expects.")
    verdict.add_argument("--reject", action="store_true", help="You saw it fail.")
    _add_by(parser)
    parser.add_argument("--saw", required=True, metavar="TEXT", help="What you saw.")

    example = "first 3fa2 --by Ana --why 'The donor flickers there too'"
    parser = add_action(command, "withdraw", _withdraw, (example,))
    parser.add_argument("port", metavar="PORT", help=_PORT)
    parser.add_argument("review", metavar="REVIEW", help="Its id, from --list evidence.")
    _add_by(parser)
    parser.add_argument("--why", required=True, metavar="TEXT", help="Why it was wrong.")


def _add_by(parser: Parser) -> None:
    parser.add_argument("--by", required=True, metavar="NAME", help="The person who says so.")


def _show(args: argparse.Namespace) -> int:
    """Say which lanes of a port's contract have been seen working, and what blocks the rest.

    `structure` says whether its records are well formed, and `acceptance` whether it is done.
    """
    from port.evidence.acceptance.model import Acceptance, Overview
    from port.ops.context.acceptance import overview
    from port.ops.context.tools import memoised
    from port.views.acceptance import show_acceptance
    from port.views.screen import Screen
    from port.workspace.port_toml import open_workspace

    request = request_of(args, Overview if args.port is None else Acceptance)
    workspace = open_workspace(args.root)
    if args.port is None:
        return emit(args, with_receipts(overview(memoised(workspace)), CONTROLS), request)
    result = acceptance(workspace, args.port)
    if args.json or args.list:
        return emit(args, result, request)
    show_acceptance(Screen(), result)
    return exit_status(result)


def _draft(args: argparse.Namespace) -> int:
    """Write a contract with the usual lanes, for you to edit."""
    from port.cli.contract_draft import draft_contract
    from port.core.paths import path_inside
    from port.core.read import Snapshot
    from port.evidence.acceptance.model import contract_path
    from port.evidence.acceptance.read import check_port, parse_contract
    from port.store.atomic import write_new
    from port.workspace.files import Files
    from port.workspace.names import check_id
    from port.workspace.port_toml import open_workspace

    workspace = open_workspace(args.root)
    if args.candidate is None:  # with one, any hack can have a contract
        args.port = check_port(workspace, Files(workspace.root), args.port)
    else:
        check_id(args.port)
    name = contract_path(args.port)
    if (path := path_inside(workspace.root, name)).exists():
        raise FileError(f"{name} exists", "Edit it, or move it away first.")
    data = draft_contract(workspace, args.port, args.candidate).encode(errors="replace")
    parse_contract(Snapshot(name, data))
    write_new(path, data)
    return _done(args, f"Wrote {name}. Edit its lanes before the first evidence run.")


def _review(args: argparse.Namespace) -> int:
    """Record what you saw of a lane in a run.

    This is a person's word: an agent must not run it on its own. Only an evidence run can be
    accepted. Any run of the candidate can be rejected, and that outweighs every acceptance.
    """
    from port.store.reviews import record_review
    from port.workspace.port_toml import open_workspace

    workspace, words = open_workspace(args.root), {"reviewer": args.by, "saw": args.saw}
    ids = record_review(workspace, args.port, args.run_id, args.lane, accept=args.accept, **words)
    return _done(args, f"Recorded {', '.join(ids)}.")


def _withdraw(args: argparse.Namespace) -> int:
    """Take back a review. It stays in the ledger, with your reason."""
    from port.store.reviews import withdraw_review
    from port.workspace.port_toml import open_workspace

    withdraw_review(open_workspace(args.root), args.port, args.review, by=args.by, why=args.why)
    return _done(args, f"Withdrew {args.review}.")


def _done(args: argparse.Namespace, message: str) -> int:
    """Print the acceptance. The write succeeded, so exit 0 even if the port is blocked."""
    from port.views.acceptance import verdicts
    from port.views.result import show_findings
    from port.views.screen import Screen
    from port.workspace.port_toml import open_workspace

    result = acceptance(open_workspace(args.root), args.port)
    if args.json:
        emit(args, result)
    else:
        screen = Screen()
        screen.say(message)
        screen.line(verdicts(result.result))
        show_findings(screen, [one for one in result.findings if one.severity == "warning"])
    return 0
