"""Binaries and code entries, read and cut into the blocks that get a place."""

from collections.abc import Iterator, Mapping

import attrs

from port.core.errors import FormatError
from port.m68k.decode import decode
from port.m68k.forms import Access, Mode
from port.plan.config.material import BinaryEntry, CodeEntry
from port.plan.draft import Draft
from port.plan.material.objects import MAGIC, ElfRelocation, Object, Section, Symbol, read_object
from port.plan.model import Blocked
from port.rom.image import View

# In `Inputs.objects`, NAME + INCLUDED lists the files that the source read, one to a line.
INCLUDED = ".included"


@attrs.define(eq=False)
class SectionGroup:
    """Sections that stay together, under one claim."""

    purpose: str
    offsets: Mapping[int, int]  # by section
    size: int
    align: int
    is_code: bool  # holds something of the opcode view
    address: int | None = None


@attrs.define(eq=False)
class Unit:
    key: str
    name: str
    entry: BinaryEntry | CodeEntry
    object: Object
    views: Mapping[int, View]  # of each section that goes in the ROM
    blocks: list[SectionGroup]
    ram: Mapping[int, int]  # the address of each section that does not, once it has one

    def block_of(self, section: int) -> SectionGroup | None:
        return next((block for block in self.blocks if section in block.offsets), None)

    def address_of(self, section: int) -> int | None:
        if (block := self.block_of(section)) is None:
            return self.ram.get(section)
        return None if block.address is None else block.address + block.offsets[section]

    @property
    def exports(self) -> list[Symbol]:
        """Its global symbols, and its own name for its start."""
        found = [symbol for symbol in self.object.symbols if symbol.scope != "local"]
        if self.blocks and all(symbol.name != self.name for symbol in found):
            own = (s for s in self.object.symbols if s.name == self.name)
            start = Symbol(self.name, next(iter(self.blocks[0].offsets)))
            found.append(attrs.evolve(next(own, start), scope="global"))
        return found


def binary_unit(draft: Draft, name: str, entry: BinaryEntry, view: View) -> Unit:
    key, data = f"binaries.{name}", draft.file(entry.file).data
    if not data:
        raise FormatError(f"{entry.file} is empty", "Check the path.")
    section = Section(entry.file, data, len(data), entry.align, "data")
    end = Symbol(f"{name}_end", 0, len(data), "global")
    block = SectionGroup(key, {0: 0}, len(data), entry.align, view == "opcode")
    return Unit(key, name, entry, Object((section,), (end,)), {0: view}, [block], {})


def given_bytes(draft: Draft, entry: CodeEntry) -> bytes:
    return (entry.source or "").encode() if entry.file is None else draft.file(entry.file).data


def code_unit(draft: Draft, name: str, entry: CodeEntry) -> Unit | None:
    """None if it is source that nobody has assembled."""
    key, data = f"code.{name}", given_bytes(draft, entry)
    if data.startswith(MAGIC):
        if entry.defines:
            message = f"{entry.file} is already assembled, so defines would change nothing."
            raise Blocked("defines_unused", key, message, "Drop defines.")
    elif name in draft.objects:
        data = draft.objects[name]
        for path in draft.objects.get(name + INCLUDED, b"").decode().splitlines():
            draft.file(path)  # so that it is among the plan's hashed inputs
    else:
        return None
    found = read_object(data, entry.file or key)
    names = [section.name for section in found.sections if section.kind != "ram"]
    if unknown := [section for section in entry.views if section not in names]:
        message = f"views names {unknown[0]}, and its sections are {', '.join(names)}."
        raise Blocked("unknown_section", key, message, "Correct the name.")
    views = {
        index: entry.views.get(section.name) or _view_read_in(found, index)
        for index, section in enumerate(found.sections)
        if section.kind != "ram" and (section.size or _is_named(found, index))
    }
    return Unit(key, name, entry, found, views, list(_blocks(key, found, views)), {})


def needed_alignment(align: int) -> int:
    """Where an address is given. GNU as asks for 4 unbidden, and a 68000 needs only 2."""
    return 2 if align == 4 else align


def _is_named(found: Object, index: int) -> bool:
    used = (r.symbol for section in found.sections for r in section.relocations)
    return any(symbol.section == index for symbol in (*found.symbols, *used))


def _view_read_in(found: Object, index: int) -> View:
    """Code is fetched. So is data that nothing uses but pc-relative reads."""
    uses = [
        _is_relative_read(section, relocation)
        for section in found.sections
        for relocation in section.relocations
        if relocation.symbol.section == index
    ]
    return "opcode" if found.sections[index].kind == "code" or (uses and all(uses)) else "data"


def _is_relative_read(section: Section, relocation: ElfRelocation) -> bool:
    if section.kind != "code" or not relocation.relative or relocation.size == 4:
        return False
    word = relocation.offset & ~1
    for start in (word - 2, word - 4):  # a register list or a bit number may come between
        if (instruction := decode(section.data, start)) is None:
            continue
        for slot, operand in enumerate(instruction.operands):
            is_relative = operand.mode in (Mode.PC_DISP, Mode.PC_INDEX)
            if is_relative and start + instruction.extension(slot) == word:
                return operand.access is Access.READ
    return False


def _blocks(key: str, found: Object, views: Mapping[int, View]) -> Iterator[SectionGroup]:
    """The code, with all that it must reach; then the rest, which need not use encrypted space."""
    near = {index for index in views if views[index] == "opcode"}
    short = [
        {index, relocation.symbol.section}
        for index in views
        for relocation in found.sections[index].relocations
        if relocation.relative and relocation.size < 4 and relocation.symbol.section in views
    ]
    while joined := {i for pair in short if pair & near for i in pair if i is not None} - near:
        near |= joined
    far = set(views) - near
    if not all(any(found.sections[i].size for i in group) for group in (near, far)):
        near, far = near | far, set()
    for purpose, group in ((key, near), (f"{key}.data", far)):
        offsets, size = {}, 0
        for index in sorted(group, key=lambda i: (found.sections[i].kind != "code", i)):
            section = found.sections[index]
            offsets[index] = size + -size % section.align
            size = offsets[index] + section.size
        if size:
            align = max(found.sections[index].align for index in group)
            is_code = any(views[index] == "opcode" for index in group)
            yield SectionGroup(purpose, offsets, size, align, is_code)
