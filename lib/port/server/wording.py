"""Advice names command-line flags. A caller of tools has arguments, and a workspace."""

import re
from typing import Any

import attrs

from port.core.errors import PortError
from port.core.result import Result
from port.ops.registry import OPERATIONS

_TOOLS = {op.declared.command: op.declared.tool for op in OPERATIONS if op.declared.tool}
_ARGUMENTS = {
    **{name: name for name in ("list", "limit", "cursor")},
    **{p.flag: p.name for op in OPERATIONS for p in op.parameters if p.name != "board"},
}
# The loading options, as keys of a set in port.toml.
_KEYS = {
    **{name: name for name in ("board", "set", "plugin", "symbols")},
    **{"base": "base_address", "hack-of": "base", "table": "game.tables"},
    **{"entry": "hints.entries", "trace": "traces"},
}
_FLAG = re.compile(r"(?<![\w/`-])(?:(\w+) )?--([a-z][a-z-]*)")


def reworded(advice: str) -> str:
    """Flags that only the operator can give, such as --roms, stay as they are."""
    keys: list[str] = []

    def replace(match: re.Match[str]) -> str:
        word, flag = match.groups()
        before = f"{_TOOLS[word]} with " if word in _TOOLS else f"{word} " if word else ""
        if flag in _KEYS:
            keys.append(f"`{_KEYS[flag]}`")
            return before + keys[-1]
        return f"{before}`{_ARGUMENTS[flag]}`" if flag in _ARGUMENTS else match[0]

    advice = _FLAG.sub(replace, advice)
    return (
        f"{advice} (Keys of the set in port.toml: {', '.join(dict.fromkeys(keys))}.)"
        if keys
        else advice
    )


def for_tools(result: Result[Any]) -> Result[Any]:
    findings = (
        attrs.evolve(f, next=reworded(f.next)) if "--" in f.next else f for f in result.findings
    )
    return attrs.evolve(result, findings=tuple(findings))


def error_for_tools(error: PortError) -> PortError:
    """The cause is left alone, since it quotes files and arguments."""
    return type(error)(error.cause, reworded(error.remedy))
