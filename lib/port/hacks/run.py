"""The merge classifier from start to finish."""

import itertools
import string
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from port.analysis.rom import Rom
from port.analysis.survey_report.findings import key_findings
from port.core.errors import ArgumentError
from port.core.progress import tracked
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted
from port.hacks import report
from port.hacks.base import Ground
from port.hacks.base_check import cautions, estrangement
from port.hacks.common_arrays import Frame
from port.hacks.files import Sound
from port.hacks.graphics import Graphics
from port.hacks.hack import Side
from port.hacks.ids import Taken, ids_taken, same_ids, stranded_rows
from port.hacks.indirect_conflicts import Reliance
from port.hacks.model import Conflict, Counts, Hack, Merge, Pair, Verdict
from port.hacks.overlaps import abutments, near_misses, overlap, same_variables
from port.hacks.space_conflicts import Settler

MOST_HACKS = 16


def classify(base: Rom, hacks: Sequence[Rom], *, read_tiles: bool = False) -> Result[Merge]:
    """Compare every pair of `hacks`, each of which was made from `base`."""
    if not 2 <= len(hacks) <= MOST_HACKS:
        raise ArgumentError(
            f"a merge takes 2 to {MOST_HACKS} hacks, not {len(hacks)}",
            "Give the clean base first, then the hacks.",
        )
    return compare(sides_of(base, hacks), read_tiles=read_tiles)


def sides_of(base: Rom, hacks: Sequence[Rom]) -> list[Side]:
    aligned = (hack.program for hack in hacks if hack.program.base == base.program.base)
    ground = Ground(base, Frame.around([base.program, *aligned]))
    return [
        Side(string.ascii_uppercase[n], ground, hack)
        for n, hack in enumerate(tracked("reading hacks", hacks))
    ]


def compare(every: Sequence[Side], *, read_tiles: bool = False) -> Result[Merge]:
    """A single hack has no pair, but is still measured against the base."""
    ground, base = every[0].ground, every[0].ground.rom
    strangers = {side.letter: why for side in every if (why := estrangement(side))}
    sides = [side for side in every if side.letter not in strangers]
    doubts = [finding for side in sides for finding in cautions(side)]
    unreadable = (found for found in key_findings(base.survey) if found.severity == "blocker")
    doubts += (attrs.evolve(found, severity="review") for found in unreadable)

    taken = {side.letter: ids_taken(side) for side in sides}
    graphics, sound = Graphics(base, sides, always=read_tiles), Sound(base, sides)
    settler, reliance, conflicts = Settler(ground, sides), Reliance(), list[Conflict]()
    for one, other in tracked("comparing hacks", list(itertools.combinations(sides, 2))):
        conflicts += _in_program(one, other, settler, reliance, taken)
        conflicts += graphics.conflicts(one, other)
        conflicts += sound.conflicts(one.letter, other.letter)
    conflicts.sort(key=lambda c: (not c.certain, c.space, c.start, c.hacks))

    gaps = list(_gaps(ground, sides))
    unsure = {*strangers, *graphics.unread, *(f.place for f in doubts if f.severity == "review")}
    letters = [side.letter for side in every]
    if any(gap.needed for gap in gaps) or not unsure <= set(letters):
        unsure = set(letters)
    pairs = tuple(_pair(two, conflicts, unsure) for two in itertools.combinations(letters, 2))

    def tile(number: int) -> str:
        return "blank tiles" if graphics.blank[number] else "art"

    claims = {side.letter: side.claimed for side in sides}
    edits = (
        *report.edits("program", ground.frame.whole, claims, conflicts, ground.what),
        *report.edits("tiles", graphics.whole, graphics.changed, conflicts, tile),
        *sound.edits({hack for c in conflicts if c.space == "sound" for hack in c.hacks}),
    )
    counts = Counter(edit.verdict for edit in edits)
    merge = Merge(
        verdict=report.worst([pair.verdict for pair in pairs] or [_alone(unsure)]),
        hacks=tuple(_hack(side, taken.get(side.letter), graphics) for side in every),
        pairs=pairs,
        edit_counts=Counts(
            counts["only"], counts["identical"], counts["conflict"], counts["undecided"]
        ),
        edits=Listing.of(edits),
        conflicts=Listing.of(conflicts),
    )
    coverage = Coverage(
        f"combining {counted(len(every), 'hack')} of {base.image.name}",
        tuple(_examined(ground, sides, graphics)),
        (*gaps, *graphics.gaps, *sound.gaps()),
    )
    inputs = {f"{side.letter}: {side.given.image.name}": side.given.image.sha256 for side in every}
    findings = (*strangers.values(), *doubts, *report.findings(conflicts), *_idle(merge))
    return conclude(merge, findings, coverage, {**base.inputs, **inputs})


