"""Classify a merge: diff each hack, compare every pair, and give the verdict."""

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
from port.hacks.base import Baseline
from port.hacks.base_check import base_warnings, not_a_hack
from port.hacks.common_arrays import Frame
from port.hacks.files import Sound
from port.hacks.graphics import Graphics
from port.hacks.hack import HackDiff
from port.hacks.ids import Taken, ids_taken, rows_behind_moved, same_ids
from port.hacks.indirect_conflicts import IndirectConflicts
from port.hacks.model import Conflict, Counts, Hack, HackPair, Merge, Verdict
from port.hacks.overlaps import overlap, same_variables, split_values, touching_data
from port.hacks.space_conflicts import SpaceConflicts

MOST_HACKS = 16


def classify(base: Rom, hacks: Sequence[Rom], *, read_tiles: bool = False) -> Result[Merge]:
    """Compare every pair of `hacks`, each of which was made from `base`."""
    if not 2 <= len(hacks) <= MOST_HACKS:
        raise ArgumentError(
            f"a merge takes 2 to {MOST_HACKS} hacks, not {len(hacks)}",
            "Give the clean base first, then the hacks.",
        )
    return compare(diff_hacks(base, hacks), read_tiles=read_tiles)


def diff_hacks(base: Rom, hacks: Sequence[Rom]) -> list[HackDiff]:
    aligned = (hack.program for hack in hacks if hack.program.base == base.program.base)
    baseline = Baseline(base, Frame.around([base.program, *aligned]))
    return [
        HackDiff(string.ascii_uppercase[n], baseline, hack)
        for n, hack in enumerate(tracked("reading hacks", hacks))
    ]


def compare(every: Sequence[HackDiff], *, read_tiles: bool = False) -> Result[Merge]:
    """A single hack has no pair, but is still measured against the base."""
    baseline, base = every[0].baseline, every[0].baseline.rom
    unrelated = {diff.letter: why for diff in every if (why := not_a_hack(diff))}
    diffs = [diff for diff in every if diff.letter not in unrelated]
    doubts = [finding for diff in diffs for finding in base_warnings(diff)]
    unreadable = (found for found in key_findings(base.survey) if found.severity == "blocker")
    doubts += (attrs.evolve(found, severity="review") for found in unreadable)

    taken = {diff.letter: ids_taken(diff) for diff in diffs}
    graphics, sound = Graphics(base, diffs, always=read_tiles), Sound(base, diffs)
    space_conflicts, indirect, conflicts = (
        SpaceConflicts(baseline, diffs),
        IndirectConflicts(),
        list[Conflict](),
    )
    for one, other in tracked("comparing hacks", list(itertools.combinations(diffs, 2))):
        conflicts += _in_program(one, other, space_conflicts, indirect, taken)
        conflicts += graphics.conflicts(one, other)
        conflicts += sound.conflicts(one.letter, other.letter)
    conflicts.sort(key=lambda c: (not c.certain, c.space, c.start, c.hacks))

    gaps = list(_gaps(baseline, diffs))
    unsure = {*unrelated, *graphics.unread, *(f.place for f in doubts if f.severity == "review")}
    letters = [diff.letter for diff in every]
    if any(gap.needed for gap in gaps) or not unsure <= set(letters):
        unsure = set(letters)
    pairs = tuple(_pair(two, conflicts, unsure) for two in itertools.combinations(letters, 2))

    def tile(number: int) -> str:
        return "blank tiles" if graphics.blank[number] else "art"

    claims = {diff.letter: diff.claimed for diff in diffs}
    edits = (
        *report.edits("program", baseline.frame.whole, claims, conflicts, baseline.what),
        *report.edits("tiles", graphics.whole, graphics.changed, conflicts, tile),
        *sound.edits({hack for c in conflicts if c.space == "sound" for hack in c.hacks}),
    )
    counts = Counter(edit.verdict for edit in edits)
    merge = Merge(
        verdict=report.worst([pair.verdict for pair in pairs] or [_alone(unsure)]),
        hacks=tuple(_hack(diff, taken.get(diff.letter), graphics) for diff in every),
        pairs=pairs,
        edit_counts=Counts(
            counts["only"], counts["identical"], counts["conflict"], counts["undecided"]
        ),
        edits=Listing.of(edits),
        conflicts=Listing.of(conflicts),
    )
    coverage = Coverage(
        f"combining {counted(len(every), 'hack')} of {base.image.name}",
        tuple(_examined(baseline, diffs, graphics)),
        (*gaps, *graphics.gaps, *sound.gaps()),
    )
    inputs = {f"{diff.letter}: {diff.given.image.name}": diff.given.image.sha256 for diff in every}
    findings = (*unrelated.values(), *doubts, *report.findings(conflicts), *_unchanged(merge))
    return conclude(merge, findings, coverage, {**base.inputs, **inputs})


