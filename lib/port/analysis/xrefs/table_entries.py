"""Cross-references outside instructions: jump table entries, vectors and declared pointers."""

from array import array
from collections.abc import Iterator

import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.seeds import vectors
from port.analysis.disassembly.tracer import INSIDE, START
from port.analysis.record_walk import Walk
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Seen, Xrefs
from port.core.address import BUS_MASK
from port.games.hints import Hints
from port.m68k.forms import Flow
from port.rom.image import View

Row = tuple[int, ...]
_SEEN = {"data": Seen.DATA, "opcode": Seen.OPCODE}
_POINTERS = {2: Form.SHORT, 4: Form.LONG}
_OFFSETS = {1: Form.BYTE_OFFSET, 2: Form.WORD_OFFSET, 4: Form.LONG_OFFSET}


def dispatched(explorer: Explorer) -> Xrefs:
    """In narrow columns, since tables can have millions of entries."""
    code, rows = explorer.code, []
    targets, operands, origins = array("i"), array("i"), array("i")
    for site, found in explorer.dispatcher.sites.items():
        source = code.sweep.address(site)
        kind = Kind.CALL if code.flow[site] == Flow.CALL else Kind.JUMP
        for leads_to, table, entries, size in found.edges:
            counted_from, form = leads_to, Form.IMPLIED
            if table and table.format.endswith("pointer"):
                form = _POINTERS.get(size, form)  # with no size, it is jumped to at an offset
            elif table:
                origin = table.table if table.relative_to is None else table.relative_to
                counted_from, form = [origin] * len(entries), _OFFSETS.get(size, form)
            stored_in = _SEEN[table.view] if table else Seen.OPCODE
            rule = Rule.JUMP_TABLE if table else Rule.REGISTER
            rows.append((len(leads_to), source, kind, Seen.OPCODE, 0, form, stored_in, rule))
            targets.extend(leads_to)
            operands.extend(entries if table else (source,))
            origins.extend(counted_from)
    counts, sources, *small = np.array(rows, dtype=np.int32).reshape(-1, 8).T
    kinds, views, sizes, forms, stored, rules = (c.astype(np.int8).repeat(counts) for c in small)
    columns = sources.repeat(counts), targets, kinds, views, sizes, forms, operands, stored
    return Xrefs(*map(np.asarray, (*columns, origins, rules)))


def given(explorer: Explorer, walk: Walk, hints: Hints) -> Iterator[Row]:
    """The pointers that the board, the plugin and the user vouch for."""
    program, tracer = explorer.code.program, explorer.tracer
    for link in walk.links:
        form = Form.LONG if link.origin is None else Form.WORD_OFFSET
        yield (
            link.operand, link.target, Kind.POINTER, _SEEN[link.target_view], 0, form,
            link.operand, _SEEN[link.view], link.origin or link.operand, Rule.DECLARED_POINTER,
        )  # fmt: skip
    found = []
    for at, view, target in vectors(program):
        followed = tracer.mark[(target - program.base) >> 1] == START and not target & 1
        if followed or at not in (*hints.pointers, *hints.not_pointers):
            found.append((at, view, target, Rule.VECTOR if followed else Rule.POINTER_LIKE))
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
