"""The `idtables` operation: compare two builds' id tables row by row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from port.analysis.rom import Rom
from port.core.result import Finding, Result
from port.ops.support.declare import operation, with_findings

if TYPE_CHECKING:
    import port.fighters.table_diff.model


@operation(
    "idtables",
    tool="port_idtables",
    controls=("idtables",),
    examples=("mvsc.zip hack.zip", "host build --only animations --list rows"),
    cached=True,
)
def idtables(
    old: Rom, new: Rom, *, only: Sequence[str] = ()
) -> "Result[port.fighters.table_diff.model.TablesDiff]":
    """Compare two builds' id tables: each row is same, relocated, changed, added or missing.

    A new build with nothing declared is taken for a hack of the old one.

    Args:
        old: The earlier build.
        new: The later build.
        only: Compare just this table.
    """
    from port.fighters.table_diff.diff import diff_tables
    from port.games.inherit import inherit

    doubts: tuple[Finding, ...] = ()
    if old.game and new.game is None:
        game, doubts = inherit(old.game, old.image, new.image)
        new = attrs.evolve(new, game=game)
    return with_findings(diff_tables(old, new, tables=only), doubts)
