"""Turns what the explorer claimed into a `Survey`."""

from collections.abc import Iterator

import attrs
import numpy as np

from port.core import masks
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask
from port.core.ranges import Range
from port.games.hints import Hints
from port.m68k.forms import Flow
from port.measure.survey import pointers
from port.measure.survey.explore import Explorer
from port.measure.survey.globals import global_references
from port.measure.survey.model import (
    WIDTHS,
    DataTable,
    Form,
    JumpTable,
    Kind,
    References,
    Seen,
    Survey,
)
from port.measure.survey.operands import operand_references
from port.measure.survey.rules import Rule
from port.measure.survey.seeds import vectors
from port.measure.survey.tables import data_tables
from port.measure.survey.tracer import DATA, INSIDE, READ, START
from port.measure.survey.uses import How
from port.measure.survey.views import opcode_view
from port.measure.walk import Walk
from port.rom.image import View

Row = tuple[int, ...]
_SEEN = {"data": Seen.DATA, "opcode": Seen.OPCODE}
_OFFSETS = {1: Form.BYTE_OFFSET, 2: Form.WORD_OFFSET, 4: Form.LONG_OFFSET}
_NOT_ROUTINES = (
    Rule.BRANCH,
    Rule.RETURN,
    Rule.INLINE_DATA,
    Rule.JUMP_TABLE,
    Rule.REGISTER,
    Rule.HINTED_TABLE,
    Rule.EXECUTED,
)


def collect(explorer: Explorer, inferred: Mask, walk: Walk, hints: Hints) -> Survey:
    tracer, sweep, sites = explorer.tracer, explorer.code.sweep, explorer.dispatcher.sites
    program, whole = sweep.program, sweep.program.range
    at, base = explorer.starts(), program.base
    starts, lengths = program.base + 2 * at, 2 * sweep.length[at].astype(np.int64)
    code = masks.from_spans(starts, starts + lengths, whole)
    functions = _functions(explorer)

    operands = operand_references(sweep, at)
    resolved = [sweep.address(site) for site, found in sites.items() if found.edges]
    anchors = (operands.kind == Kind.TABLE) & (operands.size == 0)
    operands.kind[anchors & np.isin(operands.source, resolved)] = Kind.ANCHOR
    jump_tables = _jump_tables(explorer)
    dispatched = {(t.table, t.view) for t in jump_tables}
    tables = tuple(
        t for t in data_tables(explorer, operands) if (t.address, t.view) not in dispatched
    )
    given = References.of(_given(explorer, walk, hints))
    certain = References.joined(
        References.of(_dispatched(explorer)), given, global_references(sweep, at, functions)
    )

    marks = np.repeat(np.frombuffer(tracer.mark, np.uint8), 2)[: whole.size]
    stored = certain.where(certain.form != Form.IMPLIED)
    settled = code | masks.from_spans(stored.operand, stored.operand + WIDTHS[stored.form], whole)
    settled |= masks.from_ranges((record.range for record in walk.records if record.format), whole)
    data = (settled | (marks == READ) | (marks == DATA) | _bounded(tables, whole)) & ~code
    data &= settled | ~masks.from_ranges(program.reserved, whole)
    settled |= masks.from_ranges((Range(a, a + 4) for a in hints.not_pointers), whole)
    settled |= masks.from_ranges(program.reserved, whole)

    named = operands.target[
        (operands.kind != Kind.IMMEDIATE_ADDRESS) & (operands.form != Form.SHORT)
    ]
    # A routine after a call that never returns seems to be run into. Its first instruction tells.
    first = sweep.words[at]
    opens = (first & 0xFFF8 == 0x4E50) | (first == 0x48E7)  # link, movem.l to -(sp)
    land = pointers.Landscape(
        sweep,
        np.append(code, False),
        _points(starts, whole),
        _points(starts[np.roll(sweep.flow[at] >= Flow.JUMP, 1)], whole),
        _points(np.concatenate([program.base + 2 * functions, starts[opens]]), whole),
        _points(np.concatenate([named, given.target]), whole),
    )
    operands, numbers = pointers.judge_constants(land, operands, explorer.uses, hints)
    operands = operands.where(~numbers)
    decrypted = opcode_view(sweep, code, operands, jump_tables, tables, walk)
    refs = References.joined(
        operands, certain, pointers.stored_pointers(land, settled, tables, decrypted)
    )
    refs = _with_views(_with_comparisons(refs, explorer), land.start, whole)
    doubtful = refs.rule >= Rule.LOOKALIKE
    odd = (refs.target & 1 == 1) & ((refs.kind <= Kind.BRANCH) | (refs.size > 1))
    return Survey(
        program=program,
        starts=starts,
        lengths=lengths,
        inferred=inferred,
        functions=program.base + 2 * functions,
        references=refs.where(~doubtful),
        doubts=refs.where(doubtful),
        jump_tables=jump_tables,
        data_tables=tables,
        data=data,
        decrypted=decrypted,
        unresolved=tuple(sorted(sweep.address(s) for s in sites if _is_open(explorer, s))),
        handlers=dict(_handlers(explorer)),
        causes={
            base + 2 * run: (rule, base + 2 * source if source >= 0 else None)
            for run, (rule, source) in tracer.causes.items()
        },
        never_return=frozenset(
            sweep.address(call)
            for call in tracer.no_return
            if call + sweep.length.item(call) not in tracer.inline
        ),
        stops=tuple(tracer.stops[i] for i in sorted(tracer.stops)),
        odd_accesses=tuple(np.unique(refs.source[odd & (refs.kind != Kind.TABLE)]).tolist()),
    )


