"""The agent hosts: where each keeps a project's MCP servers, and the form of an entry."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

SERVER = "portkernel"
_PATIENCE = 300  # seconds; the first call about a set has to survey it
_START = 60  # seconds; Codex allows 10, which a cold disk can take

Entry = dict[str, Any]


class Host(NamedTuple):
    title: str
    files: tuple[str, ...]  # from the project; the first that exists, or else the last
    table: tuple[str, ...]  # the keys that lead to its servers
    entry: Callable[[Sequence[str]], Entry]
    then: str
    newer_table: tuple[str, ...] = ()  # a later version's, whose entry would win over ours


def _plain(command: Sequence[str]) -> Entry:
    return {"command": command[0], "args": list(command[1:])}


def _stdio(command: Sequence[str]) -> Entry:
    return {"type": "stdio", **_plain(command)}


HOSTS = {
    "claude-code": Host(
        "Claude Code",
        (".mcp.json",),
        ("mcpServers",),
        _stdio,
        "Start `claude` in the workspace, and approve the server when it asks.",
    ),
    "codex": Host(
        "Codex",
        (".codex/config.toml",),
        ("mcp_servers",),
        lambda command: {
            **_plain(command),
            "startup_timeout_sec": _START,
            "tool_timeout_sec": _PATIENCE,
        },
        "Start `codex` in the workspace, and trust the project: only then is the file read.",
    ),
    "qwen-code": Host(
        "Qwen Code",
        (".qwen/settings.json",),
        ("mcpServers",),
        _plain,
        "`qwen mcp list`, in the workspace, shows the server.",
    ),
    "opencode": Host(
        "OpenCode",
        ("opencode.jsonc", "opencode.json"),
        ("mcp",),
        lambda command: {"type": "local", "command": list(command), "timeout": 1000 * _PATIENCE},
        "`opencode mcp list`, in the workspace, shows the server.",
        newer_table=("mcp", "servers"),
    ),
    "cursor": Host(
        "Cursor",
        (".cursor/mcp.json",),
        ("mcpServers",),
        _stdio,
        "Open the workspace in Cursor, and switch the server on in its MCP settings.",
    ),
    # It keeps its servers only in the user's profile, which is not ours to edit.
    "openclaw": Host("OpenClaw", (), ("mcp", "servers"), _plain, ""),
}
