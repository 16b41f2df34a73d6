"""Variables reached through a register that holds one address throughout, as A5 does on CPS-2."""

import numpy as np

from port.core.address import BUS_MASK
from port.core.masks import Ints
from port.m68k.forms import Access, Mode
from port.m68k.table import table
from port.measure.survey.model import Form, Kind, References, Seen
from port.measure.survey.rules import Rule
from port.measure.survey.sweep import Sweep, operand_addresses

_BASES = (12, 13, 14)  # a4, a5, a6
_MOST_BORROWERS = 0.1  # the share of the routines using the register that may load it otherwise
_MOST_UNEXPLAINED = 0.005  # and that may seem never to put it back
_KINDS = np.array([0, Kind.READ, Kind.WRITE, Kind.WRITE, Kind.ADDRESS, Kind.CALL])  # by Access


def global_references(sweep: Sweep, starts: Ints, functions: Ints) -> References:
    """`starts` and `functions` are word indexes."""
    routine = np.searchsorted(functions, starts, side="right")
    parts = [_through(sweep, starts, routine, register) for register in _BASES]
    return References.joined(*parts)


def _through(sweep: Sweep, starts: Ints, routine: Ints, register: int) -> References:
    known, words, nothing = table(), sweep.words.take(starts), References.of(())
    writes = known.writes.take(words) >> register & 1 == 1
    if not writes.any():
        return nothing
    modes = known.mode[0].take(words[writes])
    loads = known.named("lea")[words[writes]] & np.isin(
        modes, (Mode.SHORT, Mode.LONG, Mode.PC_DISP)
    )
    loads |= known.named("movea")[words[writes]] & (modes == Mode.IMMEDIATE)
    loads &= (modes != Mode.IMMEDIATE) | (known.size[words[writes]] == 4)
    if not loads.any():
        return nothing
    values = np.full(len(loads), -1)
    values[loads] = operand_addresses(sweep.words, sweep.program.base, starts[writes][loads], 0)
    candidates, counts = np.unique(values[loads], return_counts=True)
    base = int(candidates[counts.argmax()])
    pops = (modes == Mode.POSTINC) & (known.register[0][words[writes]] == 15)
    borrowers = np.unique(routine[writes][(values != base) & ~pops])

    based = (known.mode == Mode.DISP) & (known.register == register)
    users = np.unique(routine[based.any(axis=0).take(words)])
    # A routine that changes it for good, as in walking a list, shows that it is no fixed base.
    lists = known.mode[1].take(words) == Mode.LIST
    lists[lists] = sweep.words[starts[lists] + 1] >> register & 1 == 1
    restorers = np.concatenate([routine[writes][pops], routine[lists]])
    settles = np.flatnonzero(np.diff(routine[writes], append=-1))  # each routine's last write
    restorers = np.concatenate([restorers, routine[writes][settles[values[settles] == base]]])
    for_good = len(np.setdiff1d(borrowers, restorers))
    if len(borrowers) > _MOST_BORROWERS * len(users) or for_good > _MOST_UNEXPLAINED * len(users):
        return nothing
    parts = []
    for slot in (0, 1):
        at = starts[based[slot].take(words) & ~np.isin(routine, borrowers)]
        first = sweep.words.take(at)
        source, access = sweep.program.base + 2 * at, known.access[slot][first]
        operand = source + known.at[slot][first]
        offset = sweep.words[at + known.at[slot][first] // 2].astype(np.int16).astype(np.int64)
        size = known.size[first].astype(np.int64) * (access <= Access.MODIFY)
        constants = (Seen.DATA, Form.WORD_OFFSET, Seen.OPCODE, base, Rule.GLOBAL_BASE)
        view, form, stored_in, origin, rule = (np.full(len(at), int(c)) for c in constants)
        target = (base + offset) & BUS_MASK
        parts.append(
            References(
                source, target, _KINDS[access], view, size, form, operand, stored_in, origin, rule
            )
        )
    return References.joined(*parts)
