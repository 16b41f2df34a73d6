"""Free lists of objects. The code that puts an object on one says which pool it serves."""

from collections.abc import Iterator

from port.analysis.cfg import Graph
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Accesses, Place
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Mode

_NEAR = 4  # instructions between the load of a list's pointer and its use
_THROUGH = (Mode.INDIRECT, Mode.POSTINC, Mode.PREDEC)


def listed(graph: Graph, accesses: Accesses, load: Instruction) -> list[tuple[int, int]]:
    """For a `movea` from or through a variable: each store to that list, and its register."""
    source = load.operands[0]
    if (variable := accesses.variable(load.address, 0)) is not None:
        return list(_linked(graph, accesses, Place(False, variable, load.size)))
    if source.mode in _THROUGH:
        found = reaching_definitions(graph, load.address, source.register).only
        if found and found.instruction.name == "movea":
            variable = accesses.variable(found.at, 0)
            if variable is not None:
                return list(
                    _pushed(graph, accesses, Place(False, variable, found.instruction.size))
                )
    return []


def _linked(graph: Graph, accesses: Accesses, head: Place) -> Iterator[tuple[int, int]]:
    """Only where the head is also taken from an object's link. Any variable may hold a pointer."""
    moves = [graph.at(t.address) for t in accesses.exactly(head) if t.access is Access.WRITE]
    sources = [(move.address, move.operands[0]) for move in moves if move.name == "move"]
    links = (at for at, source in sources if source.mode in (Mode.INDIRECT, Mode.DISP))
    if any(_follows_load(graph, accesses, at, head) for at in links):
        yield from ((at, source.register) for at, source in sources if source.mode is Mode.AN)


def _follows_load(graph: Graph, accesses: Accesses, at: int, head: Place) -> bool:
    register = graph.at(at).operands[0].register
    return any(at in _after(graph, load, register) for load in _loads(graph, accesses, head))


def _pushed(graph: Graph, accesses: Accesses, pointer: Place) -> Iterator[tuple[int, int]]:
    for load in _loads(graph, accesses, pointer):
        register = load.operands[1].register
        for push in map(graph.at, _after(graph, load, register)):
            source, to = push.operands if push.name == "move" else (None, None)
            if source and to and source.mode is Mode.AN and to.mode in _THROUGH:
                yield from [(push.address, source.register)] * (to.register == register)


def _loads(graph: Graph, accesses: Accesses, place: Place) -> Iterator[Instruction]:
    found = (graph.at(touch.address) for touch in accesses.exactly(place) if touch.slot == 0)
    return (load for load in found if load.name == "movea")


def _after(graph: Graph, load: Instruction, register: int) -> list[int]:
    """The next few instructions, if `load` sets this register."""
    found, at = list[int](), load.address
    while load.operands[1].register == register and len(found) < _NEAR:
        if (after := graph.after(at)) is None:
            break
        found.append(at := after)
    return found
