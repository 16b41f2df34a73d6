"""The four roles of `handoff_packet`, with the mission and constraints of each."""

from collections.abc import Mapping
from typing import Literal

import attrs

Role = Literal["parity_analysis", "artifact_audit", "topic_facilitation", "publication_editing"]
AUTHORITY = (
    "This packet carries no authority: it closes no lane, approves no run or release, and "
    "permits no change."
)
_SCOPE = "State the scope and the evidence tier with every PASS."
_PROSE = "Notes are not evidence. Where one disagrees with a blocker, the blocker stands."


@attrs.frozen
class HandoffRole:
    mission: str
    constraints: tuple[str, ...]
    next_tools: tuple[str, ...]


ROLES: Mapping[str, HandoffRole] = {
    "parity_analysis": HandoffRole(
        "Find where the ported fighter differs from the donor's, and the smallest measurement "
        "that would explain each difference.",
        (
            "Measure the working build before theorising about the broken one.",
            "A fix is sufficient only once someone has seen its effect.",
            _PROSE,
        ),
        ("blocker_summary", "evidence_matrix", "port_facts", "port_engine_match", "port_read"),
    ),
    "artifact_audit": HandoffRole(
        "Check that each pinned input and retained artifact is there, has its hash, and is about "
        "the current candidate.",
        ("A hash that was not computed is not a pass.", "An audit closes no lane.", _SCOPE),
        ("preflight_status", "artifact_lookup", "artifact_read_json", "evidence_matrix"),
    ),
    "topic_facilitation": HandoffRole(
        "Lead a discussion of one topic: what is settled, what is open, and which measurement "
        "would settle it.",
        ("Take one topic at a time, and quote a note by its id.", _PROSE),
        ("topic_list", "topic_brief", "context_search", "port_facts"),
    ),
    "publication_editing": HandoffRole(
        "Edit a write-up so that each claim in it is backed by a closed lane or a current fact.",
        ("Call no port finished while it has a blocker.", _SCOPE, _PROSE),
        ("topic_brief", "port_brief", "evidence_matrix", "port_facts"),
    ),
}
