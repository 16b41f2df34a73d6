"""Read one field of a JSON artifact, in parts if it is too large for a reply."""

import json
from typing import Any

import attrs

from port.core.errors import ArgumentError, FileError
from port.core.json import follow
from port.core.read import read_inside
from port.core.result import Gap, Listing, Result, conclude
from port.ops.context.artifacts import examine, line_named
from port.ops.context.model import JsonField, JsonPart, JsonType
from port.ops.context.state import states_of
from port.ops.context.text import slices
from port.ops.context.verdict import not_done
from port.ops.support.declare import context_tool
from port.workspace.port_toml import Workspace, memo_of

_WHOLE_BYTES, _PART_BYTES = 1500, 300
_DEEPEST = 32  # levels of a value that is given whole
_TYPES: dict[type, JsonType] = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


@context_tool("parts")
def artifact_read_json(workspace: Workspace, artifact: str, pointer: str = "") -> Result[JsonField]:
    """One field of a JSON artifact. A large one comes in parts.

    Args:
        artifact: An id from artifact_lookup.
        pointer: A JSON pointer, as /files/0/name.
    """
    line = line_named(workspace, artifact)
    if not line.path.lower().endswith(".json"):
        raise ArgumentError(f"{line.path} is not a .json file", "artifact_lookup gives its pin.")
    if line.path not in memo_of(workspace).index.files:  # a receipt cannot open a hidden file
        raise FileError(f"{line.path} is not among the workspace's files", "Put it back.")
    checked, file = examine(workspace, line), read_inside(workspace.root, line.path)
    if checked.result.sha256 != file.sha256:
        raise FileError(f"{line.path} changed while it was being read", "Try again.")
    value = follow(file.json(), pointer)
    whole = _fits(value, _WHOLE_BYTES)
    parts = Listing[JsonPart].of(()) if whole else _parts(pointer, value)
    shown = _TYPES[type(value)], whole, value if whole else None
    record = JsonField(line.id, checked.result.state, pointer, *shown, parts)
    # An intact report of some other run may say PASS. This answer must not say it too.
    findings = (*checked.findings, *not_done(states_of(workspace)))
    limits = (finding.code for finding in findings if finding.severity == "warning")
    gaps = (*checked.coverage.not_examined, *(Gap("whether it holds now", n) for n in limits))
    coverage = attrs.evolve(checked.coverage, not_examined=gaps)
    return conclude(record, findings, coverage, checked.meta.inputs)


def _parts(pointer: str, value: Any) -> Listing[JsonPart]:
    if not isinstance(value, dict | list):  # a number may be that long too
        pieces = slices(str(value), _WHOLE_BYTES)
        return Listing.of(JsonPart(pointer, _TYPES[type(value)], True, piece) for piece in pieces)
    keys: list[Any] | range = list(value) if isinstance(value, dict) else range(len(value))

    def part(index: int) -> JsonPart:
        member = value[keys[index]]
        step = str(keys[index]).replace("~", "~0").replace("/", "~1")
        whole = _fits(member, _PART_BYTES)
        return JsonPart(f"{pointer}/{step}", _TYPES[type(member)], whole, member if whole else None)

    return Listing(len(keys), part)


def _fits(value: Any, room: int) -> bool:
    """It stops early, so a large value costs no more than a small one."""
    depth = 0
    for chunk in json.JSONEncoder(separators=(",", ":")).iterencode(value):
        room -= len(chunk) + chunk.count('"') + chunk.count("\\")  # the text quotes it again
        depth += (chunk[0] in "[{") - (chunk[-1] in "]}")
        if room < 0 or depth > _DEEPEST:
            return False
    return True
