"""Group a measurement's sites for review by their cause."""

from collections.abc import Sequence
from typing import get_args

import attrs

from port.core.result import Finding, Result, Severity
from port.relocate.rebase.findings import cause_finding
from port.relocate.rebase.model import RebaseSite
from port.study.fit import PortFit
from port.views.report.missing import Missing

MOST_SITES = 200  # of one cause


@attrs.frozen
class Cause:
    finding: Finding
    sites: Sequence[RebaseSite]
    total: int


@attrs.frozen
class SiteReview:
    rewrites: int
    causes: Sequence[Cause]  # the gravest first


def review_of(measured: Result[PortFit] | Missing) -> SiteReview | Missing:
    if isinstance(measured, Missing):
        return measured
    if (references := measured.result.references) is None:
        return Missing(
            "The references were not followed: none of the fighter's bytes were found, or they "
            "have no place in the host.",
            "See the measurement, above.",
        )
    groups: dict[str, list[RebaseSite]] = {}
    for site in measured.result.sites:
        if site.action == "review" or site.evidence == "inferred":
            groups.setdefault(site.why if site.action == "review" else "", []).append(site)
    causes = [
        Cause(cause_finding(sites), sites[:MOST_SITES], len(sites)) for sites in groups.values()
    ]
    causes.sort(key=lambda cause: get_args(Severity).index(cause.finding.severity))
    return SiteReview(references.rewrite, causes)
