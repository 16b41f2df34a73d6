"""Operand cross-references: the addresses and long constants in many instructions at once."""

import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Seen, Xrefs
from port.analysis.superset.sweep import DIRECT_MODES, Sweep, operand_addresses
from port.core.masks import Ints
from port.m68k.forms import Access, Flow, Mode
from port.m68k.table import among, table

_FORMS = np.zeros(len(Mode), dtype=np.int64)
_FORMS[[Mode.SHORT, Mode.PC_DISP, Mode.BRANCH16]] = Form.SHORT, Form.WORD_OFFSET, Form.WORD_OFFSET
_FORMS[[Mode.PC_INDEX, Mode.BRANCH8]] = Form.BYTE_OFFSET


def operand_references(sweep: Sweep, starts: Ints) -> Xrefs:
    """A row for each such operand of the instructions at the word indexes `starts`.

    Long immediates have the kind IMMEDIATE_ADDRESS; whether they are addresses is judged later.
    """
    return Xrefs.joined(_in_slot(sweep, starts, 0), _in_slot(sweep, starts, 1))


def _in_slot(sweep: Sweep, starts: Ints, slot: int) -> Xrefs:
    known, base = table(), sweep.program.base
    constant = (known.mode[slot] == Mode.IMMEDIATE) & (known.size == 4)
    wanted = among(known.mode[slot], (*DIRECT_MODES, Mode.PC_INDEX)) | constant
    at = starts[wanted.take(sweep.words.take(starts))]
    first = sweep.words.take(at)
    mode, access, flow = known.mode[slot][first], known.access[slot][first], known.flow[first]
    goes, indexed = access == Access.GOTO, mode == Mode.PC_INDEX
    kind = np.select(
        [
            indexed,
            mode == Mode.IMMEDIATE,
            goes & (flow == Flow.CALL),
            goes & (flow == Flow.JUMP),
            goes,
            access == Access.ADDRESS,
            access == Access.READ,
        ],
        [
            Kind.TABLE,
            Kind.IMMEDIATE_ADDRESS,
            Kind.CALL,
            Kind.JUMP,
            Kind.BRANCH,
            Kind.ADDRESS,
            Kind.READ,
        ],
        Kind.WRITE,
    )
    source = base + 2 * at
    origin = source + known.at[slot][first]
    operand = origin + np.select([mode == Mode.BRANCH8, indexed], [-1, 1], 0)
    touches = (access <= Access.MODIFY) & (mode != Mode.IMMEDIATE)
    listed = np.where(known.named("movem")[first], np.bitwise_count(sweep.words[at + 1]), 1)
    size = touches * known.size[first].astype(np.int64) * listed
    relative = (mode == Mode.PC_DISP) | indexed
    view = np.where(goes | (relative & touches), Seen.OPCODE, Seen.DATA)
    target = operand_addresses(sweep.words, base, at, slot)
    stored_in, rule = np.full(len(at), Seen.OPCODE), np.full(len(at), Rule.OPERAND)
    return Xrefs(source, target, kind, view, size, _FORMS[mode], operand, stored_in, origin, rule)
