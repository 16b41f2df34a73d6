"""`portkernel layouts`: print each record format as a table of its fields."""

from port.cli.operations import answer, command_of
from port.cli.output import Reply
from port.cli.parser import Args
from port.ops.layouts import layouts
from port.ops.support.signature import describe
from port.views.layouts import show_layouts
from port.views.result import show_findings, show_verdict
from port.views.screen import Screen

_OPERATION = describe(layouts)


@command_of(_OPERATION)
def run(args: Args) -> Reply:
    result = answer(_OPERATION, args)

    def show(screen: Screen) -> None:
        show_layouts(screen, result.result)
        show_findings(screen, result.findings)
        show_verdict(screen, result)

    return Reply(result, show)
