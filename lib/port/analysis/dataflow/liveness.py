"""Can a register still be read? Dropping those that cannot keeps each walk short."""

from port.analysis.cfg import Graph
from port.m68k.decode import SP
from port.m68k.forms import Access, Flow, Mode

_MOST_STEPS = 300
_MOST_DEPTH = 4
_PROLOGUE = ("link", "lea", "subq", "move", "movem")  # when they name a6 or the stack pointer


class Liveness:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known: dict[tuple[int, int, bool], bool] = {}

    def is_live(self, address: int, register: int) -> bool:
        """May it be read from here on, or handed back to a caller?"""
        known = self._known.get((address, register, False))
        return self._search(address, register, 0) if known is None else known

    def is_argument(self, entry: int, register: int) -> bool:
        """May the routine read it, other than to save it?"""
        return self._search(entry, register, 1)

    def _search(self, start: int, register: int, depth: int) -> bool:
        graph, known, inside = self._graph, self._known, depth > 0
        queue, came_from = [start], {start: start}
        for at in queue:
            verdict = known.get((at, register, inside))
            if verdict is None and len(queue) > _MOST_STEPS and inside:
                known[start, register, inside] = False  # a routine reads its arguments early
                return False
            if verdict is None:
                verdict = len(queue) > _MOST_STEPS or self._verdict(at, register, depth)
            if verdict:
                while at != start:
                    known[at, register, inside], at = True, came_from[at]
                known[start, register, inside] = True
                return True
            if verdict is None:
                for to in graph.successors(at):
                    if to not in came_from:
                        came_from[to] = at
                        queue.append(to)
        known.update(((at, register, inside), False) for at in queue)
        return False

    def _saves(self, at: int) -> bool:
        """Is this push one of registers for safe keeping, and not of an argument?"""
        graph = self._graph
        if graph.at(at).name == "movem":
            return True
        before = graph.routine(at)
        while (
            before < at and graph.at(before).name in _PROLOGUE and graph.registers(before)[0] >> 14
        ):
            if (after := graph.after(before)) is None:
                break
            before = after
        return before == at and graph.at(at).size == 4

    def _verdict(self, at: int, register: int, depth: int) -> bool | None:
        """True if the instruction reads it, False if it ends its life, and otherwise None."""
        graph = self._graph
        instruction = graph.at(at)
        if graph.registers(at)[0] >> register & 1:
            *sources, last = instruction.operands
            if depth and last.register == SP and self._saves(at):
                return None
            replaced = last.access is Access.WRITE and (
                last.mode <= Mode.AN or last.mode is Mode.LIST
            )
            return not replaced or any(
                (source.mode <= Mode.INDEX and source.register == register)
                or (source.index_size and source.index_register == register)
                for source in sources
            )
        if instruction.flow is Flow.RETURN:
            return not depth
        if instruction.flow is Flow.CALL:
            named, changed = graph.effect_of_call(at)
            entries = graph.targets.get(at, ()) if named >> register & 1 else ()
            if depth < _MOST_DEPTH and any(self._search(e, register, depth + 1) for e in entries):
                return True
            if changed >> register & 1:
                return False
        return None
