"""Strides and lengths of pools, as the fighter's code assumes them."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import Start
from port.analysis.dataflow.linear import Linear, LinearForms
from port.analysis.layouts.model import Read
from port.analysis.layouts.struct_offsets import may_be_ram, ram_bases
from port.core.address import BUS_MASK, hex_address
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Mode
from port.study.fighter.model import Doubt, FieldSite
from port.study.fighter.ram_layout import LEAST_STRUCT, RamLayout

_ARITHMETIC = (
    *("mulu", "muls", "lsl", "asl", "rol", "lsr", "asr", "and", "andi", "neg"),
    *("add", "sub", "adda", "suba", "movea", "lea"),
)
STRIDE_NOTE = "It is the distance from one struct or row in RAM to the next"


class _Sum(NamedTuple):
    """An address in RAM with a scaled term."""

    at: int  # where it is formed
    form: Linear
    bases: set[int | None]


def pool_strides(
    ram: RamLayout, forms: LinearForms, code: Mapping[int, Instruction]
) -> Iterator[tuple[FieldSite, set[int]]]:
    """Each with the instructions that form its address. Only a multiplication is rewritten."""
    sums = [each for it in code.values() for each in _sums(ram, forms, it)]
    for at, form, bases in sums:
        if any(form.steps < other.form.steps for other in sums):
            continue  # it is a part of another
        starts = [base for base in bases if base is not None]
        kinds = frozenset((ram.locate(start) or [ram.kind_of(start)])[0] for start in starts)
        for term in form.terms.values():
            if (factor := abs(term.factor)) < LEAST_STRUCT:
                continue
            may_differ = bases and (ram.fields_move or any(map(ram.is_used_otherwise, starts)))
            if twin := ram.stride(factor, kinds) or (ram.guess(factor) if may_differ else None):
                last = code[max(term.scaled_by or form.steps)]
                alone = len(term.scaled_by) == 1 and last.name in ("mulu", "muls")
                holds = alone and (last.operands[0].mode, last.operands[0].value) == (
                    Mode.IMMEDIATE,
                    factor,
                )
                place = last.address, last.address + 2, 2 * holds
                site = FieldSite(
                    *place, factor, twin.host, twin.confidence, 0, False, note=STRIDE_NOTE
                )
                yield site, {at, *form.steps}


def _sums(ram: RamLayout, forms: LinearForms, it: Instruction) -> Iterator[_Sum]:
    layouts, graph = ram.layouts, ram.layouts.follower.graph
    if it.name not in _ARITHMETIC or (target := it.operands[-1]).mode > Mode.AN:
        return
    form, after = forms.result(it), it.address + it.length
    if all(abs(term.factor) == 1 for term in form.terms.values()) or after not in graph.starts:
        return
    if target.mode is Mode.AN:
        if may_be_ram(layouts, after, target.register):
            yield _Sum(
                it.address, form, _bases(ram, form) or ram_bases(layouts, after, target.register)
            )
        return
    start = Start(after, target.register)
    for use in sorted(
        layouts.indexes(Read(after, 0, 0, 2, "opcode", start, None)), key=lambda use: use.site
    ):
        operand = graph.at(use.at).operands[use.slot]
        if (
            use.scale
            and operand.mode <= Mode.INDEX
            and may_be_ram(layouts, use.at, operand.register)
        ):
            whole = form.times(use.scale).plus(forms.before(use.at, operand.register))
            yield _Sum(
                use.at, whole, _bases(ram, whole) or ram_bases(layouts, use.at, operand.register)
            )


def _bases(ram: RamLayout, form: Linear) -> set[int | None]:
    """The addresses in RAM that the sum starts from."""
    graph = ram.layouts.follower.graph
    taken = (at for at in form.steps if graph.at(at).name == "lea")
    if named := {ram.layouts.follower.accesses.variable(at, 0) for at in taken} - {None}:
        return {base for base in named if base and base in graph.program.ram}
    found = [form.constant]
    for term in form.terms.values():
        if term.operand and term.operand.mode is Mode.AN:
            bases = ram_bases(ram.layouts, term.at, term.operand.register)
            found += (base + form.constant for base in bases if base is not None)
        elif term.operand and term.operand.access is Access.ADDRESS:
            found.append(term.operand.value + form.constant)
    return {base & BUS_MASK for base in found if base & BUS_MASK in graph.program.ram}


def pool_lengths(
    ram: RamLayout, code: Mapping[int, Instruction], named: Collection[int]
) -> Iterator[Doubt]:
    """One for each pool that the fighter goes through, if the host's ends elsewhere.

    `named` are the addresses that the fighter names.
    """
    for kind, (size, host_size) in ram.pools.items():
        if kind not in named or kind in ram.layouts.structs:
            continue
        users = (at for at, it in code.items() if _moves_within(ram, it, kind))
        if (at := next(users, None)) is None or not (lengths := ram.lengths(kind)):
            continue
        ours, theirs = lengths
        start, end = ram.match.twin(kind).host, kind + ours * size
        if ours != theirs:
            why = f"has {ours} structs, and the host's has {theirs}"
        elif (
            end in named
            and start
            and ram.match.twin(end).host not in (None, start + ours * (host_size or size))
        ):
            why = f"ends at {hex_address(end)}, whose twin is not the end of the host's"
        else:
            continue
        message = f"It goes through the pool at {hex_address(kind)}, which {why}"
        yield Doubt("fields_apart", at, message, "Replace it with a hook that uses the host's end")


def _moves_within(ram: RamLayout, it: Instruction, kind: int) -> bool:
    """Does it index this pool, or step a register through it?"""
    bases = [o.register for o in it.operands if o.mode is Mode.INDEX]
    if it.name in ("adda", "suba") or (
        it.name == "lea" and it.operands[0].register == it.operands[1].register
    ):
        bases.append(it.operands[1].register)
    return any(kind in ram.kinds(it.address, register) for register in bases)
