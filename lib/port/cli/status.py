"""`portkernel status`: list what blocks each port."""

from port.cli.output import PAGED, Reply, request_of
from port.cli.parser import WORKSPACE, Args, Command, value
from port.cli.rom_options import workspace_of
from port.ops.support.declare import record_of


@Command(
    "status",
    ("", "vesper", "vesper --json"),
    [value("port", "PORT", "A port's or a build's id.", nargs="?"), WORKSPACE, PAGED],
)
def run(args: Args) -> Reply:
    """Say what still blocks a port, or every port, the smallest first.

    It checks the pins, plans the build config, compares the last build with its sources, and
    judges the contract's lanes. Notes count for nothing.
    """
    from port.ops.context.ports import blocker_summary
    from port.ops.context.state import states_of
    from port.ops.context.verdict import port_line
    from port.views.status import show_status

    if args.json or args.list or args.csv or args.limit is not None or args.cursor:
        args.list, args.limit = args.list or "blockers", args.limit or 0
    request_of(args, record_of(blocker_summary))
    workspace = workspace_of(args).memoised()
    result = blocker_summary(workspace, args.port)
    lines = [port_line(state) for state in states_of(workspace, args.port)]
    return Reply(result, lambda screen: show_status(screen, result, lines))
