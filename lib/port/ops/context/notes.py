"""Read the workspace's notes, and mark those that newer records contradict as stale."""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from port.core.errors import FormatError, PortError
from port.core.progress import tracked
from port.core.words import counted
from port.evidence.acceptance.model import RUNS, SealedRun
from port.evidence.acceptance.read import read_runs
from port.ops.context.model import Prose
from port.ops.context.note_parser import NoteText, parse_note, spaced
from port.ops.context.state import PortState, by_code, states_of
from port.ops.context.text import file_id
from port.workspace.port_toml import Workspace, memo_of, remembered

NOTE_BYTES = 1 << 20


@attrs.frozen
class Note:
    id: str
    path: str
    text: NoteText
    ports: tuple[str, ...]  # that it is about
    stale: str | None  # why

    @property
    def standing(self) -> Prose:
        return "stale" if self.stale else "unverified"


def is_note(path: str) -> bool:
    name = path.lower()
    prose = name.endswith((".md", ".markdown", ".rst"))
    return not path.startswith(f"{RUNS}/") and (
        prose or re.match(r"notes/.*\.txt$", name) is not None
    )


def notes_of(workspace: Workspace) -> Mapping[str, Note]:
    """By id."""
    return _read(workspace)[0]


def unread_notes(workspace: Workspace) -> Sequence[str]:
    return _read(workspace)[1]


@remembered
def _read(workspace: Workspace) -> tuple[dict[str, Note], list[str]]:
    memo = memo_of(workspace)
    states = states_of(workspace)
    histories = [_History(workspace, state) for state in states]
    notes, unread = {}, []
    for path in tracked("reading notes", list(filter(is_note, memo.index.files))):
        stamp = memo.index.files[path]
        try:
            if stamp.size > NOTE_BYTES:
                raise FormatError("too large")
            text = memo.files.parsed(path, parse_note)
        except PortError:  # a link, or a Mega Drive ROM: they end in .md too
            unread.append(path)
            continue
        about = [each for each in histories if each.is_named(text)]
        # A note that names no port speaks of the project as a whole.
        whole = [] if about or not (text.claim or len(states) == 1) else histories
        reasons = (why for each in (*about, *whole) for why in each.overtakes(text, stamp.modified))
        ports = tuple(each.state.port for each in (*about, *whole))
        notes[file_id(path)] = Note(file_id(path), path, text, ports, next(reasons, None))
    return notes, unread


class _History:
    """A port's candidates and runs, to compare a note with."""

    def __init__(self, workspace: Workspace, state: PortState) -> None:
        self.state = state
        self._names = [spaced(name) for name in state.parts.names]
        runs = read_runs(workspace.files()).values()
        own = [r.receipt for r in runs if isinstance(r, SealedRun) and r.receipt.port == state.port]
        self._present = (state.judged.result.candidate.sha256 or "")[:8]
        self._former = {run.candidate_sha256[:8] for run in own} - {self._present}
        self._last_run = max((run.started[:10] for run in own), default="")

    def is_named(self, text: NoteText) -> bool:
        by_hash = text.hashes & {self._present, *self._former}
        return bool(by_hash) or any(name in text.words for name in self._names)

    def overtakes(self, text: NoteText, modified: int) -> Iterator[str]:
        port = self.state.port
        if text.claim and (total := sum(by_code(self.state.blockers).values())):
            yield f'it says "{text.claim}", but {port} has {counted(total, "blocker")} now'
        if (former := text.hashes & self._former) and self._present not in text.hashes:
            yield f"it is about {min(former)}, which is no longer the candidate of {port}"
        saved = datetime.datetime.fromtimestamp(max(modified, 0) / 1e9, datetime.UTC)
        if (date := text.date or saved.date().isoformat()) < self._last_run:
            yield f"it dates from {date}, and {port} was last run on {self._last_run}"
