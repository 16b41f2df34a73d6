"""Run a fact's probe. Only measurements are allowed, so a shared registry can run nothing else."""

import hashlib
import json
import shlex
from typing import Any

from port.cli.operations import option_of
from port.cli.parser import Parser, options
from port.core.errors import ArgumentError
from port.core.json import follow
from port.evidence.facts.model import FactProbe
from port.evidence.facts.read import BYTES, bytes_value
from port.ops.registry import OPERATIONS
from port.ops.support.arguments import FILE, ROM, TEXT_FILE
from port.ops.support.paging import PageRequest, to_json
from port.ops.support.signature import DeclaredOperation
from port.store.journal import LONGEST_TEXT
from port.workspace.port_toml import Workspace

_HASHED = "sha256:"
_LONGEST_READ = 64  # characters. More are hashed, so that a registry holds no piece of a game.


def probe_of(workspace: Workspace, rom: str, command: str, field: str | None) -> FactProbe:
    """Run `command`, which is written as on the command line without its first ROM."""
    try:
        name, *arguments = shlex.split(command) or [""]
    except ValueError as error:
        raise ArgumentError(f"--measure cannot be read: {error}") from None
    probe = FactProbe(name, tuple(arguments), "", field)
    return FactProbe(name, probe.arguments, run_probe(workspace, rom, probe), field)


def run_probe(workspace: Workspace, rom: str, probe: FactProbe) -> str:
    if probe.command == BYTES:
        return bytes_value(workspace.rom(rom), probe.arguments)
    operation = _operation(probe.command)
    first, *rest = operation.parameters
    parser = Parser(prog=f"portkernel {probe.command}", add_help=False)
    parser.add_argument("--list")
    allowed = [p for p in rest if p.spelling not in (FILE, TEXT_FILE)]  # a file is not pinned
    options(*map(option_of, allowed))(parser)
    args = parser.parse_args(probe.arguments)
    values: dict[str, Any] = {first.name: workspace.rom(rom)}
    for parameter in allowed:
        if (value := getattr(args, parameter.name)) is None:
            continue
        if parameter.spelling is ROM:
            value = tuple(map(workspace.rom, value)) if parameter.many else workspace.rom(value)
        values[parameter.name] = value
    listed = args.list or operation.main_list(vars(args))
    result = operation.function(**values, **operation.flags_for(listed))
    answer = to_json(result, PageRequest(listed, 0))
    text = json.dumps(follow(answer, probe.field or ""), separators=(",", ":"))
    spelled_out = probe.value and not probe.value.startswith(_HASHED)  # by an older version
    if probe.command == "read" and len(text) > _LONGEST_READ and not spelled_out:
        return _HASHED + hashlib.sha256(text.encode()).hexdigest()
    if len(text) > LONGEST_TEXT:
        raise ArgumentError(
            f"that field has {len(text):,} characters; the limit is {LONGEST_TEXT:,}",
            "Point at one value inside it.",
        )
    return text


def _operation(command: str) -> DeclaredOperation:
    offered = {
        one.declared.command: one
        for one in OPERATIONS
        if one.parameters and one.parameters[0].spelling is ROM and not one.takes_workspace
    }
    if command not in offered:
        raise ArgumentError(f"{command[:40]!r} is no measurement", f"Try {', '.join(offered)}.")
    return offered[command]
