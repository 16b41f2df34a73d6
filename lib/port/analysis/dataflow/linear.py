"""Linear forms: a register's value as a constant plus multiples of values that are not known."""

from collections.abc import Container, Hashable, Mapping
from math import gcd
from typing import NamedTuple

from port.analysis.cfg import Graph
from port.analysis.dataflow.reaching import Definition, reaching_definitions, register_operand
from port.m68k.decode import Instruction, Operand, signed
from port.m68k.effects import ADDS, SUBTRACTS
from port.m68k.forms import Access, Flow, Mode

LITERAL = (Mode.IMMEDIATE, Mode.QUICK)
_BUS = 0xFFFFFE  # a mask that keeps these bits keeps an address
_MOST_DEPTH = 40


class Term(NamedTuple):
    """`factor` times an operand of the instruction `at`, or times its result if there is none."""

    factor: int
    at: int
    operand: Operand | None
    scaled_by: tuple[int, ...] = ()  # the instructions that make up the factor
    most: int | None = None  # that a mask leaves, without the factor


class Linear(NamedTuple):
    terms: Mapping[Hashable, Term]
    constant: int = 0
    steps: frozenset[int] = frozenset()  # the instructions that work it out

    def plus(self, other: "Linear") -> "Linear":
        terms = dict(self.terms)
        for key, term in other.terms.items():
            if same := terms.get(key):
                scaled_by = (*same.scaled_by, *term.scaled_by, term.at)
                term = term._replace(factor=same.factor + term.factor, scaled_by=scaled_by)
            terms[key] = term
        left = {key: term for key, term in terms.items() if term.factor}
        return Linear(left, self.constant + other.constant, self.steps | other.steps)

    def times(self, factor: int, at: int | None = None, divisor: int = 1) -> "Linear":
        by = () if at is None else (at,)
        terms = {
            key: t._replace(factor=t.factor * factor // divisor, scaled_by=t.scaled_by + by)
            for key, t in self.terms.items()
        }
        return Linear(terms, self.constant * factor // divisor, self.steps)


class LinearForms:
    """Only the instructions in `code` are evaluated. Operand sizes and overflow are ignored."""

    def __init__(self, graph: Graph, code: Container[int], *, strict: bool = False) -> None:
        """Unless `strict`, like operands hold like values, and a rotation is a shift."""
        self._graph, self._code, self._strict = graph, code, strict
        self._results: dict[int, Linear] = {}
        self._depth = 0

    def before(self, at: int, register: int) -> Linear:
        found = reaching_definitions(self._graph, at, register)
        if (only := found.only) and (form := self.defined(only)):
            return form
        key = register, *sorted(each.at for each in found.definitions)
        return Linear({key: Term(1, at, register_operand(register))})

    def defined(self, definition: Definition) -> Linear | None:
        """None if the register is not the instruction's last operand, as after a call."""
        at, it, register = definition[:3]
        if at not in self._code or it.flow is not Flow.NEXT or not it.operands:
            return None
        to = it.operands[-1]
        return self.result(it) if to.mode <= Mode.AN and to.register == register else None

    def result(self, it: Instruction) -> Linear:
        """What the instruction leaves in the register that is its last operand."""
        if it.address not in self._results:
            self._results[it.address] = opaque = Linear({it.address: Term(1, it.address, None)})
            self._depth += 1
            found = (self._depth < _MOST_DEPTH and self._evaluate(it)) or opaque
            self._depth -= 1
            self._results[it.address] = found._replace(steps=found.steps | {it.address})
        return self._results[it.address]

    def value(self, it: Instruction, slot: int) -> Linear:
        operand = it.operands[slot]
        if operand.mode <= Mode.AN:
            return self.before(it.address, operand.register)
        if operand.mode in LITERAL:
            quick = operand.mode is Mode.QUICK
            return Linear({}, operand.value if quick else signed(operand.value, it.size))
        if operand.access is Access.ADDRESS and operand.mode <= Mode.INDEX:
            return self.address(it, slot)
        is_own = self._strict or operand.mode in (Mode.POSTINC, Mode.PREDEC)
        key = it.address if is_own else (operand, it.size)
        return Linear({key: Term(1, it.address, operand)})

    def address(self, it: Instruction, slot: int) -> Linear:
        """Of an operand with a base register."""
        operand = it.operands[slot]
        found = self.before(it.address, operand.register).plus(Linear({}, operand.value))
        if operand.index_size:
            return found.plus(self.before(it.address, operand.index_register))
        return found

    def _evaluate(self, it: Instruction) -> Linear | None:
        name, at, source = it.name, it.address, it.operands[0]
        if name in ("move", "movea", "moveq", "lea", "ext"):
            return self.value(it, 0)
        if name == "clr":
            return Linear({})
        if name == "neg":
            return self.value(it, 0).times(-1)
        if name in (*ADDS, *SUBTRACTS):
            return self.value(it, 1).plus(self.value(it, 0).times(1 if name in ADDS else -1))
        if name == "or" and source.mode <= Mode.AN:  # it keeps the low bits that both have clear
            parts = self.value(it, 0), self.value(it, 1)
            factors = (
                n for p in parts for n in (p.constant, *(t.factor for t in p.terms.values()))
            )
            return Linear({at: Term((common := gcd(*factors)) & -common or 1, at, None)})
        if name in ("mulu", "muls"):
            for slot in (0, 1):
                if not (factor := self.value(it, slot)).terms:
                    return self.value(it, 1 - slot).times(factor.constant, at)
        if source.mode not in LITERAL:
            return None
        if name in ("lsl", "asl") or (name == "rol" and not self._strict):
            return self.value(it, 1).times(1 << source.value, at)
        if name in ("lsr", "asr"):
            old, divisor = self.value(it, 1), 1 << source.value
            exact = not any(term.factor % divisor for term in old.terms.values())
            return old.times(1, at, divisor) if exact else None
        if name in ("and", "andi"):
            old, lowest = self.value(it, 1), source.value & -source.value
            if source.value & _BUS == _BUS:
                return old
            return Linear(
                {at: Term(lowest, at, None, (at,), source.value // (lowest or 1))}, 0, old.steps
            )
        return None
