"""`portkernel export`: write the ports' state into an agent's instruction file."""

from port.cli.output import Reply
from port.cli.parser import JSON, WORKSPACE, Args, Command, flag, value
from port.cli.rom_options import workspace_of
from port.core.errors import ArgumentError
from port.core.words import counted
from port.views.screen import Screen
from port.workspace.names import AGENT_FILES

_FILES = "AGENTS.md or CLAUDE.md. Default: each that has the block, or else AGENTS.md."


@Command(
    "export",
    ("", "CLAUDE.md", "--print"),
    [
        value("files", "FILE", _FILES, nargs="*"),
        flag("--print", "Only print the block."),
        WORKSPACE,
        JSON,
    ],
)
def run(args: Args) -> Reply:
    """Write the ports' state and the standing rules into AGENTS.md or CLAUDE.md.

    They go in a marked block, and the rest of the file is kept as it is.
    It exits 0 whatever the ports' verdicts are.
    """
    from port.cli.agent_files import export

    if other := [name for name in args.files if name not in AGENT_FILES]:
        raise ArgumentError(
            f"cannot export to {other[0][:80]!r}",
            f"Name {' or '.join(AGENT_FILES)}. For any other file, use --print.",
        )
    result = export(workspace_of(args), args.files, write=not args.print)
    made = result.result

    def show(screen: Screen) -> None:
        state = f"snapshot {made.snapshot}, with {counted(made.blockers, 'blocker')}"
        for name, action in made.files.items():
            screen.line(f"{name}: {action} ({state}).")
        for one in (finding for finding in result.findings if finding.code == "not_exported"):
            screen.line(f"{one.message} {one.next}")

    return Reply(result, (lambda _: print(made.text)) if args.print else show, status=0)
