"""Make the packet that hands one role's job on a workspace to someone else."""

from collections.abc import Iterator, Sequence

import attrs

from port.core.errors import ArgumentError
from port.core.result import Result
from port.ops.context.model import Hit, Packet
from port.ops.context.notes import Note, notes_of
from port.ops.context.ports import observed
from port.ops.context.preflight import preflight_status
from port.ops.context.roles import AUTHORITY, ROLES, Role
from port.ops.context.search_corpus import HIT_BYTES, blocker_hit, fact_hits, note_hit
from port.ops.context.state import PortState, states_of
from port.ops.context.text import clip, file_id
from port.ops.context.topics import note_named
from port.ops.context.verdict import about_ports, port_line
from port.ops.support.declare import context_tool
from port.workspace.port_toml import Workspace


@context_tool()
def handoff_packet(
    workspace: Workspace, role: Role, *, port: str | None = None, topic: str | None = None
) -> Result[Packet]:
    """A role's mission, constraints, next tools and compact context. It carries no authority."""
    if role not in ROLES:
        raise ArgumentError(f"there is no role {role[:80]!r}", f"They are: {', '.join(ROLES)}.")
    states = states_of(workspace, port)
    port = port and states[0].parts.port
    note = None if topic is None else note_named(workspace, topic)
    context = [note_hit(note, one.text) for one in note.text.passages[:3]] if note else []
    if role == "parity_analysis":
        context += _differences(workspace, states)
    elif role == "artifact_audit":
        context += _pins(workspace, port)
    elif role == "publication_editing":
        context += (*_notes(workspace, port, note, stale_first=True), *_closed(states))
    else:
        context += _notes(workspace, port, note, stale_first=False)
    contract = states[0].parts.contract if len(states) == 1 else None
    terms = (contract.mission, *contract.constraints) if contract else ()
    record = Packet(
        role=role,
        mission=ROLES[role].mission,
        authority=AUTHORITY,
        constraints=" ".join(ROLES[role].constraints),
        next_tools=", ".join(ROLES[role].next_tools),
        ports=tuple(map(port_line, sorted(states, key=lambda state: not state.blockers))),
        contract=tuple(clip(line, HIT_BYTES) for line in terms if line),
        context=tuple(attrs.evolve(hit, text=clip(hit.text, HIT_BYTES)) for hit in context),
    )
    return about_ports(record, states)


def _differences(workspace: Workspace, states: Sequence[PortState]) -> Iterator[Hit]:
    """What was seen to fail, what the planner could not settle, and what is known."""
    for effort in ("debug", "edit"):
        yield from (blocker_hit(b) for s in states for b in s.blockers if b.effort == effort)
    yield from (hit for hit in fact_hits(workspace) if hit.standing == "current")
    yield from _closed(states)


def _pins(workspace: Workspace, port: str | None) -> Iterator[Hit]:
    for pin in preflight_status(workspace, port, hashing=True).result.pins:
        name = pin.name if pin.kind == "set" else file_id(pin.name)
        text = f"{pin.kind} {pin.name} is {pin.state}" + (f": {pin.why}" if pin.why else "")
        yield Hit("artifact", "current", name, text)


def _notes(
    workspace: Workspace, port: str | None, given: Note | None, *, stale_first: bool
) -> Iterator[Hit]:
    notes = (note for note in notes_of(workspace).values() if note is not given)
    about = (note for note in notes if port is None or port in note.ports or not note.ports)
    for note in sorted(about, key=lambda note: bool(note.stale) != stale_first):
        yield note_hit(note, note.text.title)


def _closed(states: Sequence[PortState]) -> Iterator[Hit]:
    for state in states:
        lanes = (one for one in observed(state) if one.state == "closed")
        yield from (Hit("lane", "current", state.port, f"{n.lane}: {n.saw}") for n in lanes)
