"""`survey --why`: the chain of rules that leads from an entry to an address."""

from collections.abc import Iterator

import numpy as np

from port.analysis.results.rules import MEANINGS, Rule
from port.analysis.results.survey import Survey
from port.analysis.results.xrefs import WIDTHS, Form
from port.analysis.survey_report.items import Reason
from port.core.address import hex_address

_LONGEST = 40


def why(survey: Survey, address: int) -> tuple[Reason, ...]:
    """From `address` back to an entry point or a guess."""
    chain = list(_stored_here(survey, address))
    at: int | None = address
    visited: set[int] = set()
    if not survey.code[address - survey.program.base]:
        chain.append(_not_code(survey, address))
        at = chain[-1].source
    while at is not None and survey.code[at - survey.program.base]:
        run, rule, at = survey.causes.of(at)
        if run in visited:  # overlapping instructions can make runs seem to cause each other
            break
        visited.add(run)
        link = Reason(run, "code", rule.name.lower(), MEANINGS[rule], at)
        # A routine with many calls or branches would give a link for each.
        if rule not in (Rule.RETURN, Rule.BRANCH) or not chain or chain[-1].rule != link.rule:
            chain.append(link)
    return tuple(chain if len(chain) <= _LONGEST else chain[: _LONGEST - 5] + chain[-5:])


def _stored_here(survey: Survey, address: int) -> Iterator[Reason]:
    for refs, claim in ((survey.proven, "pointer"), (survey.unproven, "doubt")):
        here = (refs.operand <= address) & (address < refs.operand + WIDTHS[refs.form])
        here &= (refs.form != Form.IMPLIED) & (refs.rule != Rule.OPERAND)
        for row in np.flatnonzero(here)[:1].tolist():
            rule = Rule(refs.rule[row])
            meaning = f"{hex_address(int(refs.target[row]))}: {MEANINGS[rule]}"
            at = int(refs.operand[row])
            yield Reason(at, claim, rule.name.lower(), meaning, None)  # type: ignore[arg-type]


def _not_code(survey: Survey, address: int) -> Reason:
    for jumps in survey.jump_tables:
        if address in jumps.range:
            meaning = f"a {jumps.format} table of {jumps.entries}, bounded by its {jumps.bound}"
            return Reason(jumps.table, "data", "jump_table", meaning, jumps.site)
    refs, base = survey.references, survey.program.base
    known = bool(survey.data[address - base])
    earlier = np.flatnonzero((refs.target <= address) & (refs.target >= base))
    if len(earlier):
        row = earlier[refs.target[earlier].argmax()]
        label, source = int(refs.target[row]), int(refs.source[row])
        if not survey.code[label - base : address - base + 1].any():
            if known:
                return Reason(label, "data", "read", "read from this address on", source)
            meaning = "the nearest address before it that anything refers to; its end is not known"
            return Reason(label, "unknown", "pointed_at", meaning, source)
    if known:
        return Reason(address, "data", "given", "declared, hinted, or read through a base", None)
    meaning = "no path leads here, nothing refers to it, and it does not read as code"
    return Reason(address, "unknown", "none", meaning, None)
