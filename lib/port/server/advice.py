"""Reword advice for MCP callers: tool arguments and port.toml keys in place of flags."""

import re
from typing import Any

import attrs

from port.core.errors import PortError
from port.core.result import Result
from port.ops.registry import OPERATIONS

_TOOLS = {op.declared.command: op.declared.tool for op in OPERATIONS if op.declared.tool}
_PAGING = {name: name for name in ("list", "limit", "cursor")}
# By tool, then by flag: --range is `range` to one tool and `ranges` to another.
# Several operations may share a tool.
_ARGUMENTS = {
    tool: _PAGING
    | {p.flag: p.name for op in OPERATIONS if op.declared.tool == tool for p in op.parameters}
    for tool in _TOOLS.values()
}
# The loading options, as keys of a set in port.toml.
_KEYS = {
    **{name: name for name in ("board", "set", "plugin", "symbols")},
    **{"base": "base_address", "hack-of": "base", "table": "game.tables"},
    **{"entry": "hints.entries", "trace": "traces"},
}
_FLAG = re.compile(r"(?<![\w/`-])(?:(\w+) )?--([a-z][a-z-]*)")


def reworded(advice: str, tool: str) -> str:
    """Flags that only the operator can give, such as --roms, stay as they are."""

    def replace(match: re.Match[str]) -> str:
        word, flag = match.groups()
        before = f"{_TOOLS[word]} with " if word in _TOOLS else f"{word} " if word else ""
        if flag in _KEYS:
            return f"{'' if word in ('a', 'an') else before}the set's port.toml key `{_KEYS[flag]}`"
        arguments = _ARGUMENTS.get(_TOOLS.get(word, tool), {})
        return f"{before}`{arguments[flag]}`" if flag in arguments else match[0]

    return _FLAG.sub(replace, advice)


def result_for(tool: str, result: Result[Any]) -> Result[Any]:
    findings = (attrs.evolve(f, next=reworded(f.next, tool)) for f in result.findings)
    return attrs.evolve(result, findings=tuple(findings))


def error_for(tool: str, error: PortError) -> PortError:
    """The cause is left alone, since it quotes files and arguments."""
    return type(error)(error.cause, reworded(error.remedy, tool))
