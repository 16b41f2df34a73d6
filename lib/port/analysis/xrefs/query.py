"""Pointer or number? Ask for the cross-references of a survey that reach a given confidence.

The survey keeps those down to POSSIBLE. The weaker ones are so many that they are found on request.
"""

from collections.abc import Sequence

import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import Form, XrefConfidence, Xrefs
from port.analysis.xrefs.weak_pointers import weak_pointers
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range


def find_xrefs(
    survey: Survey,
    least: XrefConfidence,
    into: Sequence[Range] | None = None,
    *,
    no_pointers: Mask | None = None,
) -> Xrefs:
    """Those that lead `into` these ranges, or anywhere. A value may have a row for each reason.

    `no_pointers` marks the bytes in which no weak one is sought. By default that is the code.
    """
    parts = [survey.references, survey.doubts]
    if least <= XrefConfidence.WEAK:
        skipped = survey.code if no_pointers is None else no_pointers
        parts.append(
            weak_pointers(survey, [survey.program.range] if into is None else into, skipped)
        )
    if into is not None:
        parts = [part.where(masks.inside(part.target, into)) for part in parts]
    return Xrefs.joined(*(part.where(part.at_least(least)) for part in parts))


def confidence_at(survey: Survey, operand: int, value: int) -> XrefConfidence | None:
    """How sure it is that the long `value` at `operand` is an address in the program, if it can be.

    It never says WEAK, which takes a search of the whole program.
    """
    if not survey.program.holds(value):
        return None
    operands, confidences = survey.derived(confidence_at, lambda: _by_operand(survey))
    first, last = operands.searchsorted((operand, operand + 1))
    return XrefConfidence(confidences[first:last].max(initial=XrefConfidence.CHANCE))


def _by_operand(survey: Survey) -> tuple[Ints, Ints]:
    refs = Xrefs.joined(*(r.where(r.form == Form.LONG) for r in (survey.references, survey.doubts)))
    order = np.argsort(refs.operand)
    return refs.operand[order], refs.confidence[order]
