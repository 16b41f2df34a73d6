"""The `acceptance` operation: judge a port's lanes against the built set."""

from typing import TYPE_CHECKING

from port.core.result import Result
from port.ops.support.declare import with_receipts
from port.workspace.argument_checks import checked

if TYPE_CHECKING:
    from port.evidence.acceptance.model import Acceptance
    from port.workspace.port_toml import Workspace

CONTROLS = ("acceptance",)


@checked
def acceptance(workspace: "Workspace", port: str) -> "Result[Acceptance]":
    """Judge a port's records, and each lane of its contract against the set on disk.

    It passes only if `blocker_summary` would.
    """
    from port.ops.context.acceptance import accept
    from port.ops.context.tools import memoised

    return with_receipts(accept(memoised(workspace), port), CONTROLS)
