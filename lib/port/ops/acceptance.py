"""What still blocks this port?"""

from typing import TYPE_CHECKING

from port.core.result import Result
from port.ops.declare import vouched

if TYPE_CHECKING:
    from port.records.acceptance.model import Acceptance
    from port.records.workspace import Workspace

CONTROLS = ("acceptance",)


def acceptance(workspace: "Workspace", port: str) -> "Result[Acceptance]":
    """Judge a port's records, and each lane of its contract against the set on disk."""
    from port.records.acceptance.judge import judge

    return vouched(judge(workspace, port), CONTROLS)
