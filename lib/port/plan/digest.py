"""Hash all that a plan writes, so that a receipt can be compared with a new plan."""

import hashlib

from port.plan.model import Plan


def plan_sha256(plan: Plan) -> str:
    """Of the bytes and their places. How they are parted into edits, and why, does not count."""
    digest = hashlib.sha256(plan.board.encode())
    reached: tuple[str, int] | None = None
    for edit in plan.edits:
        if reached != (edit.view, edit.address):
            digest.update(f"\n{edit.view} {edit.address:x} ".encode())
        digest.update(edit.data.hex().encode())
        reached = edit.view, edit.range.end
    for tiles in plan.tile_edits:
        digest.update(f"\ntiles {tiles.tile:x} {len(tiles.data):x} ".encode())
        digest.update(tiles.data)
    return digest.hexdigest()
