"""Collect the searchable documents: ports, blockers, facts, notes and artifacts."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from port.core.progress import tracked
from port.core.words import some
from port.evidence.facts.query import list_facts
from port.ops.context.artifacts import catalogue_of
from port.ops.context.model import Blocker, Hit
from port.ops.context.notes import Note, notes_of
from port.ops.context.state import PortState, states_of
from port.ops.context.text import clip, terms
from port.ops.context.verdict import port_line
from port.workspace.port_toml import Workspace, remembered

HIT_BYTES = 260
_every_fact = remembered(list_facts)


class Document(NamedTuple):
    hit: Hit  # a note's has its whole passage
    ports: tuple[str, ...]
    terms: Counter[str]


@remembered
def corpus_of(workspace: Workspace) -> list[Document]:
    return list(_documents(workspace))


def _document(hit: Hit, ports: tuple[str, ...], more: str = "") -> Document:
    return Document(hit, ports, Counter(terms(f"{hit.text} {more}")))


def _documents(workspace: Workspace) -> Iterator[Document]:
    for state in states_of(workspace):
        yield from _of_port(state)
    for hit in fact_hits(workspace):
        yield _document(hit, (), f"fact {hit.id}")
    for note in notes_of(workspace).values():
        for passage in note.text.passages:
            named = f"{note.path} {note.text.title} {passage.heading}"
            yield _document(note_hit(note, passage.text), note.ports, named)
    catalogue = catalogue_of(workspace)
    for line in tracked("indexing artifacts", list(catalogue.lines.values())):
        pins = catalogue.pins.get(line.path, ())
        hit = Hit("artifact", "unverified", line.id, clip(line.path, HIT_BYTES))
        yield _document(hit, (), " ".join(f"{pin.role} {pin.sha256}" for pin in pins))


def _of_port(state: PortState) -> Iterator[Document]:
    ports, parts = (state.port,), state.parts
    mission = parts.contract.mission if parts.contract else ""
    yield _document(port_hit(state), ports, f"port status state {parts.what} {mission}")
    lanes = {lane.id: lane for lane in state.judged.result.lanes}
    for one in state.blockers:
        places = (f"{n} {lanes[n].expect}" if n in lanes else n for n in one.places)
        said = " ".join(("blocker", *parts.names, one.message, *places))
        yield _document(blocker_hit(one), ports, said)
    for lane in lanes.values():
        if lane.state == "closed":
            text = clip(f"{lane.id} is closed: {lane.why}", HIT_BYTES)
            yield _document(Hit("lane", "current", state.port, text), ports, f"lane {lane.expect}")


def port_hit(state: PortState) -> Hit:
    stands = {"pass": "passes", "blocked": "is blocked", "not_checked": "is not wholly checked"}
    text = f"{state.port} {stands[state.status]}: {port_line(state).line}"
    return Hit("blocker" if state.blockers else "port", "current", state.port, text)


def blocker_hit(one: Blocker) -> Hit:
    text = f"{one.code} at {some(one.places, 4)}: {one.message}"
    return Hit("blocker", "current", one.port, clip(text, HIT_BYTES))


def note_hit(note: Note, text: str) -> Hit:
    return Hit("note", note.standing, note.id, " ".join(text.split()), note.stale)


def fact_hits(workspace: Workspace) -> Iterator[Hit]:
    """The current ones first."""
    for fact in _every_fact(workspace, history=True).result.facts:
        text = f"{fact.game}, {fact.tier}: {fact.statement}"
        if fact.state == "current":
            yield Hit("fact", "current", fact.id, text)
        else:
            why = clip(f"{fact.state}: {fact.why}", 160)
            yield Hit(
                "fact", "unverified" if fact.state == "unchecked" else "stale", fact.id, text, why
            )