def _alone(unsure: set[str]) -> Verdict:
    return "not_checked" if unsure else "compatible"


def _in_program(
    one: HackDiff,
    other: HackDiff,
    space_conflicts: SpaceConflicts,
    indirect: IndirectConflicts,
    taken: Mapping[str, Taken],
) -> Iterator[Conflict]:
    if not (one.changed.any() and other.changed.any()) and _same_size(one, other):
        return
    both = overlap(one, other)
    for conflict in both.conflicts:
        yield (
            space_conflicts.settle(conflict, one, other)
            if conflict.kind == "same_space"
            else conflict
        )
    yield from same_ids(one, other, taken[one.letter], taken[other.letter])
    for diff, user in ((one, other), (other, one)):
        yield from indirect.between(diff, user, both.shared)
        yield from rows_behind_moved(diff, user, taken[user.letter])
    yield from split_values(one, other)
    yield from touching_data(one, other)
    yield from same_variables(one, other, both.shared)


def _same_size(one: HackDiff, other: HackDiff) -> bool:
    return one.given.program.range == other.given.program.range


def _pair(hacks: tuple[str, str], conflicts: Sequence[Conflict], unsure: set[str]) -> HackPair:
    own = [conflict for conflict in conflicts if set(conflict.hacks) == set(hacks)]
    certain = sum(conflict.certain for conflict in own)
    verdict = report.verdict_of(own, checked=unsure.isdisjoint(hacks))
    return HackPair(hacks, verdict, certain, len(own) - certain)


def _hack(diff: HackDiff, taken: Taken | None, graphics: Graphics) -> Hack:
    """`taken` is None if it was not compared."""
    image, compared = diff.given.image, taken is not None
    tiles = int(np.count_nonzero(graphics.changed.get(diff.letter, ())))
    return Hack(
        hack=diff.letter,
        name=image.name,
        compared=compared,
        rekeyed=image.key != diff.baseline.rom.image.key,
        program_size=len(image.program.data),
        bytes_changed=int(np.count_nonzero(diff.changed)) if compared else 0,
        tiles_changed=tiles if compared and diff.letter not in graphics.unread else None,
        ids_taken=tuple(sorted(taken or ())),
    )


def _unchanged(merge: Merge) -> Iterator[Finding]:
    active = {hack for edit in merge.edits for hack in edit.hacks}
    for hack in merge.hacks:
        if hack.tiles_changed is not None and hack.hack not in active and not hack.rekeyed:
            message = f"{hack.name} changes nothing."
            remedy = "Check that the base is clean, and that this is the hack you mean."
            yield Finding("no_changes", "warning", hack.hack, message, remedy)


def _examined(baseline: Baseline, diffs: Sequence[HackDiff], graphics: Graphics) -> Iterator[str]:
    yield f"the programs of {counted(len(diffs), 'hack')}, each byte in the view that it is read in"
    yield f"{sum(len(diff.new_references) for diff in diffs):,} references that they add"
    if baseline.tables:
        yield f"{len(baseline.tables)} declared id tables"
    if graphics.changed:
        yield f"every tile of {', '.join(graphics.changed)}"


def _gaps(baseline: Baseline, diffs: Sequence[HackDiff]) -> Iterator[Gap]:
    editing = sum(bool(diff.changed.any()) for diff in diffs)
    if not baseline.is_one_file and baseline.rom.image.graphics is None:
        yield Gap("graphics", f"only the program of a {baseline.rom.image.board} set is read")
    if baseline.tables:
        why = "an id that is taken only through other tables goes unseen"
        yield Gap("id tables that are not declared", why, needed=False)
    else:
        has_ids = editing > 1 and baseline.rom.image.board.startswith("cps2")
        why = "no id table is declared for the base; give it a plugin, or --table"
        yield Gap("whether an id is taken twice", why, needed=has_ids)
    why = "offsets and computed addresses there are not followed"
    yield Gap("references in data of undeclared format", why, needed=False)
    why = "edits that fit together may still disagree about rules, timing or struct fields"
    yield Gap("how the merged game plays", why, needed=False)
