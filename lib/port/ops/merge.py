"""The `merge` operation: classify the edits of several hacks, and their conflicts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.core.result import Result
from port.ops.support.declare import operation, with_findings

if TYPE_CHECKING:
    import port.hacks.model

_ABOUT_INHERITED_FACTS = (
    "facts_inherited",
    "label_not_inherited",
    "table_not_inherited",
    "table_unconfirmed",
    "unknown_base",
)


@operation(
    "merge",
    tool="port_merge_classify",
    controls=("merge",),
    examples=("mvsc.zip one/mvsc.zip two.bps", "host boss colours training --list conflicts"),
)
def merge(
    original: Rom, hacks: Sequence[Rom], *, tiles: bool = False
) -> "Result[port.hacks.model.Merge]":
    """Say whether hacks of one base can be combined, and which conflicts a rebase would settle.

    Each edit is one hack's only, identical, or a conflict. The hacks are lettered from A.

    Args:
        original: The clean base.
        hacks: Two or more hacks of it, as sets or as IPS or BPS patches.
        tiles: Need every graphics file, and decode them even if none differs from the base's.
    """
    from port.hacks.run import classify

    # What a hack inherits does not matter here: the base's facts are followed into it afresh.
    loaded = (finding for hack in hacks for finding in hack.findings)
    kept = (finding for finding in loaded if finding.code not in _ABOUT_INHERITED_FACTS)
    return with_findings(classify(original, hacks, read_tiles=tiles), kept)
