"""Index ranges: the stride and limit of an index register, from its linear form on each path."""

from math import gcd
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.linear import Linear, LinearForms, Term
from port.analysis.dataflow.reaching import reaching_definitions
from port.m68k.forms import Mode

_MOST_STEPS = 200  # of all the walks for one question
_SIGNED = ("asr", "muls", "divs")


class Spread(NamedTuple):
    """Multiples of `stride`, up to `most` if a mask or constants bound them."""

    stride: int = 1
    most: int | None = None
    signed: bool = False  # it may be negative


def spread(graph: Graph, at: int, register: int, entering_past: int | None = None) -> Spread:
    """`entering_past` is a loop's closing branch, which is left out of the ways to `at`."""
    forms = graph.survey.derived(LinearForms, lambda: LinearForms(graph, graph.starts, strict=True))
    without = None if entering_past is None else entering_past.__eq__
    queue, found, steps = [(at, register, 1)], list[Spread](), 0
    for address, held, factor in queue:
        reaching = reaching_definitions(graph, address, held, without=without)
        if (steps := steps + reaching.steps) > _MOST_STEPS or not reaching.is_complete:
            found.append(Spread(factor))
        for definition in reaching.definitions if steps <= _MOST_STEPS else ():
            form = (forms.defined(definition) or Linear({0: Term(1, at, None)})).times(factor)
            # Registers whose paths part here are followed in turn.
            onward = [t for t in form.terms.values() if t.operand and t.operand.mode <= Mode.AN]
            trails = {(t.at, t.operand.register, abs(t.factor)) for t in onward if t.operand}
            queue += sorted(trails.difference(queue))
            found.append(_own(graph, form, onward))
    mosts = [each.most for each in found if each.most is not None]
    most = max(mosts) if found and len(mosts) == len(found) else None
    return Spread(gcd(*(each.stride for each in found)), most, any(each.signed for each in found))


def _own(graph: Graph, form: Linear, onward: list[Term]) -> Spread:
    """What a form adds to the terms that are followed further."""
    terms = [term for term in form.terms.values() if term not in onward]
    is_open = len(onward) > (not terms and not form.constant) or any(t.factor < 0 for t in onward)
    is_open = is_open or any(term.most is None or term.factor < 0 for term in terms)
    signed = form.constant < 0 or any(term.factor < 0 for term in form.terms.values())
    signed |= any(graph.at(term.at).name in _SIGNED for term in terms if not term.operand)
    signed |= (is_open or bool(onward)) and any(graph.at(at).name == "ext" for at in form.steps)
    most = form.constant + sum(term.factor * (term.most or 0) for term in terms)
    return Spread(gcd(form.constant, *(t.factor for t in terms)), None if is_open else most, signed)
