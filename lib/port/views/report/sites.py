"""The references that a measurement could not rewrite by itself, by cause."""

from collections.abc import Sequence

import attrs

from port.core.result import Finding, Result
from port.relocate.rebase.model import Site
from port.study.fit import PortFit
from port.views.report.missing import Missing

MOST_SITES = 200  # of one cause
_INFERRED = "inferred_rewrites"


@attrs.frozen
class Cause:
    finding: Finding
    sites: Sequence[Site]
    total: int


@attrs.frozen
class Review:
    rewrites: int
    causes: Sequence[Cause]  # the gravest first


def review_of(measured: Result[PortFit] | Missing) -> Review | Missing:
    if isinstance(measured, Missing):
        return measured
    if (references := measured.result.references) is None:
        return Missing(
            "The references were not followed: none of the fighter's bytes were found, or they "
            "have no place in the host.",
            "See the measurement, above.",
        )
    groups: dict[str, list[Site]] = {}
    for site in measured.result.sites:
        if site.action == "review" or site.evidence == "inferred":
            groups.setdefault(site.why if site.action == "review" else _INFERRED, []).append(site)
    # The measurement has one finding for each cause, under the cause's name.
    findings = {f.code: f for f in measured.findings if f.code in groups}
    findings |= {why: Finding(why, "review", "", why, "") for why in groups if why not in findings}
    causes = [Cause(f, groups[why][:MOST_SITES], len(groups[why])) for why, f in findings.items()]
    return Review(references.rewrite, causes)
