"""`portkernel export`: write the ports' state into an agent's instruction file."""

import argparse

from port.cli.output import print_json, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json, add_root
from port.cli.rom_options import add_no_cache, workspace_of
from port.core.errors import ArgumentError
from port.core.words import counted
from port.ops.support.paging import to_json
from port.workspace.names import AGENT_FILES


def add(commands: Commands) -> None:
    parser = add_command(commands, "export", run, ("", "CLAUDE.md", "--print"))
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="AGENTS.md or CLAUDE.md. Default: each that has the block, or else AGENTS.md.",
    )
    parser.add_argument("--print", action="store_true", help="Only print the block.")
    add_root(parser)
    add_no_cache(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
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
    with stdout_kept_clean():
        result = export(workspace_of(args), args.files, write=not args.print)
    made = result.result
    if args.json:
        print_json(to_json(result))
    elif args.print:
        print(made.text)
    else:
        state = f"snapshot {made.snapshot}, with {counted(made.blockers, 'blocker')}"
        print(*(f"{name}: {action} ({state})." for name, action in made.files.items()), sep="\n")
        for one in (finding for finding in result.findings if finding.code == "not_exported"):
            print(one.message, one.next)
    return 0
