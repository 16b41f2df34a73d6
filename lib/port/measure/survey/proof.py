"""What the claimed code proves of the values that it loads and the data that it reads."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.core import masks
from port.core.masks import Ints, Mask
from port.games.hints import Hints
from port.measure.survey import links
from port.measure.survey.constants import judge_constants
from port.measure.survey.explore import Explorer
from port.measure.survey.globals import global_references
from port.measure.survey.landscape import Landscape
from port.measure.survey.model import Form, Kind, References
from port.measure.survey.operands import operand_references
from port.measure.survey.records import Records
from port.measure.survey.rules import Rule
from port.measure.survey.tracer import FREE, START
from port.measure.survey.usage import Fate, Usage
from port.measure.walk import Walk

_NOT_ROUTINES = (
    Rule.BRANCH,
    Rule.RETURN,
    Rule.INLINE_DATA,
    Rule.JUMP_TABLE,
    Rule.REGISTER,
    Rule.HINTED_TABLE,
    Rule.EXECUTED,
)


@attrs.frozen(eq=False)
class Proof:
    """Positions are word indexes."""

    starts: Ints
    inferred: Mask
    functions: Ints
    operands: References  # without the numbers
    given: References
    variables: References
    declared: Mask  # the bytes of records that have a format
    land: Landscape
    usage: Usage
    records: Records


def prove(explorer: Explorer, reached: Ints, walk: Walk, hints: Hints) -> Proof:
    sweep, at, functions = explorer.code.sweep, explorer.starts(), _functions(explorer)
    whole, inferred = sweep.program.range, ~np.isin(at, reached)
    code = masks.from_spans(whole.start + 2 * at, whole.start + 2 * (at + sweep.length[at]), whole)
    operands, given = _operands(explorer, at), References.of(links.given(explorer, walk, hints))
    addresses = (operands.kind != Kind.IMMEDIATE_ADDRESS) & (operands.form != Form.SHORT)
    named = np.concatenate([operands.target[addresses], given.target[given.proven]])
    land = Landscape.of(sweep, at, code, functions, named)
    variables = global_references(sweep, at, inferred, functions)
    usage = Usage(explorer, functions, variables)
    operands, numbers = judge_constants(land, operands, explorer, usage, hints)
    operands = operands.where(~numbers)
    land.name(operands.target[operands.proven])
    declared = masks.from_ranges((record.range for record in walk.records if record.format), whole)
    records = Records(explorer, usage, land, declared)
    records.follow(operands.where(operands.proven))
    # A hint at a doubted offset is about that word, and not a long.
    given = given.where(
        (given.rule != Rule.HINTED_POINTER) | ~np.isin(given.operand, list(records.offsets))
    )
    return Proof(
        at, inferred, functions, operands, given, variables, declared, land, usage, records
    )


def unclaimed_handlers(explorer: Explorer, proof: Proof) -> Iterator[tuple[int, int]]:
    """Code whose address is only ever jumped through, and where that address is held."""
    tracer, index = explorer.tracer, explorer.code.sweep.index
    for target, cell in proof.records.jumped_to.items():
        if (at := index(target)) >= 0 and tracer.mark[at] == FREE and tracer.decodes(at):
            yield at, index(cell)
    for at, load in explorer.passed_on:
        if tracer.mark[at] == FREE and tracer.admits(at) and tracer.decodes(at):
            fate = proof.usage.of_source(load)
            if fate.is_address and Fate.ACCESSED not in fate:
                yield at, load


def _operands(explorer: Explorer, at: Ints) -> References:
    sweep, sites = explorer.code.sweep, explorer.dispatcher.sites
    operands = operand_references(sweep, at)
    resolved = [sweep.address(site) for site, found in sites.items() if found.edges]
    anchors = (operands.kind == Kind.TABLE) & np.isin(operands.source, resolved)
    return attrs.evolve(operands, kind=np.where(anchors, Kind.ANCHOR, operands.kind))


def _functions(explorer: Explorer) -> Ints:
    tracer = explorer.tracer
    entries = {run for run, (rule, _) in tracer.causes.items() if rule not in _NOT_ROUTINES}
    # A guess may have entered a routine in the middle, before its real start was found.
    entries = {e for e in entries if e not in tracer.jumps_to and tracer.previous(e) is None} | {
        run for run, (rule, _) in tracer.causes.items() if rule <= Rule.DECLARED_ENTRY
    }
    entries.update(tracer.calls_to)
    return np.array(sorted(e for e in entries if tracer.mark[e] == START), dtype=np.int64)
