"""Turn the conflicts between hacks into edits, verdicts and findings."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from port.core import masks
from port.core.address import hex_address
from port.core.masks import Mask
from port.core.ranges import Range
from port.core.result import Finding
from port.core.words import counted
from port.graphics.demand import spell, spell_range
from port.hacks.model import Conflict, HackEdit, Kind, Space, Verdict

_EACH = 20  # findings of one kind
_CHOOSE = "Choose one hack's edit, or write one that does both."
_MOVE_EDIT = "Make the edit again in what replaces it."
_REPOINT = "Point it at what the other hack has in its place."
_ADVICE: dict[Kind, str] = {
    "same_instruction": "Choose one hack's edit, or have one hook call the other.",
    "same_pointer": _CHOOSE,
    "same_row": _CHOOSE,
    "same_value": _CHOOSE,
    "same_bytes": _CHOOSE,
    "same_tile": _CHOOSE,
    "same_space": "Build one hack for another place, or settle its doubts with hints.",
    "same_id": "Give one newcomer another id, in every table.",
    "edits_moved": _MOVE_EDIT,
    "edits_abandoned": _MOVE_EDIT,
    "points_into_moved": _REPOINT,
    "points_into_overwritten": _REPOINT,
    "points_into_abandoned": "Check whether it needs the other hack's replacement.",
    "cut_off": "Keep the longer program.",
    "draws_overwritten": "Give those sprites tiles of their own.",
    "may_be_one_value": "Declare the table, or settle it with the hint pointers.",
    "may_share_space": "Check where the data really ends, or build one hack a little further on.",
    "edits_copied": "Check whether the copy needs the edit too.",
    "same_variable": "Unless they mean to share it, give one hack other RAM.",
    "same_sound": "Sound is not analysed. Take it all from one hack, or merge it by hand.",
}
_ORDER: tuple[Verdict, ...] = ("conflict", "not_checked", "needs_rebase", "compatible")


def edits(
    space: Space,
    whole: Range,
    claims: Mapping[str, Mask],
    conflicts: Sequence[Conflict],
    what: Callable[[int], str],
) -> Iterator[HackEdit]:
    """The runs of `claims` that have the same hacks and the same verdict."""
    if not claims:
        return
    at = np.flatnonzero(np.any(list(claims.values()), axis=0))
    owners = np.sum([claim[at].astype(np.int64) << n for n, claim in enumerate(claims.values())], 0)
    trouble = np.zeros(len(at), np.int64)
    for level, certain in ((1, False), (2, True)):
        places = (c for c in conflicts if c.space == space and c.certain == certain)
        trouble[masks.from_ranges((Range(c.start, c.end) for c in places), whole)[at]] = level
    breaks = (np.diff(at, prepend=-2) > 1) | (np.diff(owners << 2 | trouble, prepend=-1) != 0)
    firsts = np.flatnonzero(breaks).tolist()
    for first, after in zip(firsts, [*firsts[1:], len(at)], strict=False):
        hacks = tuple(hack for n, hack in enumerate(claims) if owners.item(first) >> n & 1)
        verdicts: tuple[Literal["only", "identical", "conflict", "undecided"], ...]
        verdicts = ("only" if len(hacks) == 1 else "identical", "undecided", "conflict")
        start, end = whole.start + at.item(first), whole.start + at.item(after - 1) + 1
        yield HackEdit(space, start, end, verdicts[trouble.item(first)], hacks, what(start))


def verdict_of(conflicts: Sequence[Conflict], *, checked: bool) -> Verdict:
    if any(c.certain and c.rebase is None for c in conflicts):
        return "conflict"
    if not checked or not all(c.certain for c in conflicts):
        return "not_checked"
    return "needs_rebase" if conflicts else "compatible"


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    return min(verdicts, key=_ORDER.index)


def findings(conflicts: Sequence[Conflict]) -> Iterator[Finding]:
    totals = Counter((c.kind, c.certain) for c in conflicts)
    seen: Counter[tuple[Kind, bool]] = Counter()
    for conflict in conflicts:
        seen[key := (conflict.kind, conflict.certain)] += 1
        if seen[key] > _EACH:
            continue
        message = f"{' and '.join(sorted(conflict.hacks))}: {conflict.detail}."
        if seen[key] == _EACH and totals[key] > _EACH:
            message += f" There are {totals[key] - _EACH:,} more: --list conflicts."
        severity: Literal["blocker", "review"] = "blocker" if conflict.certain else "review"
        yield Finding(conflict.kind, severity, _place(conflict), message, _advice(conflict))


def _place(conflict: Conflict) -> str:
    span = Range(conflict.start, conflict.end)
    return {"program": str(span), "tiles": f"tiles {spell_range(span)}"}.get(
        conflict.space, "sound"
    )


def _advice(conflict: Conflict) -> str:
    if (move := conflict.rebase) is None:
        return _ADVICE[conflict.kind]
    if conflict.space == "tiles":
        return (
            f"Move {move.hack}'s tiles {spell_range(move.range)} to {spell(move.to)}, and change "
            f"the codes of its {counted(move.references, 'sprite')} with them."
        )
    return (
        f"A rebase of {move.hack} settles it: --range {move.range} --to {hex_address(move.to)} "
        f"lists the {counted(move.references, 'site')} to rewrite."
    )
