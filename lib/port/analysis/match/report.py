"""The engine match as a result: what was matched, what was asked for, and what stays open."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from port.analysis.match.carry import carry, workspace_lines
from port.analysis.match.model import (
    CONFIDENCES,
    LIKELY,
    Carried,
    Difference,
    FieldTwin,
    MatchReport,
    Tally,
    Twin,
)
from port.analysis.match.run import EngineMatch
from port.analysis.rom import inputs_of
from port.core.address import Hex, hex_address
from port.core.masks import Ints
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted

_RELATED, _REVISION = 0.05, 0.8  # shares of the donor's instructions
_CONFIRM = "Confirm it in a trace, or ask about an instruction that uses it."


def match_report(
    match: EngineMatch,
    *,
    addresses: Sequence[int] = (),
    fields: Sequence[tuple[int, int | None]] = (),
    carrying: bool = False,
) -> Result[MatchReport]:
    """`fields` are offsets, each with the instruction that uses it, if one was named."""
    asked = tuple(map(match.twin, addresses))
    asked_fields = tuple(match.field(offset, at=at) for offset, at in fields)
    routines = (twin.donor for twin in asked if twin.kind == "routine")
    differences = tuple(found for at in routines for found in match.differences_in(at))
    carried = carry(match, addresses) if carrying else ()
    tallies = (
        _by_grade("functions", match.routines.grade),
        _by_grade("instructions", match.grade),
        _tally("tables", match.tables),
        _tally("variables", match.variables),
        _tally("fields", match.fields),
    )
    lists = match.functions, match.unmatched, match.tables, match.variables
    functions, unmatched, tables, variables = (_asked_first(twins, asked) for twins in lists)
    report = MatchReport(
        tallies, asked, asked_fields, differences,
        functions, unmatched, tables, variables, _led_by(asked_fields, match.fields),
        match.differences, Listing.of(carried),
        Listing.of(workspace_lines(match, carried) if carried else ()),
    )  # fmt: skip

    donor, host = match.donor.image.name, match.host.image.name
    particular = bool(addresses or fields or carrying)
    findings = [
        *_overall(match, carrying),
        *_open([*asked, *asked_fields]),
        *_differing(differences),
        *_lost(carried),
    ]
    gaps = [Gap("what the routines do when run", "only their code was compared", needed=False)]
    if left := tallies[0].ambiguous + tallies[0].unmatched:
        why = "the host has no twin, or several: --list unmatched, --list functions"
        gaps.append(Gap(f"{left:,} of the donor's routines", why, needed=not particular))
    if carrying and not carried:
        why = f"nothing is declared for {donor}; name its plugin, or give --at"
        gaps.append(Gap("addresses to carry", why))
    if carrying and match.donor.game and match.donor.game.reserved:
        gaps.append(Gap("reserved ranges", "they are not carried; declare them again"))
    what = "what was asked for" if particular else "the routines that the survey finds"
    coverage = Coverage(
        f"the twins in {host} of {what} in {donor}",
        tuple(
            f"{counted(len(rom.survey.starts), 'instruction')} of {rom.image.name}"
            for rom in (match.donor, match.host)
        ),
        tuple(gaps),
    )
    return conclude(report, findings, coverage, inputs_of(donor=match.donor, host=match.host))


def _asked_first(twins: Listing[Twin], asked: Sequence[Twin]) -> Listing[Twin]:
    """`twins` are in the donor's order."""
    places = (bisect.bisect_left(twins, each.donor, key=lambda twin: twin.donor) for each in asked)
    wanted = {twin.donor for twin in asked}
    first = sorted({n for n in places if n < len(twins) and twins[n].donor in wanted})
    order = [*first, *np.delete(np.arange(len(twins)), first).tolist()]
    return Listing(len(twins), lambda n: twins[order[n]]) if first else twins


def _led_by(asked: Sequence[FieldTwin], fields: Listing[FieldTwin]) -> Listing[FieldTwin]:
    """The answer for an instruction stands in place of the whole engine's."""
    if not (offsets := {twin.donor for twin in asked}):
        return fields
    return Listing.of([*asked, *(twin for twin in fields if twin.donor not in offsets)])


def _by_grade(name: str, grades: Ints) -> Tally:
    return Tally(name, *np.bincount(grades, minlength=len(CONFIDENCES))[::-1].tolist())


def _tally(name: str, twins: Iterable[Twin | FieldTwin]) -> Tally:
    counts = Counter(twin.confidence for twin in twins)
    return Tally(name, *(counts[confidence] for confidence in reversed(CONFIDENCES)))


def _overall(match: EngineMatch, carrying: bool) -> Iterator[Finding]:
    share = float(np.mean(match.grade >= LIKELY))
    message = f"Only {share:.0%} of the donor's instructions have a twin."
    if share < _RELATED:
        advice = "Check that both games have one engine, and that each has its right key and base."
        yield Finding("unrelated_programs", "review", "", message, advice)
    elif carrying and share < _REVISION:
        advice = "Fighters and record formats are copied as they are. Check that they hold."
        yield Finding("not_a_revision", "review", "", message, advice)


def _open(twins: Iterable[Twin | FieldTwin]) -> Iterator[Finding]:
    for twin in twins:
        spell = Hex(6 if isinstance(twin, Twin) else 2).spell
        if twin.host is None:
            advice = "Port it with the fighter, or find the host's by a trace."
            yield Finding("no_twin", "review", spell(twin.donor), "No twin was found.", advice)
        elif twin.settled is None:
            places = ", ".join(map(spell, (twin.host, *(rival.host for rival in twin.rivals))))
            message = f"The evidence does not settle it. Candidates: {places}."
            yield Finding("ambiguous_twin", "review", spell(twin.donor), message, _CONFIRM)


def _differing(differences: Iterable[Difference]) -> Iterator[Finding]:
    for routine, count in Counter(found.routine for found in differences).items():
        message = f"It differs from its twin in {counted(count, 'place')}."
        advice = "Check that the fighter does not rely on the donor's behaviour."
        yield Finding("twin_differs", "warning", hex_address(routine), message, advice)


def _lost(carried: Iterable[Carried]) -> Iterator[Finding]:
    for item in carried:
        if item.host is None and item.kind != "asked":
            message = f"The {item.kind} {item.name} is {item.confidence}."
            advice = "Ask for it with --at to see any candidates."
            yield Finding("not_carried", "review", hex_address(item.donor), message, advice)
