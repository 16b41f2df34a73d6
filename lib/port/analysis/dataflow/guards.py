"""Range checks: the bound that a comparison and a branch put on a value."""

from typing import NamedTuple

from port.analysis.dataflow.reaching import FlowGraph
from port.m68k.decode import Operand

# After `cmp limit,x`: does the branch when taken mean x is small, and is the limit included?
_MEANINGS = {
    "bhi": (False, True), "bgt": (False, True), "bcc": (False, False), "bge": (False, False),
    "bls": (True, True), "ble": (True, True), "bcs": (True, False), "blt": (True, False),
}  # fmt: skip
_SIGNED = ("bgt", "bge", "ble", "blt")


class UpperBound(NamedTuple):
    test: int  # the comparison
    size: int
    limit: Operand
    included: bool
    signed: bool  # so the value may be negative


def upper_bound(graph: FlowGraph, branch: int, taken: bool, subject: Operand) -> UpperBound | None:
    """What `subject` lies below on this way out of `branch`."""
    name = graph.at(branch).name
    if name not in _MEANINGS or (test := graph.runs_into(branch)) is None:
        return None
    (small, included), instruction = _MEANINGS[name], graph.at(test)
    if instruction.name not in ("cmp", "cmpi", "cmpa"):
        return None
    limit, tested = instruction.operands
    if _same_place(limit, subject):  # `cmp x,limit` says the opposite
        limit, tested, small, included = tested, limit, not small, not included
    if small != taken or not _same_place(tested, subject):
        return None
    return UpperBound(test, instruction.size, limit, included, name in _SIGNED)


def _same_place(a: Operand, b: Operand) -> bool:
    return a.mode is b.mode and a[2:] == b[2:]
