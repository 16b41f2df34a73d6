"""List the notes as topics, and read the passages of one."""

import difflib
from collections.abc import Iterator

from port.core.errors import ArgumentError
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.ops.context.model import Topic, TopicLine, Topics
from port.ops.context.notes import Note, notes_of, unread_notes
from port.ops.context.state import state_of, states_of
from port.ops.context.text import clip, terms
from port.ops.context.verdict import blocked, unsettled
from port.ops.support.declare import context_tool
from port.workspace.port_toml import Workspace

_UNPROVEN = "whether the notes are true", "prose is not evidence"


@context_tool("topics")
def topic_list(workspace: Workspace) -> Result[Topics]:
    """The workspace's notes, and which are stale."""
    notes = sorted(notes_of(workspace).values(), key=lambda note: bool(note.stale))
    lines = (
        TopicLine(n.id, n.text.title, n.standing, n.stale, len(n.text.passages)) for n in notes
    )
    record = Topics(sum(bool(note.stale) for note in notes), Listing.of(lines))
    states = states_of(workspace)
    gaps = (*unsettled(states), *prose_gaps(workspace))
    coverage = Coverage(f"the titles of {counted(len(notes), 'note')}", (), gaps)
    return conclude(record, blocked(states), coverage, {})


def prose_gaps(workspace: Workspace) -> tuple[Gap, ...]:
    gaps = [Gap(*_UNPROVEN, needed=False)]
    if unread := unread_notes(workspace):
        why = "a note is a regular file of text, up to 1 MiB"
        gaps.append(Gap(clip(some(unread, 3), 160), why, needed=False))
    return tuple(gaps)


@context_tool("passages")
def topic_brief(workspace: Workspace, topic: str, *, query: str | None = None) -> Result[Topic]:
    """Passages of one note. Prose is never evidence.

    Args:
        topic: An id from topic_list.
        query: Only passages with one of these words.
    """
    note = note_named(workspace, topic)
    wanted = set(terms(query or ""))
    chosen = [
        p for p in note.text.passages if not wanted or wanted & {*terms(f"{p.heading} {p.text}")}
    ]
    path = clip(note.path, 200)
    record = Topic(note.id, path, note.text.title, note.standing, note.stale, Listing.of(chosen))
    findings = (*blocked([state_of(workspace, port) for port in note.ports]), *_staleness(note))
    return conclude(record, findings, Coverage(f"the text of {path}", (), (Gap(*_UNPROVEN),)), {})


def note_named(workspace: Workspace, name: str) -> Note:
    notes = notes_of(workspace)
    if name not in notes:
        near = difflib.get_close_matches(name[:80], notes)
        remedy = f"Try {some(near)}." if near else "topic_list gives the ids. Paths are refused."
        raise ArgumentError(f"no topic has the id {name[:80]!r}", remedy)
    return notes[name]


def _staleness(note: Note) -> Iterator[Finding]:
    if note.stale:
        message = f"This note is out of date: {note.stale}."
        yield Finding("stale_note", "warning", note.id, message, "Use port_brief instead.")
