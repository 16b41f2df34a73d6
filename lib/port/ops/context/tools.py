"""The list of context tools. Each is a library call and an MCP tool.

The receipt of the module `context` gates them all. What they take from other modules, they say
in `meta.controls`.
"""

from port.ops.context import artifacts, handoff, json_fields, ports, preflight, search, topics
from port.ops.support.signature import Function, describe

_FUNCTIONS: tuple[Function, ...] = (
    ports.harness_snapshot,
    ports.blocker_summary,
    ports.port_brief,
    ports.evidence_matrix,
    preflight.preflight_status,
    search.context_search,
    artifacts.artifact_lookup,
    json_fields.artifact_read_json,
    handoff.handoff_packet,
    topics.topic_list,
    topics.topic_brief,
)
CONTEXT_OPERATIONS = tuple(map(describe, _FUNCTIONS))
