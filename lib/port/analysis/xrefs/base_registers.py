"""Find global base registers, such as A5 on CPS-2, and the variables reached through them."""

from typing import NamedTuple

import numpy as np

from port.analysis.results.rules import Rule
from port.analysis.results.xrefs import Form, Kind, Seen, Xrefs
from port.analysis.superset.sweep import Sweep, operand_addresses
from port.core.address import BUS_MASK
from port.core.masks import Ints, Mask, distinct
from port.m68k.effects import by_opcode
from port.m68k.forms import Access, Mode
from port.m68k.table import table

_BASES = (12, 13, 14)  # a4, a5, a6
_MOST_BORROWERS = 0.1  # the share of the routines using the register that may load it otherwise
_MOST_UNEXPLAINED = 0.005  # and that may seem never to put it back
_FEW = 8  # routines
_JUMP_THROUGH = 0x4ED0  # jmp (a0)
_KINDS = np.array([0, Kind.READ, Kind.WRITE, Kind.WRITE, Kind.ADDRESS, Kind.CALL])  # by Access


class _Base(NamedTuple):
    address: int
    borrowers: Ints  # the routines that load the register otherwise
    users: int  # how many routines use it as a base
    for_good: int  # how many borrowers seem never to put it back

    @property
    def is_fixed(self) -> bool:
        few = len(self.borrowers) <= _MOST_BORROWERS * self.users
        return few and self.for_good <= _MOST_UNEXPLAINED * self.users


def global_references(sweep: Sweep, starts: Ints, inferred: Mask, functions: Ints) -> Xrefs:
    """`starts` and `functions` are word indexes."""
    # Inferred code is never part of a reached routine.
    routine = 2 * np.searchsorted(functions, starts, side="right") + inferred
    parts = [Xrefs.of(())]
    for register in _BASES:
        base = _base(sweep, starts, routine, register)
        if base and not base.is_fixed:
            base = _shown_by_reached_code(sweep, starts, inferred, routine, register)
        if base:
            kept = starts[~np.isin(routine, base.borrowers)]
            parts.append(_through(sweep, kept, register, base.address))
    return Xrefs.joined(*parts)


def _shown_by_reached_code(
    sweep: Sweep, starts: Ints, inferred: Mask, routine: Ints, register: int
) -> _Base | None:
    """Guessed instructions do not take a base away, unless it is plainly a working register."""
    shown = _base(sweep, starts[~inferred], routine[~inferred], register)
    if not (shown and shown.is_fixed and shown.users):
        return None
    base = _base(sweep, starts, routine, register, shown.address) or shown
    return base if len(base.borrowers) <= max(_MOST_BORROWERS * base.users, _FEW) else None


def _based(register: int) -> Mask:
    known = table()
    return np.asarray((known.mode == Mode.DISP) & (known.register == register))


def _base(
    sweep: Sweep, starts: Ints, routine: Ints, register: int, base: int | None = None
) -> _Base | None:
    """`base`, or the address that is loaded most often, and how well the register keeps it."""
    known, words = table(), sweep.words.take(starts)
    writes: Ints = np.flatnonzero(by_opcode().defined.take(words) >> register & 1)
    modes = known.mode[0].take(words[writes])
    loads = known.named("lea")[words[writes]] & np.isin(
        modes, (Mode.SHORT, Mode.LONG, Mode.PC_DISP)
    )
    loads |= known.named("movea")[words[writes]] & (modes == Mode.IMMEDIATE)
    loads &= (modes != Mode.IMMEDIATE) | (known.size[words[writes]] == 4)
    values = np.full(len(loads), -1)
    values[loads] = operand_addresses(sweep.words, sweep.program.base, starts[writes][loads], 0)
    if (words == _JUMP_THROUGH + register - 8).any():  # boot code keeps return addresses in it
        others = ~np.isin(values, sweep.program.base + 2 * starts)
        writes, modes, loads, values = writes[others], modes[others], loads[others], values[others]
    if not loads.any():
        return None
    if base is None:
        candidates, counts = np.unique(values[loads], return_counts=True)
        base = int(candidates[counts.argmax()])
    pops = (modes == Mode.POSTINC) & (known.register[0][words[writes]] == 15)
    borrowers = distinct(routine[writes][(values != base) & ~pops])

    users = distinct(routine[_based(register).any(axis=0).take(words)])
    # A routine that changes it for good, as in walking a list, shows that it is no fixed base.
    lists = known.mode[1].take(words) == Mode.LIST
    lists[lists] = sweep.words[starts[lists] + 1] >> register & 1 == 1
    restorers = np.concatenate([routine[writes][pops], routine[lists]])
    settles = np.flatnonzero(np.diff(routine[writes], append=-1))  # each routine's last write
    restorers = np.concatenate([restorers, routine[writes][settles[values[settles] == base]]])
    return _Base(base, borrowers, len(users), len(np.setdiff1d(borrowers, restorers)))


def _through(sweep: Sweep, starts: Ints, register: int, base: int) -> Xrefs:
    known, words, based = table(), sweep.words.take(starts), _based(register)
    parts = []
    for slot in (0, 1):
        at = starts[based[slot].take(words)]
        first = sweep.words.take(at)
        source, access = sweep.program.base + 2 * at, known.access[slot][first]
        operand = source + known.at[slot][first]
        offset = sweep.words[at + known.at[slot][first] // 2].astype(np.int16).astype(np.int64)
        size = known.size[first].astype(np.int64) * (access <= Access.MODIFY)
        constants = (Seen.DATA, Form.WORD_OFFSET, Seen.OPCODE, base, Rule.GLOBAL_BASE)
        view, form, stored_in, origin, rule = (np.full(len(at), int(c)) for c in constants)
        target = (base + offset) & BUS_MASK
        parts.append(
            Xrefs(
                source, target, _KINDS[access], view, size, form, operand, stored_in, origin, rule
            )
        )
    return Xrefs.joined(*parts)
