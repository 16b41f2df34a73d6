"""Cross-references from the bytes that a build wrote. A merged hack has its own survey."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from port.analysis.superset.longs import longs_into
from port.core.address import BUS_MASK
from port.core.ranges import Range, merged
from port.m68k.decode import Instruction, decode, signed
from port.m68k.forms import Access, Mode
from port.plan.draft import Draft
from port.plan.model import Edit
from port.plan.owner import Owner, OwnerKind
from port.plan.step_notes import WrittenField

_LONGEST = 10  # bytes of an instruction
_ABSOLUTE = {Mode.LONG: 4, Mode.SHORT: 2}
_RELATIVE = (Mode.PC_DISP, Mode.PC_INDEX, Mode.BRANCH8, Mode.BRANCH16)
_LOADS = ("movea", 4)  # the one instruction whose constant is surely an address


class WrittenXref(NamedTuple):
    owner: Owner  # of the bytes that hold it
    at: int
    target: int
    # noted: a step said so. lookalike: a long of the porter's that has such a value.
    found: Literal["noted", "jump", "operand", "lookalike"]
    link: WrittenField | None = None  # the field, if the kernel wrote it and may change it


def written_references(draft: Draft) -> list[WrittenXref]:
    """Those that lead into something abandoned. One for each place and target."""
    places = merged(
        span for place in draft.abandoned for span in (place.span, place.dead) if span is not None
    )
    own = [edit for edit in draft.edits if not edit.owner.is_generated]
    stubs = [edit for edit in draft.edits if edit.owner.is_stub]
    every = (
        *(found for edit in own for found in _lookalikes(draft, edit, places)),
        *(found for edit in (*own, *stubs) for found in _operands(draft, edit)),
        *_noted(draft),
    )
    wanted = (each for each in every if any(each.target in span for span in places))
    return list({(each.at, each.target): each for each in wanted}.values())


def _target(draft: Draft, link: WrittenField) -> int:
    value = signed(int.from_bytes(draft.read(link.address, link.size, link.view)), link.size)
    return (value + (link.origin or 0)) & BUS_MASK


def _noted(draft: Draft) -> Iterator[WrittenXref]:
    for link in draft.links:
        # The last byte tells whose it is now, since a patch may lie over it.
        last = link.address + link.size - 1
        for edit in draft.edits.under(Range(last, last + 1)):
            if edit.owner.kind is not OwnerKind.MERGE:
                field = link if edit.owner.is_generated else None
                yield WrittenXref(edit.owner, link.address, _target(draft, link), "noted", field)


def _lookalikes(draft: Draft, edit: Edit, places: tuple[Range, ...]) -> Iterator[WrittenXref]:
    """With a word on each side, since a patch may be half of a pointer."""
    whole = draft.host.program.range
    start = max((edit.address & ~1) - 2, whole.start)
    end = min(((edit.range.end + 1) & ~1) + 2, whole.end & ~1)
    words, targets = longs_into(draft.read(start, end - start, edit.view), places)
    for word, target in zip(words.tolist(), targets.tolist(), strict=True):
        yield WrittenXref(edit.owner, start + 2 * word, target, "lookalike")


def _operands(draft: Draft, edit: Edit) -> Iterator[WrittenXref]:
    is_stub = edit.owner.is_stub
    for instruction in _instructions(draft, edit):
        for slot, operand in enumerate(instruction.operands):
            size = _ABSOLUTE.get(operand.mode)
            if operand.mode is Mode.IMMEDIATE and (instruction.name, instruction.size) == _LOADS:
                size = 4
            if size is None and (is_stub or operand.mode not in _RELATIVE):
                continue
            at = instruction.address + instruction.extension(slot)
            if at >= edit.range.end or at + (size or 2) <= edit.address:
                continue
            yield WrittenXref(
                edit.owner,
                at,
                operand.value & BUS_MASK,
                "jump" if operand.access is Access.GOTO else "operand",
                WrittenField(at, "opcode", size) if is_stub and size else None,
            )


def _instructions(draft: Draft, edit: Edit) -> Iterator[Instruction]:
    """A patch may start inside an instruction of the host."""
    program, start = draft.host.program, edit.address & ~1
    is_code = edit.view == "opcode"
    if not edit.owner.is_stub and not any(start in run for run in draft.seatable):
        survey = draft.base.survey
        if survey.code[start - program.base]:  # where nothing is encrypted, the view says nothing
            index = int(survey.starts.searchsorted(start, "right")) - 1
            start, is_code = survey.starts.item(index), True
    if not is_code:
        return
    end = min(edit.range.end + _LONGEST, program.range.end)
    code, at = draft.read(start, end - start, "opcode"), start
    while at < edit.range.end:
        if instruction := decode(code, at, start):
            yield instruction
        at += instruction.length if instruction else 2
