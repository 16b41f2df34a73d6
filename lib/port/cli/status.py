"""`portkernel status`: list what blocks each port."""

import argparse

from port.cli.output import add_output_options, emit, exit_status, request_of, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_root
from port.cli.rom_options import add_no_cache, workspace_of
from port.ops.context.tools import blocker_summary, memoised
from port.ops.support.signature import record_of


def add(commands: Commands) -> None:
    parser = add_command(commands, "status", run, ("", "vesper", "vesper --json"))
    parser.add_argument("port", nargs="?", metavar="PORT", help="A port's or a build's id.")
    add_root(parser)
    add_no_cache(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    """Say what still blocks a port, or every port, the smallest first.

    It checks the pins, plans the build config, compares the last build with its sources, and
    judges the contract's lanes. Notes count for nothing.
    """
    from port.ops.context.state import states_of
    from port.ops.context.verdict import port_line
    from port.views.screen import Screen
    from port.views.status import show_status

    paged = args.list or args.csv or args.limit is not None or args.cursor
    args.list, args.limit = args.list or "blockers", args.limit or 0
    request = request_of(args, record_of(blocker_summary))
    with stdout_kept_clean():
        workspace = memoised(workspace_of(args))
        result = blocker_summary(workspace, args.port)
    if args.json or paged:
        return emit(args, result, request)
    show_status(Screen(), result, [port_line(state) for state in states_of(workspace, args.port)])
    return exit_status(result)
