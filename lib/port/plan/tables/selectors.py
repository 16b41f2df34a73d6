"""The type numbers in a fighter's code, and the host's jump tables that they will index."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

import attrs

from port.core.ranges import Range
from port.m68k.decode import Instruction
from port.m68k.forms import Access, Mode
from port.measure.discovery.graph import jump_targets
from port.measure.discovery.shapes import likeness, paths_of
from port.measure.ownership import Ownership
from port.measure.ownership.numbers import Numbers, Switch
from port.measure.rom import Rom
from port.plan.tables.model import Kind, Routes, Table, TypeNumber, TypeTable
from port.plan.tables.routes import code_of

if TYPE_CHECKING:
    from port.measure.match.run import EngineMatch

_ALIKE, _LEAD = 0.7, 0.2
_KINDS: dict[str, Kind] = {
    "long_pointer": "code_pointer",
    "word_offset": "code_offset",
    "branch_ladder": "ladder",
}


def study_types(
    ownership: Ownership, id: int, host: Rom, match: "Callable[[], EngineMatch]"
) -> tuple[tuple[TypeNumber, ...], tuple[TypeTable, ...]]:
    def is_own(address: int) -> bool:
        piece = ownership.at(address)
        return piece is not None and not piece.engine and id in piece.owners

    by_site = {jumps.site: jumps for jumps in host.survey.jump_tables}
    numbers: dict[tuple[int, int], TypeNumber] = {}
    wanted = set()
    for switch in ownership.switches:
        if is_own(switch.jumps.site):
            continue
        # Where one field indexes several tables, only a handler of its own says which is meant.
        if not (switch.alone or any(map(is_own, switch.handlers))):
            continue
        sites = defaultdict(list)
        for choice in switch.choices:
            if is_own(choice.at) and (switch.alone or is_own(choice.handler)):
                sites[choice.number, choice.handler].append(choice.at)
        if not sites:
            continue
        twin = by_site.get(_twin(match(), switch.jumps.site, by_site) or -1)
        wanted |= {twin} if twin else set()
        handlers = set(jump_targets(host.survey, twin)) if twin else set()
        for (number, handler), held in sites.items():
            numbers[switch.jumps.table, number] = TypeNumber(
                switch.jumps.table,
                number,
                handler,
                _twin(match(), handler, handlers),
                match().twin(handler).host,
                twin.table if twin else None,
                *_operands(match().donor, switch, number, held, is_own),
                switch.is_by_type,
            )
    switches = Numbers(host.survey).switches(wanted) if wanted else []
    tables = {switch.jumps.table: _table(host, switch) for switch in switches}
    return tuple(numbers[key] for key in sorted(numbers)), tuple(
        map(tables.__getitem__, sorted(tables))
    )


def _twin(match: "EngineMatch", address: int, candidates: Collection[int]) -> int | None:
    """The match loses code that a hack has displaced. Such code is known by its shape."""
    if (settled := match.twin(address).settled) is not None:
        return settled
    own, paths = paths_of(match.donor).shapes(address), paths_of(match.host)
    shapes = {at: paths.shapes(at) for at in candidates}
    ranked = sorted(((likeness(own, each), at) for at, each in shapes.items()), reverse=True)
    (best, at), (second, _) = [*ranked, (0, 0), (0, 0)][:2]
    guessed = at == match.twin(address).host
    clear = best > second if guessed else best >= _ALIKE and best - second >= _LEAD
    return at if clear and len(own) + len(shapes[at]) > 2 else None


def _operands(
    donor: Rom, switch: Switch, number: int, held: list[int], is_own: Callable[[int], bool]
) -> tuple[tuple[Range, ...], tuple[int, ...]]:
    code = code_of(donor)
    found = {}
    for at in (*held, *filter(is_own, _comparisons(donor, switch, number))):
        instruction = code.at(at)
        span = _operand(instruction, switch) if instruction else None
        agrees = span and donor.program.number(span.start, span.size, "opcode") == number
        found[at] = span if agrees else None
    return tuple(filter(None, found.values())), tuple(at for at in found if not found[at])


def _comparisons(donor: Rom, switch: Switch, number: int) -> Iterator[int]:
    """A fighter finds its own projectiles by their type."""
    follower = code_of(donor).follower
    for touch in follower.accesses.touching(switch.place):
        instruction = follower.graph.at(touch.address)
        compares = touch.access is Access.READ and instruction.name == "cmpi"
        if compares and instruction.operands[0].value == number:
            yield touch.address


def _operand(instruction: Instruction, switch: Switch) -> Range | None:
    """The byte that holds the number. One long often fills an object's whole header."""
    at, place = instruction.address, switch.place
    if instruction.name == "moveq":
        return Range(at + 1, at + 2)
    if instruction.operands[0].mode is not Mode.IMMEDIATE:
        return None
    end, to = at + 2 + max(instruction.size, 2), instruction.operands[-1]
    if place.is_field and to.mode in (Mode.INDIRECT, Mode.DISP):
        end -= to.value + instruction.size - place.at - place.size
    return Range(end - 1, end)


def _table(host: Rom, switch: Switch) -> TypeTable:
    jumps = switch.jumps
    kind = _KINDS.get(jumps.format, "value")
    size = jumps.stride if kind in ("ladder", "value") else 4 if kind == "code_pointer" else 2
    name = f"types_{jumps.table:06x}"
    shape = jumps.table, jumps.stride, size, kind, jumps.view
    table = Table(name, *shape, jumps.entries, jumps.entries, jumps.table)
    if kind == "value" or (kind == "code_offset" and jumps.relative_to != jumps.table):
        routes = Routes(stuck="its entries are neither addresses nor words counted from its start")
        table = attrs.evolve(table, kind="value", routes=routes)
    else:
        table = attrs.evolve(table, routes=code_of(host).routes(table))
    picks = {offset: number for number, offset in reversed(list(enumerate(switch.offsets)))}
    numbers = tuple(picks.get(entry * jumps.stride) for entry in range(len(switch.offsets)))
    return TypeTable(table, numbers, switch.handlers, jumps.bound in ("check", "mask"))
