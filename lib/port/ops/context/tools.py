"""Declare the context tools. Each is a library call and an MCP tool.

The receipt of the module `context` gates them all. What they take from other modules, they say
in `meta.controls`.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, ParamSpec, TypeVar

import attrs

from port.core.result import Result
from port.ops.support.declare import Declaration, with_receipts
from port.ops.support.signature import Function, describe
from port.workspace.argument_checks import checked

if TYPE_CHECKING:
    import port.ops.context.model
    from port.workspace.port_toml import Workspace

_FUNCTIONS: list[Function] = []
_CONTROLS = ("context",)
P = ParamSpec("P")
T = TypeVar("T")
Role = Literal["parity_analysis", "artifact_audit", "topic_facilitation", "publication_editing"]
Kind = Literal["blocker", "lane", "fact", "artifact", "note"]


def context_tool(
    main_list: str | None = None,
) -> Callable[[Callable[P, Result[T]]], Callable[P, Result[T]]]:
    """Like `operation`, but it does not keep every set loaded: `memoised` keeps a few."""

    def declare(function: Callable[P, Result[T]]) -> Callable[P, Result[T]]:
        @checked
        @functools.wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> Result[T]:
            return with_receipts(function(*args, **kwargs), _CONTROLS)

        paged = None if main_list is None else lambda **_: main_list
        name = function.__name__
        vars(run)["declaration"] = Declaration(name, name, _CONTROLS, (), None, False, {}, paged)
        _FUNCTIONS.append(run)
        return run

    return declare


def memoised(workspace: "Workspace") -> "Workspace":
    """A copy of `workspace` that works nothing out twice. Do not keep it past an edit."""
    from port.workspace.port_toml import memo_of

    if workspace.memo:
        return workspace
    return attrs.evolve(workspace.loading_once(), memo=memo_of(workspace))


@context_tool("ports")
def harness_snapshot(workspace: "Workspace") -> "Result[port.ops.context.model.Harness]":
    """Every port's state now, a line each. Start here."""
    from port.ops.context.ports import harness

    return harness(memoised(workspace))


@context_tool("blockers")
def blocker_summary(
    workspace: "Workspace", port: str | None = None
) -> "Result[port.ops.context.model.Blockers]":
    """What still blocks a port, the smallest first: its pins, config, build and lanes.

    Args:
        port: Default: all.
    """
    from port.ops.context.ports import blockers

    return blockers(memoised(workspace), port)


@context_tool()
def port_brief(workspace: "Workspace", port: str) -> "Result[port.ops.context.model.Brief]":
    """What a port's candidate is, what people saw of it, and what blocks it."""
    from port.ops.context.ports import brief

    return brief(memoised(workspace), port)


@context_tool("lanes")
def evidence_matrix(
    workspace: "Workspace", port: str, *, lane: str | None = None
) -> "Result[port.ops.context.model.Matrix]":
    """Each lane of a port's contract. The list `evidence` says why each run counts or not."""
    from port.ops.context.ports import matrix

    return matrix(memoised(workspace), port, lane)


@context_tool("pins")
def preflight_status(
    workspace: "Workspace", port: str | None = None, *, hashing: bool = True
) -> "Result[port.ops.context.model.Preflight]":
    """Are the pinned sets, sources, outputs and evidence present and right?

    Args:
        port: Default: all.
        hashing: False is quicker, and cannot pass.
    """
    from port.ops.context.preflight import preflight

    return preflight(memoised(workspace), port, hashing)


@context_tool("hits")
def context_search(
    workspace: "Workspace", query: str, *, kind: Kind | None = None
) -> "Result[port.ops.context.model.SearchHits]":
    """Search the workspace by words. Current blockers come first; stale text is labelled."""
    from port.ops.context.search import search

    return search(memoised(workspace), query, kind)


@context_tool("matches")
def artifact_lookup(
    workspace: "Workspace", artifact: str | None = None, *, query: str | None = None
) -> "Result[port.ops.context.model.ArtifactLookup]":
    """Check a retained file against its pin, or find its id.

    Args:
        artifact: An id.
        query: Parts of its name, its role or its hash.
    """
    from port.ops.context.artifacts import lookup

    return lookup(memoised(workspace), artifact, query)


@context_tool("parts")
def artifact_read_json(
    workspace: "Workspace", artifact: str, pointer: str = ""
) -> "Result[port.ops.context.model.JsonField]":
    """One field of a JSON artifact. A large one comes in parts.

    Args:
        artifact: An id from artifact_lookup.
        pointer: A JSON pointer, as /files/0/name.
    """
    from port.ops.context.json_fields import read_field

    return read_field(memoised(workspace), artifact, pointer)


@context_tool()
def handoff_packet(
    workspace: "Workspace", role: Role, *, port: str | None = None, topic: str | None = None
) -> "Result[port.ops.context.model.Packet]":
    """A role's mission, constraints, next tools and compact context. It carries no authority."""
    from port.ops.context.handoff import packet

    return packet(memoised(workspace), role, port, topic)


@context_tool("topics")
def topic_list(workspace: "Workspace") -> "Result[port.ops.context.model.Topics]":
    """The workspace's notes, and which are stale."""
    from port.ops.context.topics import topics

    return topics(memoised(workspace))


@context_tool("passages")
def topic_brief(
    workspace: "Workspace", topic: str, *, query: str | None = None
) -> "Result[port.ops.context.model.Topic]":
    """Passages of one note. Prose is never evidence.

    Args:
        topic: An id from topic_list.
        query: Only passages with one of these words.
    """
    from port.ops.context import topics

    return topics.topic(memoised(workspace), topic, query)


CONTEXT_OPERATIONS = tuple(map(describe, _FUNCTIONS))
