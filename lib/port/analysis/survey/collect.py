"""Collect the claimed code, its tables and its cross-references into a `Survey`."""

from collections.abc import Iterator
from itertools import chain

import attrs
import numpy as np

from port.analysis.dataflow.forward_transfer import ACCESSES
from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.seeds import vector_stops
from port.analysis.disassembly.tracer import READ, START, Tracer
from port.analysis.record_walk import Walk
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Causes, DataTable, Survey
from port.analysis.results.xrefs import Kind, Seen, XrefConfidence, Xrefs
from port.analysis.survey.data_tables import data_tables
from port.analysis.survey.opcode_view import opcode_view
from port.analysis.survey.proof import Proof
from port.analysis.xrefs import table_entries
from port.analysis.xrefs.stored_pointers import pointers_in_guesses, stored_numbers, stored_pointers
from port.analysis.xrefs.word_addresses import word_constants
from port.core import masks
from port.core.masks import Mask
from port.core.ranges import Range
from port.games.hints import Hints
from port.m68k.forms import Flow

_LIKELY = XrefConfidence.LIKELY


def collect(explorer: Explorer, proof: Proof, walk: Walk, hints: Hints) -> Survey:
    tracer, sweep, sites = explorer.tracer, explorer.code.sweep, explorer.dispatcher.sites
    program, whole, base = sweep.program, sweep.program.range, sweep.program.base
    claimed = proof.claimed
    at, inferred, byte_map = claimed.starts, claimed.inferred, proof.byte_map
    starts, lengths, code = base + 2 * at, 2 * sweep.length[at].astype(np.int64), byte_map.code[:-1]

    operands, jump_tables = proof.operands, explorer.dispatcher.tables()
    jumped = {(table.table, table.view) for table in jump_tables}
    tables = data_tables(explorer, claimed.values, proof.to_data)
    tables = tuple(t for t in tables if (t.address, t.view) not in jumped)
    certain = table_entries.dispatched(explorer), proof.given, claimed.variables

    # Bytes whose meaning is known are not searched for pointers.
    settled = code | proof.declared
    for part in certain:
        settled |= part.stored_bytes(whole)
    reserved = masks.from_ranges(program.reserved, whole)
    read = (np.frombuffer(tracer.mark, np.uint8) >= READ).repeat(2)
    data = (settled | ((read[: whole.size] | _bounded(tables, whole)) & ~reserved)) & ~code
    settled |= reserved | masks.from_ranges(
        (Range(a, a + (2 if a in proof.records.offsets else 4)) for a in hints.not_pointers), whole
    )

    decrypted = opcode_view(sweep, code, operands, jump_tables, tables, walk)
    stored = stored_pointers(byte_map, settled, tables, proof.records, decrypted)
    for targets in stored.target[stored.at_least(_LIKELY)], *(part.target for part in certain):
        byte_map.name(targets)
    words = Xrefs.of(word_constants(byte_map, claimed.fates, at))
    found = Xrefs.joined(stored, words, pointers_in_guesses(byte_map, at[inferred]))
    found = found.where(~np.isin(found.operand, hints.not_pointers))
    rule = np.where(np.isin(found.operand, hints.pointers), Rule.HINTED_POINTER, found.rule)
    numbers = stored_numbers(whole, tables, proof.records, claimed.fates)
    parts = [
        _with_views(part, byte_map.start, whole)
        for part in (operands, *certain, attrs.evolve(found, rule=rule))
    ]
    return Survey(
        program=program,
        starts=starts,
        lengths=lengths,
        inferred=inferred,
        functions=base + 2 * claimed.functions,
        references=Xrefs.joined(*map(_without_doubts, parts)),
        doubts=Xrefs.joined(*(part.where(~part.at_least(_LIKELY)) for part in parts)),
        numbers=np.append(proof.numbers, numbers),
        jump_tables=jump_tables,
        data_tables=tables,
        data=data,
        decrypted=decrypted,
        unresolved=tuple(sorted(sweep.address(s) for s in sites if _is_open(explorer, s))),
        handlers=dict(_handlers(explorer)),
        causes=_causes(tracer),
        never_return=frozenset(
            sweep.address(call)
            for call in tracer.no_return
            if call + sweep.length.item(call) not in tracer.inline
        ),
        stops=tuple(sorted({*tracer.stops.values(), *vector_stops(explorer)}, key=attrs.astuple)),
        odd_accesses=tuple(sorted({at for part in parts for at in _odd_accesses(part)})),
        displaced=np.array(sorted(set(_displaced(explorer, operands))), np.int64).reshape(-1, 2),
    )


def _causes(tracer: Tracer) -> Causes:
    base, count = tracer.code.program.base, len(tracer.causes)
    runs = np.fromiter(tracer.causes, np.int64, count)
    rows = np.fromiter(chain.from_iterable(tracer.causes.values()), np.int64, 2 * count)
    order = np.argsort(runs)
    rule, source = rows.reshape(-1, 2)[order].T
    return Causes(base + 2 * runs[order], rule.copy(), np.where(source < 0, -1, base + 2 * source))


def _without_doubts(refs: Xrefs) -> Xrefs:
    kept = refs.at_least(_LIKELY)
    return refs if kept.all() else refs.where(kept)  # jump tables can be too large to copy


def _odd_accesses(refs: Xrefs) -> list[int]:
    odd = (refs.target & 1 == 1) & ((refs.kind <= Kind.BRANCH) | (refs.size > 1))
    return list(refs.source[odd & (refs.kind != Kind.TABLE)].tolist())


def _displaced(explorer: Explorer, operands: Xrefs) -> Iterator[tuple[int, int]]:
    loads = operands.where(np.isin(operands.kind, (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS)))
    for source, target in zip(loads.source.tolist(), loads.target.tolist(), strict=True):
        for use in explorer.uses.get(source, ()):
            if use.offset and use.how in ACCESSES:
                yield source, target + use.offset


def _bounded(tables: tuple[DataTable, ...], whole: Range) -> Mask:
    """A mask only limits a table. A comparison shows that every row below it is meant."""
    rows = [(t, (t.count or 1) if t.bound == "check" else 1) for t in tables]
    return masks.from_ranges(
        (Range(t.address, t.address + t.reach(n)) for t, n in rows),
        whole,
    )


def _is_open(explorer: Explorer, site: int) -> bool:
    found = explorer.dispatcher.sites[site]
    if found.complete or site in explorer.tracer.routines.exits:
        return False
    # A routine that jumps through its own return address is only returning.
    return not found.returns and (explorer.code.flow[site] != Flow.RETURN or bool(found.edges))


def _handlers(explorer: Explorer) -> Iterator[tuple[int, tuple[int, ...]]]:
    sweep, mark = explorer.code.sweep, explorer.tracer.mark
    for site, found in explorer.dispatcher.sites.items():
        stored = {target for slot in found.slots for target, _ in explorer.stored.get(slot, ())}
        if targets := sorted(sweep.address(t) for t in stored if mark[t] == START):
            yield sweep.address(site), tuple(targets)


def _with_views(refs: Xrefs, start: Mask, whole: Range) -> Xrefs:
    """The address of an instruction is taken in order to run it."""
    inside = (refs.target >= whole.start) & (refs.target < whole.end)
    taken = np.isin(refs.kind, (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER)) & inside
    taken[taken] = start[refs.target[taken] - whole.start]
    return attrs.evolve(refs, view=np.where(taken, np.int8(Seen.OPCODE), refs.view))