def _points(addresses: Ints, whole: Range) -> Mask:
    mask = np.zeros(whole.size + 1, dtype=np.bool_)
    mask[addresses[(addresses >= whole.start) & (addresses <= whole.end)] - whole.start] = True
    return mask


def _bounded(tables: tuple[DataTable, ...], whole: Range) -> Mask:
    """A mask only limits a table. A comparison shows that every row below it is meant."""
    rows = [(t, (t.count or 1) if t.bound == "check" else 1) for t in tables]
    return masks.from_ranges(
        (Range(t.address, t.address + (n - 1) * (t.stride or t.size) + t.size) for t, n in rows),
        whole,
    )


def _functions(explorer: Explorer) -> Ints:
    tracer = explorer.tracer
    entries = {run for run, (rule, _) in tracer.causes.items() if rule not in _NOT_ROUTINES}
    # A guess may have entered a routine in the middle, before its real start was found.
    entries = {e for e in entries if e not in tracer.jumps_to and tracer.previous(e) is None} | {
        run for run, (rule, _) in tracer.causes.items() if rule <= Rule.DECLARED_ENTRY
    }
    entries.update(tracer.calls_to)
    return np.array(sorted(e for e in entries if tracer.mark[e] == START), dtype=np.int64)


def _jump_tables(explorer: Explorer) -> tuple[JumpTable, ...]:
    found = {e.table for site in explorer.dispatcher.sites.values() for e in site.edges if e.table}
    return tuple(sorted(found, key=lambda table: (table.site, table.table)))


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


def _dispatched(explorer: Explorer) -> Iterator[Row]:
    code = explorer.code
    for site, found in explorer.dispatcher.sites.items():
        source = code.sweep.address(site)
        kind = Kind.CALL if code.flow[site] == Flow.CALL else Kind.JUMP
        for target, table, entry, size in found.edges:
            head = source, target, kind, Seen.OPCODE, 0
            if table is None:
                yield *head, Form.IMPLIED, source, Seen.OPCODE, target, Rule.REGISTER
                continue
            origin = table.table if table.relative_to is None else table.relative_to
            form = Form.LONG if table.format == "long_pointer" else _OFFSETS.get(size, Form.IMPLIED)
            yield *head, form, entry, _SEEN[table.view], origin, Rule.JUMP_TABLE


def _given(explorer: Explorer, walk: Walk, hints: Hints) -> Iterator[Row]:
    """The pointers that the board, the plugin and the user vouch for."""
    program, tracer = explorer.code.program, explorer.tracer
    for link in walk.links:
        form = Form.LONG if link.origin is None else Form.WORD_OFFSET
        yield (
            link.operand, link.target, Kind.POINTER, _SEEN[link.target_view], 0, form,
            link.operand, _SEEN[link.view], link.origin or link.operand, Rule.DECLARED_POINTER,
        )  # fmt: skip
    found = [(at, view, target, Rule.VECTOR) for at, view, target in vectors(program)]
    for at in hints.pointers:
        views: tuple[View, ...] = ("data", "opcode") if program.holds(at, 4) else ()
        read = [(view, program.number(at, 4, view) & BUS_MASK) for view in views]
        # It is stored for the view in which it points into the program.
        for view, target in sorted(read, key=lambda pair: not program.holds(pair[1]))[:1]:
            found.append((at, view, target, Rule.HINTED_POINTER))
    for at, view, target, rule in found:
        if tracer.mark[(at - program.base) >> 1] not in (
            START,
            INSIDE,
        ):  # operands are judged apart
            yield at, target, Kind.POINTER, Seen.DATA, 0, Form.LONG, at, _SEEN[view], at, rule


def _with_comparisons(refs: References, explorer: Explorer) -> References:
    """A comparison is with an address if the program keeps that address somewhere."""
    sweep = explorer.code.sweep
    kept = np.isin(refs.kind, (Kind.POINTER, Kind.IMMEDIATE_ADDRESS)) & (refs.rule < Rule.LOOKALIKE)
    stores = [i for i, uses in explorer.uses.items() if any(u.how is How.STORED for u in uses)]
    kept |= np.isin(refs.source, [sweep.address(i) for i in stores]) & (refs.kind == Kind.ADDRESS)
    proven = (refs.rule == Rule.COMPARED) & np.isin(refs.target, refs.target[kept])
    return attrs.evolve(refs, rule=np.where(proven, Rule.POINTER_LIKE, refs.rule))


def _with_views(refs: References, start: Mask, whole: Range) -> References:
    """The address of an instruction is taken in order to run it."""
    inside = (refs.target >= whole.start) & (refs.target < whole.end)
    taken = np.isin(refs.kind, (Kind.ADDRESS, Kind.IMMEDIATE_ADDRESS, Kind.POINTER)) & inside
    taken[taken] = start[refs.target[taken] - whole.start]
    return attrs.evolve(refs, view=np.where(taken, Seen.OPCODE, refs.view))
