"""The records that the context tools return."""

from collections.abc import Mapping
from typing import Any, Literal

import attrs

from port.core.result import Listing, Status
from port.evidence.acceptance.model import Accepted, Candidate, EvidenceLine, LaneState

# What it takes to clear a blocker, the least first. It is also the order to work in: a build
# needs its pins and its config, and a new build reopens the lanes.
Effort = Literal["restore", "edit", "build", "review", "run", "debug"]
BuildState = Literal["current", "stale", "missing", "none"]  # none: the port has no config
PinState = Literal["altered", "missing", "unreadable", "outside", "unpinned", "unhashed", "intact"]
Prose = Literal["unverified", "stale"]


@attrs.frozen
class Blocker:
    """One cause. It may hold in several places, such as lanes."""

    port: str
    effort: Effort
    code: str
    places: tuple[str, ...]
    message: str
    next: str


@attrs.frozen
class Blockers:
    total: int  # of places
    by_code: Mapping[str, int]
    blockers: Listing[Blocker]


@attrs.frozen
class PortLine:
    port: str
    status: Status
    blockers: int
    line: str


@attrs.frozen
class Harness:
    blocked: int
    not_checked: int
    passed: int
    ports: Listing[PortLine]


@attrs.frozen
class Observation:
    """What a person saw of the present candidate."""

    lane: str
    state: LaneState
    saw: str


@attrs.frozen
class Brief:
    port: str
    what: str
    mission: str
    build: str | None
    build_state: BuildState
    candidate: Candidate
    closed: int
    lanes: int
    blocked_by: Mapping[str, int]  # by code; never abridged
    blockers: tuple[Blocker, ...]
    observed: tuple[Observation, ...]
    stale_notes: tuple[str, ...]  # ids of topics


@attrs.frozen
class LaneRow:
    lane: str
    state: LaneState
    expect: str
    why: str
    run: str | None  # the one that decides its state
    evidence_class: str | None  # of that run
    runs: int


@attrs.frozen
class Matrix:
    port: str
    structure: Literal["PASS", "FAIL"]
    acceptance: Accepted
    by_state: Mapping[str, int]
    lanes: Listing[LaneRow]
    evidence: Listing[EvidenceLine]


@attrs.frozen
class PinLine:
    kind: Literal["set", "hints", "source", "candidate", "output", "artifact"]
    name: str  # a set's id, or a path from the root
    state: PinState
    why: str | None = None


@attrs.frozen
class Preflight:
    hashing: bool
    by_state: Mapping[str, int]
    pins: Listing[PinLine]  # the worst first


@attrs.frozen
class Pinning:
    """What one receipt says of an artifact."""

    by: str  # the receipt's own id as an artifact
    role: str
    sha256: str
    evidence_class: str | None = None
    port: str | None = None
    candidate_sha256: str | None = None
    whole_set: bool = False  # the hash is a candidate's, and not that of the file


@attrs.frozen
class ArtifactLine:
    id: str
    path: str
    size: int | None  # None if it is gone
    pinned: bool


@attrs.frozen
class Artifact:
    id: str
    path: str
    size: int | None
    sha256: str | None  # as it is now
    state: PinState
    pins: tuple[Pinning, ...]


@attrs.frozen
class ArtifactLookup:
    artifact: Artifact | None  # if one was named, or only one matches
    matches: Listing[ArtifactLine]


JsonType = Literal["object", "array", "string", "number", "boolean", "null"]


@attrs.frozen
class JsonPart:
    """A member of an object or array, or a slice of a long string."""

    pointer: str
    type: JsonType
    whole: bool  # if not, `value` is null: ask for its pointer
    value: Any


@attrs.frozen
class JsonField:
    artifact: str
    state: PinState
    pointer: str
    type: JsonType
    whole: bool  # if not, `value` is null and `parts` has it in pieces
    value: Any
    parts: Listing[JsonPart]


@attrs.frozen
class TopicLine:
    id: str
    title: str
    standing: Prose
    why: str | None
    passages: int


@attrs.frozen
class Topics:
    stale: int
    topics: Listing[TopicLine]


@attrs.frozen
class Passage:
    line: int
    heading: str
    text: str


@attrs.frozen
class Topic:
    id: str
    path: str
    title: str
    standing: Prose
    why: str | None
    passages: Listing[Passage]


Kind = Literal["blocker", "port", "lane", "fact", "artifact", "note"]


@attrs.frozen
class Hit:
    kind: Kind
    standing: Literal["current", "unverified", "stale"]
    id: str  # of a port, a fact, an artifact or a topic, for the tool of its kind
    text: str
    why: str | None = None  # it is stale


@attrs.frozen
class SearchHits:
    by_kind: Mapping[str, int]
    hits: Listing[Hit]


@attrs.frozen
class Packet:
    role: str
    mission: str
    authority: str
    # Text, since a reply that is too long shortens its lists, and these must arrive whole.
    constraints: str
    next_tools: str
    ports: tuple[PortLine, ...]
    contract: tuple[str, ...]  # the port's own mission and constraints
    context: tuple[Hit, ...]
