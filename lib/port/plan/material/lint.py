"""Lint linked code for faults that neither an assembler nor a linker sees."""

from collections.abc import Iterator, Mapping, Sequence

from port.analysis.cfg import graph_of
from port.analysis.operand_targets import operand_targets
from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding
from port.games.hints import Hints
from port.m68k.decode import Instruction, Operand
from port.m68k.forms import Access, Mode
from port.m68k.text import text
from port.plan.draft import Draft
from port.plan.material.execution_paths import Linked
from port.plan.material.names import Labels
from port.plan.material.objects import Section
from port.plan.material.own_tables import short_tables
from port.plan.material.units import Unit
from port.plan.material.views import certain_view
from port.rom.image import Image, Program, View

_FETCHED = (Mode.PC_DISP, Mode.PC_INDEX, Mode.BRANCH8, Mode.BRANCH16)
_INDEXED = (Mode.INDEX, Mode.PC_INDEX)
_WRITES = (Access.WRITE, Access.MODIFY)


def lint(
    draft: Draft, names: Labels, unit: Unit, linked: Mapping[int, bytes], surveyed: list[Linked]
) -> Iterator[Finding]:
    """Each code section is added to `surveyed`."""
    for index, data in linked.items():
        section, address = unit.object.sections[index], unit.address_of(index)
        if section.kind != "code" or address is None:
            continue
        marked = (s for s in unit.exports if s.section == index and not s.is_data)
        entries = {0, *(s.value for s in marked if s.value % 2 == 0 and s.value < len(data))}
        program = Program.plain(data + bytes(len(data) % 2), address)
        hints = Hints(tuple(address + at for at in sorted(entries)))
        alone = Rom(Image(unit.key, "raw", program, ""), hints=hints)
        survey = alone.survey
        code = list(map(graph_of(survey).at, survey.starts.tolist()))
        # Short fields that were given a value that the 68000 reads as negative.
        high = {
            address + field.offset
            for field in section.relocations
            if field.size == 2 and not field.relative
            and 0x8000 <= (names.known(field.symbol.name) or 0) + field.addend <= 0xFFFF
        }  # fmt: skip
        accesses = list(operand_targets(survey))
        loaded = (Mode.INDIRECT, Mode.DISP)
        jumps = [(i, to) for i, o, to in accesses if o.access is Access.GOTO and o.mode in loaded]
        surveyed.append(Linked(survey, frozenset(hints.entries), jumps))
        for instruction, operand, target in accesses:
            where = f"{section.name}+{instruction.address - address:#x}"
            said = f"`{text(instruction)}` at {where} ({hex_address(instruction.address)})"
            yield from _judge(draft, unit.key, said, instruction, operand, target)
        yield from _numbers_in_variables(draft, unit.key, section, address, code)
        for instruction in code if high else ():
            yield from _negative(unit.key, data, address, instruction, high)
        yield from short_tables(draft, unit.key, alone, code)
        for stop in survey.stops:
            if stop.reason == "illegal":
                message = f"It runs into no 68000 instruction at {section.name}+"
                yield Finding(
                    "not_68000",
                    "review",
                    unit.key,
                    f"{message}{stop.at - address:#x} ({hex_address(stop.at)}).",
                    "Assemble or compile it for the 68000, and keep data out of its path.",
                )


def _judge(
    draft: Draft, key: str, said: str, instruction: Instruction, operand: Operand, target: int
) -> Iterator[Finding]:
    goes, place = operand.access is Access.GOTO, hex_address(target)
    needs_even = goes or (instruction.size > 1 and instruction.name != "movep")
    if needs_even and target % 2 and operand.mode not in _INDEXED:
        message = f"{said} uses the odd address {place}, which raises an address error."
        yield Finding("odd_address", "blocker", key, message, "Align it with .even, or use bytes.")
    edits = draft.edits.under(Range(target, target + 1))
    if operand.access in _WRITES:
        if edits or draft.host.program.holds(target):
            owner = edits[0].purpose if edits else "the host's program"
            message = f"{said} writes to {place}, which is in ROM, in {owner}."
            remedy = "Put variables in .bss."
            yield Finding("writes_to_rom", "review", key, message, remedy)
        return
    view: View = "opcode" if goes or operand.mode in _FETCHED else "data"
    stored = certain_view(draft, Range(target, target + 1))
    if stored not in (None, view):
        remedy = {
            "data": "Read it pc-relatively, or move it to a section of its own, such as .rodata.",
            "opcode": 'Code needs a section marked "ax".'
            if goes
            else "Read it through an address register, or store it for the opcode view.",
        }[view]
        message = (
            f"{said} reads {place} in the {view} view, but that is stored for the {stored} view, "
            "so it gets noise."
        )
        yield Finding("wrong_view", "review", key, message, remedy)


def _numbers_in_variables(
    draft: Draft, key: str, section: Section, base: int, code: Sequence[Instruction]
) -> Iterator[Finding]:
    """RAM that the code names by number, where the planner chose to put an entry's variables."""
    chosen = {f"code.{name}" for name, entry in draft.config.code.items() if entry.ram is None}
    claims = [c for c in draft.claims.made if c.space == "ram" and c.purpose in chosen]
    labelled = {base + f.offset for f in section.relocations if not f.symbol.name.startswith("$")}
    for instruction in code if claims else ():
        if labelled.isdisjoint(instruction.address + n for n in range(instruction.length)):
            named = [o.value for o in instruction.operands if o.mode in (Mode.SHORT, Mode.LONG)]
            for claim in (c for c in claims if any(at in c.range for at in named)):
                message = f"`{text(instruction)}` uses {claim.range}, which {claim.purpose} has."
                remedy = f"Put that variable in .bss, or add ram = ADDRESS under [{claim.purpose}]."
                yield Finding("ram_overlaps", "blocker", key, message, remedy)


def _negative(
    key: str, data: bytes, base: int, instruction: Instruction, high: set[int]
) -> Iterator[Finding]:
    sites = high.intersection(range(instruction.address, instruction.address + instruction.length))
    words = {int.from_bytes(data[site - base : site - base + 2]) for site in sites}
    for operand in instruction.operands:
        if operand.mode is Mode.SHORT and operand.value & 0xFFFF in words:
            message = (
                f"The short address at {hex_address(instruction.address)} means "
                f"{hex_address(operand.value)} to the 68000, and its label is "
                f"{hex_address(operand.value & 0xFFFF)}."
            )
            yield Finding("out_of_reach", "blocker", key, message, "Use a long address.")
