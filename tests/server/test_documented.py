"""docs/mcp.md and docs/context.md against what a running server offers."""

import re
from pathlib import Path
from typing import get_args

from port.core import errors
from port.ops.context import model, roles, search, tools
from port.ops.registry import OPERATIONS
from port.server import limits
from port.server.handlers import InternalError

DOCS = Path(__file__).parents[2] / "docs"
MCP, CONTEXT = ((DOCS / page).read_text(encoding="utf-8") for page in ("mcp.md", "context.md"))


def table(section):
    """The rows of its first table: by the name in the first column, the names in each other."""
    text = MCP.partition(f"\n## {section}\n")[2]
    head, _, *lines = re.search(r"(?m)(^\|.*\n)+", text)[0].splitlines()
    for line in lines:
        name, *cells = line.split("|")[1:-1]
        columns = (title.strip() for title in head.split("|")[2:-1])
        yield name.strip(" `"), dict(zip(columns, cells, strict=True))


def names(cell, *, bold=False):
    return set(re.findall(r"\*\*`([\w.]+)`" if bold else r"`([\w.]+)`", cell))


def test_every_tool_and_argument_is_documented_and_no_other(server):
    rows = [*table("Context tools"), *table("Measuring tools")]
    paging = {name for name, _ in table("Replies")}
    offered = server.tools()
    assert {name for name, _ in rows} == offered.keys()
    for name, tool in offered.items():
        takes, own = tool["inputSchema"], [cells for row, cells in rows if row == name]
        arguments = paging.union(*(names(cells["Arguments"]) for cells in own))
        assert arguments == takes["properties"].keys(), name
        required = set.intersection(*(names(cells["Arguments"], bold=True) for cells in own))
        assert required == set(takes["required"]), name
        if "Lists" in own[0]:
            assert {*names(own[0]["Lists"]), "findings"} == {*takes["properties"]["list"]["enum"]}
    commands = {
        (name, re.search(r"`(\w+)`", c["Command"])[1]) for name, c in rows if "Command" in c
    }
    assert commands == {(op.declared.tool, op.declared.command) for op in OPERATIONS}


def test_every_prompt_and_argument_is_documented_and_no_other(server):
    prompts = server.ask("prompts/list")["result"]["prompts"]
    offered = {one["name"]: {argument["name"] for argument in one["arguments"]} for one in prompts}
    assert {name: names(cells["Arguments"]) for name, cells in table("Prompts")} == offered


def test_every_error_and_limit_is_documented():
    kinds = (InternalError, *(kind for kind in vars(errors).values() if hasattr(kind, "code")))
    assert {name for name, _ in table("Errors")} == {kind.code for kind in kinds}
    said = " ".join(cells["Value"] for _, cells in table("Limits"))
    for name, value in vars(limits).items():
        if name.isupper():
            assert f"{value >> 20} MiB" in said or f"{value:,} " in said, name


def test_every_context_tool_and_word_of_its_answers_is_explained():
    words = [operation.declared.tool for operation in tools.CONTEXT_OPERATIONS]
    for kind in (model.Effort, model.PinState, model.Prose, roles.Role, search.Sought):
        words += get_args(kind)
    assert [word for word in words if f"`{word}`" not in CONTEXT] == []
