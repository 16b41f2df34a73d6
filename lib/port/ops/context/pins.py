"""Check one pinned set or file against its hash."""

import attrs

from port.core.errors import PinError, PortError
from port.core.paths import leaves, located, path_inside
from port.ops.context.model import PinLine
from port.ops.context.text import clip
from port.workspace.build_receipts import source_sha256
from port.workspace.names import WORKSPACE_FILE
from port.workspace.port_toml import Workspace, remembered

FAILED = ("altered", "missing", "unreadable")


@remembered
def set_pin(workspace: Workspace, name: str, hashing: bool) -> PinLine:
    line = PinLine("set", name, "intact")
    path, entry = workspace.recipe(name).path, workspace.sets.get(name)
    spelled = clip(entry.path if entry else path.name, 200)
    if not workspace.may_read(path):
        why = f"{spelled} lies outside the server's folders; --roms allows its own"
        return attrs.evolve(line, state="outside", why=why)
    if not path.exists():
        return attrs.evolve(line, state="missing", why=f"{spelled} is not there")
    if hashing:
        try:
            workspace.rom(name)
        except PinError as error:
            why = f"the program of {error.name} is {error.found[:12]}, not {error.pinned[:12]}"
            return attrs.evolve(line, state="altered", why=why)
        except PortError as error:
            return attrs.evolve(line, state="unreadable", why=clip(str(error), 400))
    if entry is None or entry.sha256 is None:
        return attrs.evolve(line, state="unpinned", why=f"{WORKSPACE_FILE} pins no sha256")
    return line if hashing else attrs.evolve(line, state="unhashed")


def file_pin(workspace: Workspace, line: PinLine, sha256: str, *, hashing: bool) -> PinLine:
    """`line`, with the state of the file that it names. A candidate is hashed as a set."""
    files, path = workspace.files(), line.name
    try:
        outside = line.kind == "source" and leaves(path)
        found_at = located(workspace.root, path) if outside else path_inside(workspace.root, path)
        if outside and not workspace.may_read(found_at):
            return attrs.evolve(line, state="outside")
        if not found_at.exists():
            return attrs.evolve(line, state="missing")
        if not hashing:
            return attrs.evolve(line, state="unhashed")
        is_set = line.kind == "candidate"
        found = files.set_sha256(workspace.root / path) if is_set else source_sha256(files, path)
    except PortError as error:
        return attrs.evolve(line, state="unreadable", why=clip(error.cause, 400))
    if found != sha256:
        return attrs.evolve(line, state="altered", why=f"it is {found[:12]}, not {sha256[:12]}")
    return attrs.evolve(line, state="intact")
