"""Writing the receipt of a run."""

from pathlib import Path

from port.core.errors import ArgumentError
from port.core.read import path_inside
from port.records.acceptance.model import RunReceipt, receipt_path
from port.records.names import is_id
from port.records.sealed import sealed_json
from port.store.atomic import writing


def write_run_receipt(root: Path, receipt: RunReceipt) -> Path:
    """Sealed, and exclusive: a run's id is used once."""
    if not is_id(receipt.id):
        raise ArgumentError(f"{receipt.id[:80]!r} is not an id", "Use letters, digits, - and _.")
    path = path_inside(root, receipt_path(receipt.id))
    with writing(path, exclusive=True) as file:
        file.write(sealed_json(receipt))
    return path
