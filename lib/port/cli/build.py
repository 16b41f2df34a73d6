"""`portkernel build`: build a config into a set, and print what was written."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from port.cli.output import PAGED, Reply, request_of
from port.cli.parser import CONFIG, WORKSPACE, Args, Command, flag
from port.cli.rom_options import workspace_of_config
from port.core.result import Result
from port.core.words import counted
from port.views.result import show_findings, show_gaps, show_verdict
from port.views.screen import Screen

if TYPE_CHECKING:
    from port.build.run import Built


_DROP_STEPS = "Go on although the last build had steps of your own, and lose what they wrote."


@Command(
    "build",
    ("vesper", "builds/vesper.toml --json", "vesper --list files"),
    [
        CONFIG,
        flag("--accept-sets", "Go on although a game's files are not MAME's, or the last build's."),
        flag("--drop-steps", _DROP_STEPS),
        flag("--force", "Replace another config's set, or a file that portkernel did not write."),
        WORKSPACE,
        PAGED,
    ],
)
def run(args: Args) -> Reply:
    """Build a config into a set for MAME, and verify it.

    It also writes the ledger, a receipt, and files for FBNeo and MiSTer: all of them, or none.
    """
    from port.build.run import Built, build_set

    request_of(args, Built)
    workspace = workspace_of_config(args)
    allowed = {name: getattr(args, name) for name in ("accept_sets", "drop_steps", "force")}
    result = build_set(workspace, args.config, **allowed)
    return Reply(result, lambda screen: _show(screen, result, workspace.root))


def _show(screen: Screen, result: "Result[Built]", root: Path) -> None:
    if result.result.written:
        _show_files(screen, result.result, root)
    show_findings(screen, result.findings)
    show_gaps(screen, result)
    if result.result.written:
        _show_launch(screen, result.result, root)
    show_verdict(screen, result, gaps=False)


def _near(root: Path, path: str | None) -> str:
    """The path as it would be typed from the current folder."""
    whole, here = root / (path or ""), Path.cwd()
    return str(whole.relative_to(here) if whole.is_relative_to(here) else whole)


def _show_files(screen: Screen, built: "Built", root: Path) -> None:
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


def _show_launch(screen: Screen, built: "Built", root: Path) -> None:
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
