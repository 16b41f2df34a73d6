"""Check that a hack was made from the given base."""

from collections.abc import Iterator

import numpy as np

from port.core.result import Finding
from port.hacks.copies import view_at
from port.hacks.hack import HackDiff

_ENOUGH = 0x400  # bytes, below which a share means nothing
_MOST = 0.5
_PROBES, _PROBE = 48, 12
_REMEDY = "Give the revision that it was made from as the base."


def not_a_hack(diff: HackDiff) -> Finding | None:
    """Why the hack cannot be compared, if it cannot."""
    base, hack = diff.baseline.rom.image, diff.given.image
    if _family(base.board) != _family(hack.board) or base.program.base != hack.program.base:
        why = f"it is a {hack.board} image at {hack.program.range}, unlike {base.name}"
    elif (share := _share_changed(diff)) > _MOST and _share_found(diff) < _MOST:
        why = f"{share:.0%} of {base.name} is neither in place nor found elsewhere in it"
    else:
        return None
    message = f"{hack.name} was not compared, since it is no hack of this base: {why}."
    return Finding("not_of_this_base", "review", diff.letter, message, _REMEDY)


def base_warnings(diff: HackDiff) -> Iterator[Finding]:
    base, hack = diff.baseline.rom.image, diff.given.image
    if (share := _share_changed(diff)) > _MOST:
        message = (
            f"{hack.name} shifts or changes {share:.0%} of {base.name}. It was relinked, or made "
            "from another revision; it is compared by address all the same."
        )
        yield Finding("mostly_changed", "review", diff.letter, message, _REMEDY)
    elif hack.identity and hack.identity().match == "exact" and diff.changed.any():
        message = f"{hack.name} is the unmodified set {hack.identity().set}, and no hack."
        yield Finding("other_revision", "review", diff.letter, message, _REMEDY)
    if base.key != hack.key:
        message = (
            f"{hack.name} has another key than {base.name}. It is compared as the 68000 reads it, "
            "and its files cannot be mixed with those of other hacks."
        )
        remedy = "Store the merged program for one key."
        yield Finding("rekeyed", "warning", diff.letter, message, remedy)


def _family(board: str) -> str:
    return "cps2" if board.startswith("cps2") else board


def _share_changed(diff: HackDiff) -> float:
    """Of the base's code, or of all that it holds, whichever is more. Cut bytes do not count."""
    baseline = diff.baseline
    size = len(diff.given.program.data)
    parts = (part[:size] for part in (baseline.code, ~baseline.blank))
    counts = [(np.count_nonzero(p & diff.changed[:size]), np.count_nonzero(p)) for p in parts]
    return max((float(changed / of) for changed, of in counts if of >= _ENOUGH), default=0.0)


def _share_found(diff: HackDiff) -> float:
    """Of samples of what it changed. A relinked program keeps most, at other addresses."""
    baseline = diff.baseline
    base, hack = baseline.rom.program, diff.given.program
    places = np.flatnonzero(diff.changed & ~baseline.blank)
    picked = places[:: len(places) // _PROBES + 1] & ~1
    found = []
    for at in (picked + base.base).tolist():
        if base.holds(at, _PROBE):
            view = view_at(baseline, at)
            found.append(base.read(at, _PROBE, view) in hack.view(view))
    return sum(found) / max(len(found), 1)
