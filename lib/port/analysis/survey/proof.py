"""Symbolization: prove which constants and data are pointers, from the code that uses them."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.disassembly.claimed_code import ClaimedCode
from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.growing_graph import GrowingGraph
from port.analysis.disassembly.stored_code import StoredCode
from port.analysis.disassembly.tracer import FREE
from port.analysis.field_accesses import Accesses
from port.analysis.layouts.fates import Fate, Fates
from port.analysis.record_walk import Walk
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Xrefs
from port.analysis.superset.operands import operand_references
from port.analysis.xrefs import table_entries
from port.analysis.xrefs.base_registers import global_references
from port.analysis.xrefs.immediates import judge_constants
from port.analysis.xrefs.pointer_score import ByteMap
from port.analysis.xrefs.record_pointers import RecordPointers
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.progress import stage
from port.games.hints import Hints
from port.m68k.table import table


class Claimed:
    """The code that an exploration has found, and its dataflow. Positions are word indexes."""

    def __init__(self, explorer: Explorer, reached: Ints) -> None:
        """`reached` are the instructions that a path from an entry reaches."""
        sweep = explorer.code.sweep
        self.starts, self.functions = explorer.starts(), explorer.functions()
        self.inferred = ~np.isin(self.starts, reached, kind="table")
        self.variables = global_references(sweep, self.starts, self.inferred, self.functions)
        self.values = GrowingGraph(explorer.tracer).strided_values()
        self.operands = _operands(explorer, self.starts)
        entries, tracer = self.functions.tolist(), explorer.tracer
        self.code = code = ClaimedCode(tracer, explorer.encodings, explorer.dispatcher, entries)
        longs = self.starts[table().size.take(sweep.words.take(self.starts)) == 4]
        longs, named = sweep.program.base + 2 * longs, Xrefs.joined(self.operands, self.variables)
        self._accesses = Accesses(sweep.program, longs, named, code.frame_register)
        self.fates = Fates(code, self._accesses, self.values)

    def solve_liveness(self) -> None:
        """It takes as long as some thousand walks, and makes each shorter."""
        self.code.solve_liveness(self.starts)
        self.fates = Fates(self.code, self._accesses, self.values)


@attrs.frozen(eq=False)
class Proof:
    operands: Xrefs  # without the numbers
    numbers: Ints  # the instructions whose constant is only counted with
    to_data: Xrefs  # those that do not only read a jump table
    given: Xrefs
    declared: Mask  # the bytes of records that have a format
    byte_map: ByteMap
    claimed: Claimed
    records: RecordPointers


def prove(explorer: Explorer, claimed: Claimed, walk: Walk, hints: Hints) -> Proof:
    stage("collecting references")
    claimed.solve_liveness()
    sweep, at, whole = explorer.code.sweep, claimed.starts, explorer.code.program.range
    operands, given = claimed.operands, table_entries.given(explorer, walk, hints)
    addresses = (operands.kind != Kind.IMMEDIATE_ADDRESS) & (operands.form != Form.SHORT)
    named = np.concatenate([operands.target[addresses], given.target[given.proven]])
    byte_map = ByteMap(sweep, at, claimed.functions, named)
    operands, numbers = judge_constants(byte_map, operands, explorer, claimed.fates, hints)
    byte_map.name(operands.target[operands.proven])
    starts, ends = walk.spans[walk.spans[:, 3] == 1, :2].T
    declared = masks.from_spans(starts, ends, whole)
    records = RecordPointers(explorer.tracer, claimed.fates, byte_map, declared)
    to_data = operands.where(~_reads_jump_table(explorer, byte_map, operands))
    stored_code = StoredCode(explorer, at, claimed.inferred, operands.where(operands.proven))
    for batch in stored_code.reached_first(to_data.where(to_data.proven), records.jumped_to):
        records.follow(batch)
    # A hint at a doubted offset is about that word, and not a long.
    given = given.where(
        (given.rule != Rule.HINTED_POINTER) | ~np.isin(given.operand, list(records.offsets))
    )
    return Proof(operands, numbers, to_data, given, declared, byte_map, claimed, records)


def handlers_in_records(explorer: Explorer, records: RecordPointers) -> Iterator[tuple[int, int]]:
    """Unclaimed code whose address is only ever jumped through, and the long that holds it."""
    tracer, index = explorer.tracer, explorer.code.sweep.index
    for target, cell in records.jumped_to.items():
        if (at := index(target)) >= 0 and tracer.mark[at] == FREE and tracer.decodes(at):
            yield at, index(cell)


def handlers_in_code(explorer: Explorer, claimed: Claimed) -> Iterator[tuple[int, int]]:
    """The same, with the instruction that loads the address."""
    tracer = explorer.tracer
    for at, load in explorer.passed_on:
        if tracer.mark[at] == FREE and tracer.admits(at) and tracer.decodes(at):
            fate = claimed.fates.of_source(explorer.code.sweep.address(load))
            if fate.is_address and Fate.ACCESSED not in fate:
                yield at, load


def _reads_jump_table(explorer: Explorer, byte_map: ByteMap, refs: Xrefs) -> Mask:
    """Only tables of words that code follows: after any other, there may be more to read."""
    base = explorer.code.program.base
    tables = [
        table.table
        for table in explorer.dispatcher.tables()
        if (table.format, table.view, table.stride) == ("word_offset", "opcode", 2)
        and byte_map.code[table.range.end - base]
    ]
    words: Mask = (refs.kind == Kind.TABLE) & (refs.size == 2)
    return words & np.isin(refs.target, tables)


def _operands(explorer: Explorer, at: Ints) -> Xrefs:
    sweep, sites = explorer.code.sweep, explorer.dispatcher.sites
    operands = operand_references(sweep, at)
    resolved = [sweep.address(site) for site, found in sites.items() if found.edges]
    anchors = (operands.kind == Kind.TABLE) & np.isin(operands.source, resolved)
    return attrs.evolve(operands, kind=np.where(anchors, Kind.ANCHOR, operands.kind))
