"""Find the loops that copy the id as part of a block, which no operand names."""

from collections.abc import Iterator

import numpy as np

from port.analysis.cfg import Graph
from port.analysis.dataflow.forward_transfer import Start
from port.analysis.dataflow.index_ranges import spread
from port.analysis.dataflow.loops import Loop, loop_around, loop_bodies
from port.analysis.field_accesses import Touch
from port.core import masks
from port.core.address import BUS_MASK
from port.fighters.numbers.flow import Follower
from port.fighters.numbers.places import Wanted
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_FARTHEST = 0x10000
_STRUCT = 0x400  # bytes before the id from which a loop of unknown length may get to it


def block_copies(follower: Follower, ids: list[int], wanted: Wanted) -> Iterator[Touch]:
    """`ids` are the addresses of the id fields."""
    graph = follower.graph
    for it in map(graph.at, filter(wanted, _copying_reads(graph)) if ids else ()):
        if (loop := loop_around(graph, it.address)) and _gets_to(follower, loop, it, ids, ()):
            # A shared routine gets its count from the caller that gives it the address.
            ways: list[tuple[int, ...]] = [(call,) for call in graph.callers(it.address)] or [()]
            if any(_gets_to(follower, loop, it, ids, calls) for calls in ways):
                yield Touch(it.address, 0, it.size, Access.READ)


def _copying_reads(graph: Graph) -> list[int]:
    """Reads in a loop that moves on both where it reads and where it writes."""
    bodies = [np.arange(body.start, body.stop) for body in loop_bodies(graph)]
    if not bodies:
        return []
    rows, sizes, known = np.concatenate(bodies), np.array(list(map(len, bodies))), table()
    firsts, words = sizes.cumsum() - sizes, graph.opcodes[rows]
    changed = np.bitwise_or.reduceat(graph.effects.defined[rows], firsts).repeat(sizes)
    reads, writes = (
        known.named("move", "movem")[words]
        & (mode >= Mode.INDIRECT)
        & (mode <= Mode.INDEX)
        & (register != SP)
        & ((changed >> register.clip(0, SP) & 1 == 1) | (mode == Mode.INDEX))
        for mode, register in ((known.mode[n][words], known.register[n][words]) for n in (0, 1))
    )
    reads &= np.logical_or.reduceat(writes, firsts).repeat(sizes)
    return list(masks.distinct(graph.survey.starts[rows[reads]]).tolist())


def _gets_to(
    follower: Follower, loop: Loop, read: Instruction, ids: list[int], calls: tuple[int, ...]
) -> bool:
    head, source = loop.body[0].address, read.operands[0]

    def constants(register: int) -> list[int]:
        found = follower.origins.of(head, register, calls)
        return [each.value for each in found if each.kind == "constant" and not each.loose]

    def changes(at: int) -> int:
        return follower.graph.registers(at)[1] >> source.index_register & 1

    distances = [id - (start & BUS_MASK) for start in constants(source.register) for id in ids]
    if not (distances := [distance for distance in distances if abs(distance) < _FARTHEST]):
        return False
    given = constants(loop.register) if calls and loop.register is not None else []
    count = max(given, default=loop.most)
    for use in (
        u for u in follower.values.uses(Start(head, source.register)) if u.site == (read.address, 0)
    ):
        rounds, step = loop.rounds(count), use.stride
        last = (rounds - 1) * step if rounds else _STRUCT
        if source.index_size:
            if not (step or any(changes(it.address) for it in loop.body)):
                continue
            most = spread(follower.graph, use.at, source.index_register).most
            most = count if source.index_register == loop.register else most
            last, step = _STRUCT if most is None else most, 1
        firsts = range(0, last + 1, step) if step else range(0)
        places = {use.offset + (-n if use.down else n) + b for n in firsts for b in range(use.size)}
        if not places.isdisjoint(distances):
            return True
    return False
