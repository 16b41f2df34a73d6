"""Short addresses in word constants, which reach the first 32 KiB and the top of RAM."""

from collections.abc import Iterator

import numpy as np

from port.analysis.dataflow.forward_transfer import Start
from port.analysis.layouts.fates import Fates
from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Seen
from port.analysis.xrefs.pointer_score import ByteMap
from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.m68k.forms import Mode
from port.m68k.table import table

_LOWEST = 0x400  # smaller words are counts and offsets


def word_constants(byte_map: ByteMap, fates: Fates, starts: Ints) -> Iterator[tuple[int, ...]]:
    """Rows of `Xrefs`. `starts` are word indexes."""
    known, sweep, program = table(), byte_map.sweep, byte_map.sweep.program
    moves = known.named("move", "movea") & (known.mode[0] == Mode.IMMEDIATE) & (known.size == 2)
    at = starts[moves.take(sweep.words.take(starts))]
    loads = known.mode[1].take(sweep.words.take(at)) == Mode.AN
    targets = sweep.words.take(at + 1).astype(np.int16).astype(np.int64) & BUS_MASK
    inside = (targets >= max(program.base, _LOWEST)) & (targets < program.range.end)
    in_ram = (targets >= program.ram.start) & (targets < program.ram.end)
    # Something must lead to a routine, or to the bytes after one, that nothing else names.
    orphan = inside.copy()
    to = targets[inside] - program.base
    orphan[inside] = (byte_map.is_entry(to) | byte_map.follows_code(to)) & ~byte_map.named[to]
    chosen = np.flatnonzero(orphan | (loads & (inside | in_ram))).tolist()
    for row in chosen:
        site, source = at.item(row), sweep.address(at.item(row))
        register = known.register.item(1, sweep.words.item(site))
        used = loads[row] and fates.is_used_directly(Start(source + 4, register))
        if used or orphan[row]:
            rule = Rule.USED_AS_ADDRESS if used else Rule.LOOKALIKE
            what = Kind.IMMEDIATE_ADDRESS, Seen.DATA, 0, Form.SHORT
            yield source, targets.item(row), *what, source + 2, Seen.OPCODE, source + 2, rule
