"""`portkernel build`: build a config into a set, and print what was written."""

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from port.cli.output import add_output_options, emit, exit_status, request_of, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_config, add_root
from port.cli.rom_options import add_no_cache, workspace_of_config
from port.core.words import counted

if TYPE_CHECKING:
    from port.build.run import Built
    from port.views.screen import Screen


def add(commands: Commands) -> None:
    examples = ("vesper", "builds/vesper.toml --json", "vesper --list files")
    parser = add_command(commands, "build", run, examples)
    add_config(parser)
    parser.add_argument(
        "--accept-sets",
        action="store_true",
        help="Go on although a game's files are not MAME's, or the last build's.",
    )
    parser.add_argument(
        "--drop-steps",
        action="store_true",
        help="Go on although the last build had steps of your own, and lose what they wrote.",
    )
    parser.add_argument(
        "--force",
        action="store_true",
        help="Replace another config's set, or a file that portkernel did not write.",
    )
    add_root(parser)
    add_no_cache(parser)
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    """Build a config into a set for MAME, and verify it.

    It also writes the ledger, a receipt, and files for FBNeo and MiSTer: all of them, or none.
    """
    from port.build.run import Built, build_set
    from port.views.result import show_findings, show_gaps, show_verdict
    from port.views.screen import Screen

    request = request_of(args, Built)
    with stdout_kept_clean():
        workspace = workspace_of_config(args)
        result = build_set(
            workspace,
            args.config,
            accept_sets=args.accept_sets,
            drop_steps=args.drop_steps,
            force=args.force,
        )
    if args.json or args.list:
        return emit(args, result, request)
    screen = Screen()
    if result.result.written:
        _show_files(screen, result.result, workspace.root)
    show_findings(screen, result.findings)
    show_gaps(screen, result)
    if result.result.written:
        _show_launch(screen, result.result, workspace.root)
    show_verdict(screen, result, gaps=False)
    return exit_status(result)


def _near(root: Path, path: str | None) -> str:
    """The path as it would be typed from the current folder."""
    whole, here = root / (path or ""), Path.cwd()
    return str(whole.relative_to(here) if whole.is_relative_to(here) else whole)


def _show_files(screen: "Screen", built: "Built", root: Path) -> None:
    screen.heading(f"Wrote {_near(root, built.out)} for {built.board}, and read it back")
    changed = [file for file in built.files if file.state != "unchanged"]
    for file in changed:
        name = file.name.ljust(max(len(one.name) for one in changed))
        screen.line(f"  {name}  {file.size:>10,}  CRC32 {file.crc32:08x}  SHA-1 {file.sha1}")
    if same := len(built.files) - len(changed):
        screen.say(f"{counted(same, 'file')} as in the host: --list files", indent=2)
    screen.line(f"  candidate  {built.candidate_sha256}")
    screen.line(f"  ledger     {_near(root, built.ledger)}")
    screen.line(f"  receipt    {_near(root, built.receipt)}")
    if calls := len(built.sound_calls):
        screen.say(f"{counted(calls, 'sound call')} not ported: --list sound_calls", indent=2)


def _show_launch(screen: "Screen", built: "Built", root: Path) -> None:
    if built.launch or built.companions:
        screen.heading("To run it")
    if built.launch:
        *command, path = shlex.split(built.launch)
        screen.line(f"  {shlex.join([*command, _near(root, path)])}")
        if built.set:
            screen.say("MAME warns of wrong checksums and runs it; its menu would not.", indent=4)
    for companion in built.companions:
        screen.line(f"  {_near(root, companion.path)}")
        screen.say(f"For {companion.use}.", indent=4)
