"""What the claimed code proves of the values that it loads and the data that it reads."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.tracer import FREE
from port.analysis.record_walk import Walk
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Xrefs
from port.analysis.superset.operands import operand_references
from port.analysis.survey.records import Records
from port.analysis.survey.usage import Fate, Usage
from port.analysis.xrefs import table_entries
from port.analysis.xrefs.immediates import judge_constants
from port.analysis.xrefs.pointer_score import Landscape
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.progress import stage
from port.games.hints import Hints


@attrs.frozen(eq=False)
class Proof:
    operands: Xrefs  # without the numbers
    to_data: Xrefs  # those that do not only read a jump table
    given: Xrefs
    declared: Mask  # the bytes of records that have a format
    land: Landscape
    usage: Usage
    records: Records


def prove(explorer: Explorer, usage: Usage, walk: Walk, hints: Hints) -> Proof:
    stage("collecting references")
    sweep, at, whole = explorer.code.sweep, usage.starts, explorer.code.program.range
    code = masks.from_spans(whole.start + 2 * at, whole.start + 2 * (at + sweep.length[at]), whole)
    operands, given = (
        _operands(explorer, at),
        table_entries.given(explorer, walk, hints),
    )
    addresses = (operands.kind != Kind.IMMEDIATE_ADDRESS) & (operands.form != Form.SHORT)
    named = np.concatenate([operands.target[addresses], given.target[given.proven]])
    land = Landscape.of(sweep, at, code, usage.functions, named)
    operands, numbers = judge_constants(land, operands, explorer, usage, hints)
    operands = operands.where(~numbers)
    land.name(operands.target[operands.proven])
    starts, ends = walk.spans[walk.spans[:, 3] == 1, :2].T
    declared = masks.from_spans(starts, ends, whole)
    records = Records(explorer, usage, land, declared)
    to_data = operands.where(~_reads_jump_table(explorer, land, operands))
    records.follow(to_data.where(to_data.proven))
    # A hint at a doubted offset is about that word, and not a long.
    given = given.where(
        (given.rule != Rule.HINTED_POINTER) | ~np.isin(given.operand, list(records.offsets))
    )
    return Proof(operands, to_data, given, declared, land, usage, records)


def handlers_in_records(explorer: Explorer, records: Records) -> Iterator[tuple[int, int]]:
    """Unclaimed code whose address is only ever jumped through, and the long that holds it."""
    tracer, index = explorer.tracer, explorer.code.sweep.index
    for target, cell in records.jumped_to.items():
        if (at := index(target)) >= 0 and tracer.mark[at] == FREE and tracer.decodes(at):
            yield at, index(cell)


def handlers_in_code(explorer: Explorer, usage: Usage) -> Iterator[tuple[int, int]]:
    """The same, with the instruction that loads the address."""
    tracer = explorer.tracer
    for at, load in explorer.passed_on:
        if tracer.mark[at] == FREE and tracer.admits(at) and tracer.decodes(at):
            fate = usage.of_source(load)
            if fate.is_address and Fate.ACCESSED not in fate:
                yield at, load


def _reads_jump_table(explorer: Explorer, land: Landscape, refs: Xrefs) -> Mask:
    """Only tables of words that code follows: after any other, there may be more to read."""
    base = explorer.code.program.base
    tables = [
        table.table
        for table in explorer.dispatcher.tables()
        if (table.format, table.view, table.stride) == ("word_offset", "opcode", 2)
        and land.code[table.range.end - base]
    ]
    words: Mask = (refs.kind == Kind.TABLE) & (refs.size == 2)
    return words & np.isin(refs.target, tables)


def _operands(explorer: Explorer, at: Ints) -> Xrefs:
    sweep, sites = explorer.code.sweep, explorer.dispatcher.sites
    operands = operand_references(sweep, at)
    resolved = [sweep.address(site) for site, found in sites.items() if found.edges]
    anchors = (operands.kind == Kind.TABLE) & np.isin(operands.source, resolved)
    return attrs.evolve(operands, kind=np.where(anchors, Kind.ANCHOR, operands.kind))