def _alone(unsure: set[str]) -> Verdict:
    return "not_checked" if unsure else "compatible"


def _in_program(
    one: Side, other: Side, settler: Settler, reliance: Reliance, taken: Mapping[str, Taken]
) -> Iterator[Conflict]:
    if not (one.changed.any() and other.changed.any()) and _same_size(one, other):
        return
    both = overlap(one, other)
    for conflict in both.conflicts:
        yield settler.settle(conflict, one, other) if conflict.kind == "same_space" else conflict
    yield from same_ids(one, other, taken[one.letter], taken[other.letter])
    for side, user in ((one, other), (other, one)):
        yield from reliance.spoiled(side, user, both.shared)
        yield from stranded_rows(side, user, taken[user.letter])
    yield from near_misses(one, other)
    yield from abutments(one, other)
    yield from same_variables(one, other, both.shared)


def _same_size(one: Side, other: Side) -> bool:
    return one.given.program.range == other.given.program.range


def _pair(hacks: tuple[str, str], conflicts: Sequence[Conflict], unsure: set[str]) -> Pair:
    own = [conflict for conflict in conflicts if set(conflict.hacks) == set(hacks)]
    certain = sum(conflict.certain for conflict in own)
    verdict = report.verdict_of(own, checked=unsure.isdisjoint(hacks))
    return Pair(hacks, verdict, certain, len(own) - certain)


def _hack(side: Side, taken: Taken | None, graphics: Graphics) -> Hack:
    """`taken` is None if it was not compared."""
    image, compared = side.given.image, taken is not None
    tiles = int(np.count_nonzero(graphics.changed.get(side.letter, ())))
    return Hack(
        hack=side.letter,
        name=image.name,
        compared=compared,
        rekeyed=image.key != side.ground.rom.image.key,
        program_size=len(image.program.data),
        bytes_changed=int(np.count_nonzero(side.changed)) if compared else 0,
        tiles_changed=tiles if compared and side.letter not in graphics.unread else None,
        ids_taken=tuple(sorted(taken or ())),
    )


def _idle(merge: Merge) -> Iterator[Finding]:
    active = {hack for edit in merge.edits for hack in edit.hacks}
    for hack in merge.hacks:
        if hack.tiles_changed is not None and hack.hack not in active and not hack.rekeyed:
            message = f"{hack.name} changes nothing."
            remedy = "Check that the base is clean, and that this is the hack you mean."
            yield Finding("no_changes", "warning", hack.hack, message, remedy)


def _examined(ground: Ground, sides: Sequence[Side], graphics: Graphics) -> Iterator[str]:
    yield f"the programs of {counted(len(sides), 'hack')}, each byte in the view that it is read in"
    yield f"{sum(len(side.new_references) for side in sides):,} references that they add"
    if ground.tables:
        yield f"{len(ground.tables)} declared id tables"
    if graphics.changed:
        yield f"every tile of {', '.join(graphics.changed)}"


def _gaps(ground: Ground, sides: Sequence[Side]) -> Iterator[Gap]:
    editing = sum(bool(side.changed.any()) for side in sides)
    if not ground.is_one_file and ground.rom.image.graphics is None:
        yield Gap("graphics", f"only the program of a {ground.rom.image.board} set is read")
    if ground.tables:
        why = "an id that is taken only through other tables goes unseen"
        yield Gap("id tables that are not declared", why, needed=False)
    else:
        has_ids = editing > 1 and ground.rom.image.board.startswith("cps2")
        why = "no id table is declared for the base; give it a plugin, or --table"
        yield Gap("whether an id is taken twice", why, needed=has_ids)
    why = "offsets and computed addresses there are not followed"
    yield Gap("references in data of undeclared format", why, needed=False)
    why = "edits that fit together may still disagree about rules, timing or struct fields"
    yield Gap("how the merged game plays", why, needed=False)
