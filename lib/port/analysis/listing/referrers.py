"""List the cross-references to an address."""

import attrs
import numpy as np

from port.analysis.listing.model import Referrer
from port.analysis.listing.names import PlaceNames
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Form, Kind, Xrefs
from port.analysis.survey_report.report import reference_items
from port.core.ranges import Range
from port.core.result import Listing


def references_to(survey: Survey, span: Range) -> tuple[Xrefs, Xrefs]:
    """The certain ones and the doubts. An access that starts before `span` may reach into it."""

    def reaching(refs: Xrefs) -> Xrefs:
        end = refs.target + np.maximum(refs.size, 1)
        return refs.where((refs.target < span.end) & (end > span.start))

    sure = reaching(survey.references)
    sure = attrs.evolve(sure, kind=np.where(sure.kind == Kind.ANCHOR, Kind.TABLE, sure.kind))
    return sure, reaching(survey.doubts)


def referrers(survey: Survey, names: PlaceNames, sure: Xrefs, doubts: Xrefs) -> Listing[Referrer]:
    """Doubts come last."""
    certain, doubtful = reference_items(survey, sure), reference_items(survey, doubts)

    def make(row: int) -> Referrer:
        doubt = row >= len(certain)
        refs, items, row = (doubts, doubtful, row - len(sure)) if doubt else (sure, certain, row)
        item = items[row]
        in_code = survey.code[item.from_ - survey.program.base]
        return Referrer(
            item.from_,
            item.to,
            None if refs.form[row] == Form.IMPLIED else refs.operand.item(row),
            item.kind,
            item.view,
            "doubt" if doubt else item.evidence,
            item.rule,
            names.within(item.from_),
            names.instruction(item.from_) if in_code else "",
        )

    return Listing(len(certain) + len(doubtful), make)
