"""`portkernel export`."""

import argparse
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import attrs

from port.cli.output import print_json, stdout_kept_clean
from port.cli.parser import Commands, add_command, add_json, add_root
from port.cli.roms import add_no_cache, workspace_of
from port.core.errors import ArgumentError, FileError
from port.core.result import Result, conclude
from port.ops.lists import to_json
from port.records.names import AGENT_FILES

if TYPE_CHECKING:
    from port.records.workspace import Workspace

Action = Literal["created", "updated", "unchanged"]


@attrs.frozen
class Exported:
    snapshot: str
    blockers: int
    files: Mapping[str, Action]
    text: str  # the block, with its marks


def add(commands: Commands) -> None:
    parser = add_command(commands, "export", run, run.__doc__, ("", "CLAUDE.md", "--print"))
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
    from port.core.words import counted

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
    return 0


def export(workspace: "Workspace", names: Sequence[str], *, write: bool) -> Result[Exported]:
    """With the status of the ports themselves."""
    from port.cli.marked import block
    from port.ops.context.tools import at_desk, blocker_summary, harness_snapshot, topic_list
    from port.records.desk import desk_of
    from port.views.briefing import briefing

    workspace = at_desk(workspace)
    snapshot = desk_of(workspace).index.snapshot  # first, so that an edit meanwhile outdates it
    found = blocker_summary(workspace)
    text = briefing(snapshot, found, harness_snapshot(workspace), topic_list(workspace))
    files = _write(workspace.root, names or _usual(workspace.root), text) if write else {}
    record = Exported(snapshot, found.result.total, files, block(text))
    return attrs.evolve(conclude(record, found.findings, found.coverage, {}), meta=found.meta)


def _usual(root: Path) -> list[str]:
    """A block that was left behind would go on telling of an old state."""
    from port.cli.marked import has_block

    real = (name for name in AGENT_FILES if not (root / name).is_symlink())
    return [name for name in real if has_block(_held(root, name) or b"")] or [AGENT_FILES[0]]


def _held(root: Path, name: str) -> bytes | None:
    from port.core.read import read_inside

    if (root / name).is_symlink():
        remedy = "Export to the file that it leads to, or put a real file there."
        raise FileError(f"{root / name} is a symbolic link", remedy)
    return read_inside(root, name).data if os.path.lexists(root / name) else None


def _write(root: Path, names: Sequence[str], text: str) -> dict[str, Action]:
    """Nothing is written unless every file can take the block."""
    from port.cli.marked import with_block
    from port.store.atomic import writing

    held = {name: _held(root, name) for name in names}
    made = {name: with_block(old or b"", text, name) for name, old in held.items()}
    actions: dict[str, Action] = dict.fromkeys(held, "unchanged")
    for name, old in held.items():
        if made[name] != old:
            with writing(root / name, exclusive=old is None) as output:
                if old is not None:
                    shutil.copymode(root / name, output.name)
                output.write(made[name])
            actions[name] = "created" if old is None else "updated"
    return actions
