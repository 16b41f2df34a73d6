"""Write the workspace's briefing into AGENTS.md and CLAUDE.md."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import attrs

from port.cli.managed_block import block, has_block, with_block
from port.core.errors import FileError
from port.core.read import read_inside
from port.core.result import Finding, Result, conclude
from port.ops.context.ports import blocker_summary, harness_snapshot
from port.ops.context.topics import topic_list
from port.store.atomic import writing
from port.views.briefing import briefing
from port.workspace.names import AGENT_FILES
from port.workspace.port_toml import Workspace, memo_of

Action = Literal["created", "updated", "unchanged"]


@attrs.frozen
class Exported:
    snapshot: str
    blockers: int
    files: Mapping[str, Action]
    text: str  # the block, with its marks


def export(workspace: Workspace, names: Sequence[str], *, write: bool) -> Result[Exported]:
    """Write the briefing. The result has the status of the ports."""
    workspace = workspace.memoised()
    snapshot = memo_of(workspace).index.snapshot  # first, so that an edit meanwhile outdates it
    found = blocker_summary(workspace)
    text = briefing(snapshot, found, harness_snapshot(workspace), topic_list(workspace))
    files = _write(workspace.root, names or _usual(workspace.root), text) if write else {}
    record = Exported(snapshot, found.result.total, files, block(text))
    findings = (*found.findings, *(() if names else _left_out(workspace.root, files)))
    return attrs.evolve(conclude(record, findings, found.coverage, {}), meta=found.meta)


def _usual(root: Path) -> list[str]:
    """The files to write by default: each that has a block, so that none is left out of date."""
    real = (name for name in AGENT_FILES if not (root / name).is_symlink())
    return [name for name in real if has_block(_held(root, name) or b"")] or [AGENT_FILES[0]]


def _held(root: Path, name: str) -> bytes | None:
    if (root / name).is_symlink():
        remedy = "Export to the file that it leads to, or put a real file there."
        raise FileError(f"{root / name} is a symbolic link", remedy)
    return read_inside(root, name).data if os.path.lexists(root / name) else None


def _check_replaceable(path: Path) -> None:
    """Refuse a read-only or hard-linked file, since replacing it would ignore both."""
    status = path.stat()
    if not status.st_mode & stat.S_IWUSR:
        raise FileError(f"{path} is read-only", "Make it writable, or use --print.")
    if status.st_nlink > 1:
        remedy = "Keep one real file, and make the others symbolic links to it. Or use --print."
        raise FileError(f"{path} is a hard link, and writing would break the link", remedy)


def _left_out(root: Path, written: Collection[str]) -> Iterator[Finding]:
    for name in AGENT_FILES if written else ():
        if name not in written and (root / name).is_file() and not (root / name).is_symlink():
            message = f"{name} was left as it is, and a host may read only that."
            remedy = f"`portkernel export {name}` puts the block there too."
            yield Finding("not_exported", "note", name, message, remedy)


def _write(root: Path, names: Sequence[str], text: str) -> dict[str, Action]:
    """Nothing is written unless every file can take the block."""
    held = {name: _held(root, name) for name in names}
    made = {name: with_block(old or b"", text, name) for name, old in held.items()}
    for name in (name for name, old in held.items() if old not in (None, made[name])):
        _check_replaceable(root / name)
    actions: dict[str, Action] = dict.fromkeys(held, "unchanged")
    for name, old in held.items():
        if made[name] != old:
            with writing(root / name, exclusive=old is None) as output:
                if old is not None:
                    shutil.copymode(root / name, output.name)
                output.write(made[name])
            actions[name] = "created" if old is None else "updated"
    return actions
