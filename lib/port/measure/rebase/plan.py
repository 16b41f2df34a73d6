"""The rebase planner."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from port.core import masks
from port.core.address import hex_address
from port.core.ranges import Range, without
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.measure.rebase.model import BLOCKERS, Move, RebasePlan, Site, Stretch, Unmapped, Why
from port.measure.rebase.moves import Moves
from port.measure.rebase.sites import edge_sites, reference_sites
from port.measure.rom import Rom
from port.measure.survey import blocks
from port.measure.survey.findings import key_findings
from port.measure.survey.model import Survey
from port.measure.survey.rules import Rule

_ADVICE: dict[Why, tuple[str, str]] = {
    "out_of_reach": (
        "displacements or short addresses no longer reach their targets",
        "Move the target along, choose a nearer place, or go through a stub.",
    ),
    "unmapped": (
        "references leave the moved blocks for places whose twins in the host are not given",
        "See --list unmapped, and give each with --map DONOR=HOST or move it along.",
    ),
    "falls_through": (
        "instructions run on across the edge of a block",
        "Start and end each block after a jump or a return.",
    ),
    "cut": ("instructions, tables or values are cut by the edge of a block", "Widen the range."),
    "fixed_distance": (
        "targets of a ladder or scaled table must keep their distance from it",
        "Move the table and all its targets together.",
    ),
    "pointer_or_number": (
        "values could be addresses or numbers, and were left as they are",
        "Settle each with the hint pointers or not_pointers.",
    ),
    "just_outside": (
        "addresses lie just outside a block, and may mark its end or be a base for it",
        "Look at each. Widen the range if it belongs to the block.",
    ),
    "open_table": (
        "tables of unknown length may run across the edge of a block",
        "Move each table whole, or leave it whole.",
    ),
    "unresolved_table": (
        "indexed jumps in the blocks have tables that could not be read",
        "Check that all their targets move with them.",
    ),
    "host_needs_entry": (
        "places in the donor lead into the blocks, and the host needs a twin of each",
        "These are usually rows of id tables. Fill the host's rows with the new addresses.",
    ),
}


def plan_rebase(
    rom: Rom,
    moves: Sequence[Move],
    *,
    host: Rom | None = None,
    mapping: Mapping[int, int] | None = None,
) -> Result[RebasePlan]:
    """Every site that changes when blocks move within `rom`, or from it to `host`.

    `mapping` gives the new place of things outside the blocks that they refer to.
    """
    planned, survey = Moves(rom.program, moves), rom.survey
    mapped = {**(_global_bases(survey, host.survey) if host else {}), **(mapping or {})}
    every = (
        *reference_sites(survey, planned, mapped, to_host=host is not None),
        *edge_sites(survey, planned),
    )
    # Several jumps can share one table.
    unique = {(site.address, site.why, site.old): site for site in reversed(every)}
    sites = sorted(unique.values(), key=lambda site: site.address)
    rewrites = sum(site.action == "rewrite" for site in sites)
    labels = {address: name for name, address in rom.labels.items()}
    unmapped = Counter(site.target for site in sites if site.why == "unmapped")
    plan = RebasePlan(
        moves=planned.all,
        rewrites=rewrites,
        reviews=len(sites) - rewrites,
        blockers=sum(site.why in BLOCKERS for site in sites),
        sites=Listing.of(sites),
        unmapped=Listing.of(
            Unmapped(at, "program" if at in rom.program.range else "ram", labels.get(at), count)
            for at, count in sorted(unmapped.items())
        ),
        views=Listing.of(_views(survey, planned)),
    )
    found = (*key_findings(survey), *_site_findings(sites), *_place_findings(rom, host, plan))
    inputs = {**rom.inputs, **(host.inputs if host else {})}
    return conclude(plan, found, _coverage(survey, planned, host is not None), inputs)


def _global_bases(donor: Survey, host: Survey) -> dict[int, int]:
    """Where each game keeps one base register for its variables, one stands for the other."""
    ours, theirs = (
        np.unique(s.references.origin[s.references.rule == Rule.GLOBAL_BASE]).tolist()
        for s in (donor, host)
    )
    return {ours[0]: theirs[0]} if len(ours) == len(theirs) == 1 and ours != theirs else {}


def _views(survey: Survey, moves: Moves) -> Iterator[Stretch]:
    base = survey.program.base
    for move in moves.all:
        decrypted = survey.decrypted[move.range.start - base : move.range.end - base]
        edges = [0, *(np.flatnonzero(np.diff(decrypted)) + 1).tolist(), len(decrypted)]
        for start, end in itertools.pairwise(edges):
            yield Stretch(move.to + start, move.to + end, "opcode" if decrypted[start] else "data")


def _site_findings(sites: Sequence[Site]) -> Iterator[Finding]:
    for why, (message, then) in _ADVICE.items():
        if these := [site for site in sites if site.why == why]:
            severity = "blocker" if why in BLOCKERS else "review"
            place = hex_address(these[0].address)
            yield Finding(why, severity, place, f"{len(these):,} {message}", then)  # type: ignore[arg-type]
    if guesses := [s for s in sites if s.action == "rewrite" and s.evidence == "inferred"]:
        yield Finding(
            "inferred_rewrites",
            "note",
            hex_address(guesses[0].address),
            f"{len(guesses):,} rewrites rest on inferred code or pointers",
            "survey --why ADDRESS shows the evidence for each.",
        )


def _place_findings(rom: Rom, host: Rom | None, plan: RebasePlan) -> Iterator[Finding]:
    """Whether the blocks can live where they are going."""
    there, base = host or rom, rom.program.base
    whole, limit = there.program.range, there.program.limit
    vacated = () if host else [move.range for move in plan.moves]
    in_use = there.survey.code | there.survey.data
    for move in plan.moves:
        place = str(move.destination)
        if move.shift % 2:
            words = rom.survey.code[move.range.start - base : move.range.end - base].any()
            message = "the block moves by an odd distance, so its words land on odd addresses"
            severity = "blocker" if words else "review"
            yield Finding("odd_move", severity, place, message, "Move it by an even distance.")  # type: ignore[arg-type]
        landing = masks.from_ranges(without([move.destination], vacated), whole)
        if taken := int(np.count_nonzero(landing & in_use)):
            message = f"{taken:,} bytes of code or data are already there"
            yield Finding("place_in_use", "blocker", place, message, "Ask capacity for a place.")
        if there.image.board.startswith("cps2") and not whole.covers(move.destination):
            message = f"it lies beyond the program's files, which span {whole}"
            yield Finding("beyond_files", "warning", place, message, "The set needs more files.")
    fetched = [Range(s.start, s.end) for s in plan.views if s.view == "opcode"]
    if limit is not None and any(r.overlaps(Range(limit, limit + 2)) for r in fetched):
        message = "code would take the word at the key's limit, which emulators disagree about"
        yield Finding("limit_word", "blocker", hex_address(limit), message, "Choose another place.")
    elif limit is not None and (above := [r for r in fetched if r.end > limit]):
        message = "code above the key's limit runs in MAME and FBNeo, but not on MiSTer"
        yield Finding("above_limit", "warning", str(above[0]), message, "Keep code below it.")


def _coverage(survey: Survey, moves: Moves, to_host: bool) -> Coverage:
    spans = [move.range for move in moves.all]
    gaps = [Gap("whether the destination is free", "capacity answers that", needed=False)]
    if open_jumps := int(blocks.inside(np.array(survey.unresolved, np.int64), spans).sum()):
        why = "their targets are not all known; they are right if what they read was rewritten"
        gaps.append(Gap(f"{open_jumps:,} unresolved jumps in the blocks", why))
    if unknown := blocks.byte_counts(survey, survey.program.range)[2]:
        why = "searched for long pointers, but offsets and 24-bit pointers there would go unseen"
        gaps.append(Gap(f"{unknown:,} bytes of unknown format", why, needed=False))
    if to_host:
        what = "struct fields, and id, type, sound and tile numbers"
        gaps.append(Gap(what, "they differ between games, and only addresses are planned"))
    size = sum(span.size for span in spans)
    examined = f"{len(survey.references):,} references and {len(survey.doubts):,} doubtful values"
    return Coverage(f"the addresses affected by moving {size:,} bytes", (examined,), tuple(gaps))
