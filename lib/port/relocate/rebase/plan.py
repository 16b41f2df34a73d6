"""Plan a rebase: find the sites, repair those out of reach, and report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.rom import Rom, inputs_of
from port.analysis.survey_report.findings import key_findings
from port.core.progress import stage
from port.core.result import Listing, Result, conclude
from port.relocate.rebase import findings, views
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.apply_repairs import repaired
from port.relocate.rebase.edges import edge_sites
from port.relocate.rebase.model import BLOCKERS, Move, RebasePlan, RebaseSite, Stretch, Unmapped
from port.relocate.rebase.readers import revised
from port.relocate.rebase.repairs import Repairer
from port.relocate.rebase.sibling import Sibling
from port.relocate.rebase.sibling_diff import SettledReferences, settle_references
from port.relocate.rebase.sites import SiteFinder, candidates, deduplicated
from port.relocate.rebase.split_addresses import part_sites


def plan_rebase(
    rom: Rom,
    moves: Sequence[Move],
    *,
    host: Rom | None = None,
    mapping: Mapping[int, int] | None = None,
    sibling: Sibling | None = None,
    repair: bool = False,
) -> Result[RebasePlan]:
    """Every site that changes when blocks move within `rom`, or from it to `host`.

    `mapping` gives the new place of things outside the blocks that they refer to. A `sibling`
    settles which values are pointers. `repair` places the stubs and copies that a far move needs.
    """
    planned, survey, there = Moves(rom.program, moves), rom.survey, (host or rom).program
    mapped = {**(global_bases(survey, host.survey) if host else {}), **(mapping or {})}
    stage("finding references")
    read = revised(rom, candidates(rom, planned), planned)
    known = settle_references(rom, read.references, sibling)
    known = attrs.evolve(known, homes={**read.homes, **known.homes})
    finder = SiteFinder(survey, known, planned, mapped, to_host=host is not None)
    stage("planning rewrites")
    changes = list(finder.changes())
    found = deduplicated(
        [
            *(change.site for change in changes),
            *edge_sites(survey, planned),
            *part_sites(survey, read.parts, planned, rom.hints.not_pointers),
            *views.clashes(survey, known.decrypted, planned, there),
            *_unexplained(known, planned),
        ]
    )
    sites, repairs, additions = repaired(
        Repairer(finder, found, host or rom), changes, apply=repair
    )
    rewrites = sum(site.action == "rewrite" for site in sites)
    added = (Stretch(a.address + a.address % 2, a.range.end, "opcode") for a in additions)
    plan = RebasePlan(
        moves=planned.all,
        rewrites=rewrites,
        reviews=len(sites) - rewrites,
        blockers=sum(site.why in BLOCKERS for site in sites),
        sites=Listing.of(sites),
        unmapped=Listing.of(_unmapped(rom, sites)),
        views=Listing.of([*views.stretches(rom.program, known.decrypted, planned), *added]),
        witnessed=Listing.of(known.witnessed),
        repairs=Listing.of(repairs),
        additions=Listing.of(additions),
        to_host=host is not None,
    )
    told = (
        *key_findings(survey),
        *findings.site_findings(survey, sites),
        *findings.stop_findings(survey),
        *findings.witness_findings(known),
        *findings.repair_findings(plan),
        *findings.view_findings(survey, views.guessed(survey, planned, there, known.places)),
        *findings.place_findings(rom, host, plan),
    )
    coverage = findings.coverage(survey, planned, host, known, read.handed)
    return conclude(plan, told, coverage, _inputs(rom, host, sibling))


def _inputs(rom: Rom, host: Rom | None, sibling: Sibling | None) -> dict[str, str]:
    inputs = inputs_of(donor=rom, host=host)
    for name, digest in sibling.rom.inputs.items() if sibling else ():
        # Two revisions of a game often have one file name.
        inputs[name if inputs.get(name, digest) == digest else f"{name} (sibling)"] = digest
    return inputs


def _unexplained(known: SettledReferences, moves: Moves) -> Iterator[RebaseSite]:
    for seen in known.witnessed:
        if seen.verdict == "unexplained":
            at, inside = seen.address, moves.holding(seen.address) is not None
            yield RebaseSite.remark(
                at, "unexplained", at, inside=inside, old=seen.ours, view=seen.view
            )


def _unmapped(rom: Rom, sites: Sequence[RebaseSite]) -> Iterator[Unmapped]:
    labels = {address: name for name, address in rom.labels.items()}
    for at, count in sorted(Counter(s.target for s in sites if s.why == "unmapped").items()):
        yield Unmapped(at, "program" if rom.program.holds(at) else "ram", labels.get(at), count)


def global_bases(donor: Survey, host: Survey) -> dict[int, int]:
    """Where each game keeps one base register for its variables, one stands for the other."""
    ours, theirs = (
        np.unique(s.references.origin[s.references.rule == Rule.GLOBAL_BASE]).tolist()
        for s in (donor, host)
    )
    return {ours[0]: theirs[0]} if len(ours) == len(theirs) == 1 and ours != theirs else {}
