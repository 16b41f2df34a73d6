"""Cross-references outside instructions: jump table entries, vectors and declared pointers."""

from array import array
from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.tracer import INSIDE, START
from port.analysis.record_walk import Walk
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Seen, Xrefs
from port.analysis.vectors import vectors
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
        kind = Kind.CALL if code.flow[site] == Flow.CALL and code.target[site] < 0 else Kind.JUMP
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


def given(explorer: Explorer, walk: Walk, hints: Hints) -> Xrefs:
    """The pointers that the board, the plugin and the user vouch for."""
    return Xrefs.joined(_declared(walk), Xrefs.of(_vectors_and_hints(explorer, hints)))


def _declared(walk: Walk) -> Xrefs:
    links = walk.links
    at = np.array([link.operand for link in links], np.int64)
    target = np.array([link.target for link in links], np.int64)
    origin = np.array([-1 if link.origin is None else link.origin for link in links], np.int64)
    return attrs.evolve(
        Xrefs.of_longs(at, target, Seen.DATA, Rule.DECLARED_POINTER),
        view=np.array([link.target_view == "opcode" for link in links], np.int64),
        form=np.where(origin < 0, Form.LONG, Form.WORD_OFFSET),
        operand_view=np.array([link.view == "opcode" for link in links], np.int64),
        origin=np.where(origin < 0, at, origin),
    )


def _vectors_and_hints(explorer: Explorer, hints: Hints) -> Iterator[Row]:
    program, tracer = explorer.code.program, explorer.tracer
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
        # Operands are judged apart.
        if tracer.mark[(at - program.base) >> 1] not in (START, INSIDE):
            yield at, target, Kind.POINTER, Seen.DATA, 0, Form.LONG, at, _SEEN[view], at, rule
