"""Write the receipt of a run."""

from pathlib import Path

from port.core.paths import path_inside
from port.evidence.acceptance.model import RunReceipt, receipt_path
from port.store.atomic import write_new
from port.workspace.names import check_id
from port.workspace.sealed import sealed_json


def write_run_receipt(root: Path, receipt: RunReceipt) -> Path:
    """Sealed, and exclusive: a run's id is used once."""
    path = path_inside(root, receipt_path(check_id(receipt.id)))
    write_new(path, sealed_json(receipt))
    return path
