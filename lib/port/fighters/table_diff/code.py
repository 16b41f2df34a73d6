"""Compare two routines instruction by instruction, with their addresses blanked."""

from port.analysis.cfg import graph_of
from port.fighters.ownership import Ownership
from port.fighters.ownership.xref_graph import XrefGraph
from port.fighters.table_diff.pairs import Pair, Step
from port.m68k.decode import Instruction, Operand, decode
from port.m68k.forms import Access, Flow, Mode
from port.rom.image import View

_NEAR = (Mode.BRANCH8, Mode.BRANCH16)
_ADDRESSES = (Mode.SHORT, Mode.LONG, Mode.PC_DISP, Mode.PC_INDEX, *_NEAR)


def compare_code(old: Ownership, new: Ownership, start: Pair) -> Step:
    """Follow branches and jump tables. What is called or read is left as further pairs."""
    step, todo, seen = Step(), [(start.old, start.new)], set()
    in_engine = new.is_engine(start.new)
    while todo:
        a, b = todo.pop()
        if (a, b) in seen:
            continue
        seen.add((a, b))
        if new.is_engine(b) and not in_engine:
            step.pairs.append(Pair(a, b, None))
            continue
        x, y = _decode(old.xref_graph, a), _decode(new.xref_graph, b)
        if x is None or y is None:
            step.undecided(b)
            continue
        if (x.name, x.size, x.length) != (y.name, y.size, y.length):
            return step.differs(b)
        for p, q in zip(x.operands, y.operands, strict=True):
            if p._replace(value=0) != q._replace(value=0):
                return step.differs(b)
            if q.mode in _NEAR and y.flow is not Flow.CALL:
                todo.append((p.value, q.value))
            elif q.mode in _ADDRESSES:
                if (q.mode, q.access) != (Mode.PC_INDEX, Access.GOTO):
                    step.pairs.append(_pair(new.xref_graph, p, q))
            elif p.value != q.value:
                if q.mode is not Mode.IMMEDIATE or y.size != 4:
                    return step.differs(b)
                step.pairs.append(_pair(new.xref_graph, p, q)._replace(guessed=True))
            elif q.mode is Mode.IMMEDIATE and _names(new.xref_graph, y, q.value):
                step.pairs.append(_pair(new.xref_graph, p, q))
        if y.flow in (Flow.JUMP, Flow.CALL):
            cases = _cases(old.xref_graph, x), _cases(new.xref_graph, y)
            computed = y.operands[0].mode in (Mode.PC_INDEX, Mode.INDEX)
            lost = computed and not cases[1] and b in new.xref_graph.survey.unresolved
            if lost or len(cases[0]) != len(cases[1]):
                step.undecided(b)
            else:
                todo += zip(*cases, strict=True)
        ends = a + x.length, b + y.length
        ours, theirs = _resumes(old.xref_graph, x), _resumes(new.xref_graph, y)
        if ours is not None or theirs is not None:
            ours, theirs = ours or ends[0], theirs or ends[1]
            sides = (old.xref_graph, ends[0], ours), (new.xref_graph, ends[1], theirs)
            if len({t.program.read(at, to - at, "data") for t, at, to in sides if to > at}) > 1:
                step.undecided(b)  # the data after the call may hold addresses
            todo.append((ours, theirs))
    return step


def _decode(xref_graph: XrefGraph, address: int) -> Instruction | None:
    return (
        None
        if address % 2
        else decode(xref_graph.program.opcodes, address, xref_graph.program.base)
    )


def _resumes(xref_graph: XrefGraph, instruction: Instruction) -> int | None:
    """Where execution goes on, if it does. A call may come back after some data."""
    graph, at = graph_of(xref_graph.survey), instruction.address
    end = at + instruction.length
    if at not in graph.starts:
        is_call = instruction.flow is Flow.CALL
        return (
            end if (xref_graph.is_code(end) if is_call else instruction.flow < Flow.JUMP) else None
        )
    if not graph.falls_through(at):
        return None
    skips = instruction.flow is Flow.CALL and graph.after(at) is None
    following = xref_graph.survey.starts[graph.row(at) + 1 :][:1].tolist()
    return following[0] if skips and following else end


def _names(xref_graph: XrefGraph, instruction: Instruction, target: int) -> bool:
    edges = xref_graph.leaving(instruction.address, instruction.address + 1)
    return any(edge.target == target for edge in edges)


def _pair(xref_graph: XrefGraph, p: Operand, q: Operand) -> Pair:
    view: View | None = "data"
    if q.access is Access.GOTO:
        view = None
    elif q.mode in (Mode.PC_DISP, Mode.PC_INDEX) and q.access is not Access.ADDRESS:
        view = "opcode"
    elif q.value in xref_graph.ends:
        view = None
    return Pair(p.value, q.value, view)


def _cases(xref_graph: XrefGraph, instruction: Instruction) -> list[int]:
    """Where a dispatch leads, in the order of its table. An id table's rows are compared apart."""
    edges = xref_graph.leaving(instruction.address, instruction.address + 1)
    return [
        e.target
        for e in sorted(edges, key=lambda e: (e.operand, e.target))
        if e.runs and not e.direct
    ]
