"""Add the MCP server to an agent host's project file, keeping all that is there."""

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
import tomlkit

from port.cli import jsonc
from port.cli.hosts import HOSTS, SERVER, Entry, Host
from port.core.errors import FileError, FormatError, PortError
from port.core.paths import path_inside
from port.core.read import read_inside
from port.core.result import Coverage, Finding, Result, conclude
from port.store.atomic import writing
from port.workspace.port_toml import Workspace

Action = Literal["created", "updated", "unchanged", "printed"]
_VARIABLE = re.compile(r"\$[{A-Za-z_]|\{(env|file):")


@attrs.frozen
class HostConfig:
    host: str
    file: str | None  # from the root
    action: Action
    config: str  # the server's entry alone, in the host's format
    next: str


def configure_host(
    workspace: Workspace, name: str, roms: Sequence[Path] = (), *, write: bool = True
) -> Result[HostConfig]:
    """Merge the entry in. If that is unsafe, block, and return the entry to add by hand."""
    host, root = HOSTS[name], workspace.root
    command = _command(workspace, roms)
    entry = host.entry(command)
    there = (file for file in host.files if os.path.lexists(root / file))
    file = next(there, host.files[-1]) if host.files else None
    action: Action = "printed"
    findings, following = [], host.then
    if file is None:
        following = f"Run: openclaw mcp set {SERVER} {shlex.quote(json.dumps(entry))}"
    elif write:
        try:
            _check_literal(command)
            action = _merge(root, file, host, entry)
        except PortError as error:
            findings.append(Finding("not_merged", "blocker", file, error.cause, error.remedy))
    record = HostConfig(name, file, action, _added("", file or "", host, entry), following)
    return conclude(record, findings, Coverage(f"configuring {host.title}"), {})


def _command(workspace: Workspace, roms: Sequence[Path]) -> list[str]:
    """The server's command, with full paths: a host has neither our PATH nor our folder."""
    if absent := [folder for folder in roms if not folder.is_dir()]:
        raise FileError(f"{absent[0]} is not a folder", "Give --roms a folder of sets.")
    sets = (Path(os.path.realpath(workspace.recipe(name).path)) for name in workspace.sets)
    needed = [path.parent for path in sets if path.exists()]
    folders = [workspace.root]
    for folder in sorted({*needed, *(folder.resolve() for folder in roms)}):
        if not any(map(folder.is_relative_to, folders)):
            folders.append(folder)
    script = shutil.which(SERVER, path=sysconfig.get_path("scripts"))
    program = [script] if script else [sys.executable, "-P", "-m", "port"]
    others = (word for folder in folders[1:] for word in ("--roms", str(folder)))
    return [*program, "serve", "--root", str(workspace.root), *others]


def _check_literal(command: Sequence[str]) -> None:
    """Refuse a path that looks like a variable, which a host would expand."""
    if odd := [word for word in command if _VARIABLE.search(word)]:
        raise FileError(
            f"a host may read part of {odd[0]} as a variable", "Rename that folder, and try again."
        )


def _merge(root: Path, file: str, host: Host, entry: Entry) -> Action:
    path = path_inside(root, file)
    if {root, path.parent} & _profiles():
        raise FileError(f"{path} is your own profile's", "Give the workspace a folder of its own.")
    exists = path.exists()
    try:
        data = read_inside(root, file).data if exists else b""
        if b"\0" in data:
            raise FormatError("it is UTF-16, or is not text", "Save it as UTF-8, and try again.")
        old = data.decode()
        before = _parsed(old, file)
    except ValueError as error:
        raise FormatError(f"it cannot be read: {error}", "Correct it, and try again.") from None
    by_hand = "Add the entry by hand."
    if not isinstance(servers := _servers(before, host), dict):
        raise FormatError(f"its {'.'.join(host.table)} is not a table of servers", by_hand)
    for table in filter(None, (host.newer_table, host.table)):
        if (held := _member(before, (*table, SERVER))) is None:
            continue
        if all(_member(held, (key,)) == entry.get(key) for key in ("command", "args")):
            return "unchanged"
        raise FormatError(
            f"it starts {SERVER} in another way", "Edit that entry, or remove it and try again."
        )
    servers[SERVER] = entry
    try:
        new = _added(old, file, host, entry)
        exact = _parsed(new, file) == before
    except ValueError:
        exact = False
    if not exact:
        raise FormatError("the entry cannot be added without rewriting others", by_hand)
    with writing(path, exclusive=not exists) as output:
        if exists:  # it may hold another server's token
            shutil.copymode(path, output.name)
        output.write(new.encode())
    return "updated" if exists else "created"


def _profiles() -> set[Path]:
    """Folders whose config file applies to all of the user's projects."""
    home = os.path.expanduser("~")  # noqa: PTH111 (it never raises)
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path(home, ".config"))
    moved = filter(None, map(os.environ.get, ("CODEX_HOME", "OPENCODE_CONFIG_DIR")))
    return {Path(os.path.realpath(folder)) for folder in (home, f"{settings}/opencode", *moved)}


def _member(config: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config


def _parsed(text: str, file: str) -> Any:
    text = text.removeprefix("\ufeff")
    return tomllib.loads(text) if file.endswith(".toml") else jsonc.loads(text.strip() or "{}")


def _servers(config: Any, host: Host) -> Any:
    for key in host.table:
        config = config.setdefault(key, {}) if isinstance(config, dict) else None
    return config


def _added(text: str, file: str, host: Host, entry: Entry) -> str:
    path = (*host.table, SERVER)
    if not file.endswith(".toml"):
        return jsonc.with_member(text if text.strip("\ufeff \t\r\n") else "{}\n", path, entry)
    gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
    table = f"{gap}[{'.'.join(path)}]\n{tomlkit.dumps(entry)}"
    return text + (table.replace("\n", "\r\n") if "\r\n" in text else table)
