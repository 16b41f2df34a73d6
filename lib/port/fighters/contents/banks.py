"""Follow a tile bank from a game's bank table to a sprite's Y word, and note the masks on the way.

That finds the usual masks. The bank may take other ways through memory, so the best verdict is
that no mask was seen.
"""

from collections.abc import Iterator
from typing import Literal

import attrs

from port.analysis.cfg import Graph, graph_of
from port.analysis.dataflow.def_use import Chains
from port.analysis.dataflow.forward_graph import SurveyedCode
from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start
from port.analysis.dataflow.liveness import Liveness
from port.analysis.dataflow.value_flow import THOROUGH
from port.analysis.field_accesses import Place, accesses_of
from port.analysis.rom import Rom
from port.core.address import Address
from port.fighters.discovery.run import known_game
from port.m68k.decode import Instruction, Operand
from port.m68k.forms import Access, Mode
from port.m68k.text import text

STOCK_BITS = 0x6000
_MOST_STEPS = 64  # changes of the value
_KEEPS_BITS = ("move", "or", "ori", "eor", "eori", "add", "addi", "addq", "sub", "subi", "subq")
_CARRIES = (How.NUMBER, How.STORED, How.ACCUMULATED, How.STEPPED, How.INDEXED, How.ADDED)
_Masks = tuple[tuple[Address, int, str], ...]  # each `and`: place, bits kept, text
_MEMORY = range(Mode.INDIRECT, Mode.LONG + 1)


@attrs.frozen
class BankPath:
    """From a read of the bank to where it is stored, or lost from sight."""

    read: Address
    end: Literal["stored", "lost"]
    masks: _Masks = ()
    field: int | None = None  # if it is stored in a struct, the offset


@attrs.frozen
class BankStore:
    """An instruction that puts a constant in the bank's field."""

    address: Address
    value: int  # as bits of the Y word
    operand: Address | None  # of its top byte; None for `clr`
    text: str


@attrs.frozen
class BankField:
    loads: tuple[BankPath, ...]  # from the table
    draws: tuple[BankPath, ...]  # from the field that those fill
    stores: tuple[BankStore, ...]


def bank_field_of(rom: Rom) -> BankField | None:
    return rom.once("bank_field", lambda: bank_field(rom))


def bank_field(rom: Rom) -> BankField | None:
    """None if the game declares no bank table."""
    game = known_game(rom)
    table = next((t for t in game.tables if t.name == game.bank_table), None) if game else None
    if table is None:
        return None
    readers = {t.reader for t in rom.survey.data_tables if t.address == table.address}
    graph = graph_of(rom.survey)
    chains = Chains(SurveyedCode(graph, Liveness(graph)), THOROUGH)
    reads = (graph.at(at) for at in sorted(readers or {table.reader or -1}) if at in graph.starts)
    loads = tuple(p for r in reads if len(r.operands) == 2 for p in _follow(graph, chains, r))
    draws, stores = list[BankPath](), []
    for offset in sorted({path.field for path in loads if path.field is not None}):
        for use in _uses(graph, offset):
            first, last = use.operands[0], use.operands[-1]
            if _is_field(first, offset) and last.mode is Mode.DN and use.name != "cmp":
                draws += _follow(graph, chains, use)
            elif _is_field(last, offset) and (store := _constant(use)):
                stores.append(store)
    return BankField(loads, tuple(draws), tuple(stores))


def _is_field(operand: Operand, offset: int) -> bool:
    return operand.mode is Mode.DISP and operand.value == offset and operand.register != 15


def _uses(graph: Graph, offset: int) -> Iterator[Instruction]:
    """Byte and word instructions that name this displacement."""
    places = Place(True, offset, 1), Place(True, offset, 2)
    touches = (touch for place in places for touch in accesses_of(graph.survey).exactly(place))
    return map(graph.at, sorted({touch.address for touch in touches}))


def _constant(use: Instruction) -> BankStore | None:
    if use.name == "clr":
        return BankStore(use.address, 0, None, text(use))
    if use.name != "move" or use.operands[0].mode is not Mode.IMMEDIATE:
        return None
    value = use.operands[0].value << 8 * (2 - use.size)
    return BankStore(use.address, value, use.address + 4 - use.size, text(use))


def _follow(graph: Graph, chains: Chains, read: Instruction) -> list[BankPath]:
    """One for each store that it gets to, and one if it is lost from sight."""
    shift = 8 * (read.size == 1)  # a byte holds the top half of the word
    queue: list[tuple[Start, _Masks]] = [(Start(read.address, VALUE_OF), ())]
    stored, is_lost = list[BankPath](), False
    for start, masks in queue:
        for use in chains.of(start):
            step, onward = graph.at(use.at), masks
            if step.name == "movem" and step.operands[1].mode in _MEMORY:
                stored.append(BankPath(read.address, "stored", masks))
            elif use.how is How.LOST or len(queue) > _MOST_STEPS:
                is_lost = True
            elif use.how not in _CARRIES:
                continue
            elif use.then is None:
                if (to := step.operands[-1]).mode in _MEMORY and to.access is not Access.READ:
                    field = to.value if to.mode is Mode.DISP else None
                    stored.append(BankPath(read.address, "stored", masks, field))
            elif step is read or use.how is How.STEPPED or _keeps_bits(step):
                if step.name in ("and", "andi") and step is not read:
                    kept = step.operands[0].value | (0xFF00 if step.size == 1 and not shift else 0)
                    onward = (*masks, (step.address, kept << shift & 0xFFFF, text(step)))
                if (entry := (use.then, tuple(dict.fromkeys(onward)))) not in queue:
                    queue.append(entry)
            elif step.name == "and":  # with a mask that is not known
                is_lost = True
    seen = tuple(dict.fromkeys(mask for _, masks in queue for mask in masks))
    lost = [BankPath(read.address, "lost", seen)] if is_lost or not stored else []
    return [*dict.fromkeys(stored), *lost]


def _keeps_bits(step: Instruction) -> bool:
    """Or masks them with a constant."""
    is_mask = step.name in ("and", "andi") and step.operands[0].mode is Mode.IMMEDIATE
    return is_mask or step.name in _KEEPS_BITS
